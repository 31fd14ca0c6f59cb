"""One scan, in a process of its own: the tree, coverage, redaction and sealing."""
