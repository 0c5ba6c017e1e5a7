"""Study settings, the table store, and the steps of each stage."""
