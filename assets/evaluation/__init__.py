"""The age-and-sex baseline, and the evaluation of every model against what happened."""
