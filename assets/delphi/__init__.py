"""Delphi as an asset."""
