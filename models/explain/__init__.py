"""What a Delphi model has learned, and classical estimates of the same effects."""
