"""The scanner's HTTP service: its routes, the runs that it knows, and their spool."""
