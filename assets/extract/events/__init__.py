"""Any other registry: one file of people and one of events."""
