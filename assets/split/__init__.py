"""What is known at a cut-off, and what happens in the window after it."""
