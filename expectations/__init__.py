"""One suite per table, and the gate that runs it."""
