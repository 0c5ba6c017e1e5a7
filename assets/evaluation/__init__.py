"""The baseline, and every model held against what happened."""
