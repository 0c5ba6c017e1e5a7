"""Lifecourse: from raw health-record extracts to checked cohorts, trained models and their evaluation."""
