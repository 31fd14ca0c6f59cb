"""A scan as files to download."""
