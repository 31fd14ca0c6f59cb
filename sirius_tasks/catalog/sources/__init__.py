"""Reading a source's files, and merging them with what the catalog holds."""
