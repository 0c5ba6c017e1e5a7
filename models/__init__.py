"""Models and metrics: arrays in, arrays out."""
