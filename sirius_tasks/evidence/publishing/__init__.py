"""Getting a scan's result from the scanner into PostgreSQL, exactly once."""
