"""Classifiers that Delphi is compared with, and the examples that they learn from."""
