"""People drawn from a model, and how they compare with real ones."""
