"""The study, the engine that builds its tables, and the steps of each stage."""
