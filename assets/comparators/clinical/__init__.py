"""The clinical comparators."""
