"""Which packages a project uses, and which advisories affect them. Nothing here needs a database or a network."""
