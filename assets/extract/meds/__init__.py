"""The Medical Event Data Standard, as a source."""
