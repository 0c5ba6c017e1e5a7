"""The Danish registers."""
