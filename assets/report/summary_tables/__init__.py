"""The bodies of the steps whose stored tables only the report reads."""
