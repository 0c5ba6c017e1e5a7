"""The Delphi authors' binary files."""
