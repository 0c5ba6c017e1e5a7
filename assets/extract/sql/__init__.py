"""Any register, in two queries over its files as they were delivered."""
