"""The learned comparators."""
