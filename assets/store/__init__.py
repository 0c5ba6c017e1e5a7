"""The output folder: where tables lie, what they were made from, and how they get there."""
