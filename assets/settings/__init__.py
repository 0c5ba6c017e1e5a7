"""The study file and its sections. Nothing here imports a stage."""
