"""The outside comparators."""
