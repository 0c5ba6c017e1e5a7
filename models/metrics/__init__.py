"""Measures of a RateModel, computed over batches of people."""
