"""Steps, the output folder that they publish to, and their versions. Nothing here knows a stage."""
