"""People drawn from a Delphi model: trajectories, synthetic cohorts and their privacy."""
