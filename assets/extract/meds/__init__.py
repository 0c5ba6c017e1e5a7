"""The Medical Event Data Standard, as a source and as an export."""
