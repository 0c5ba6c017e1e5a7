"""UK Biobank."""
