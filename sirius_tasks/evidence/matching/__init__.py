"""Which finding is which. Baselines, carried decisions, history and diffs all use the one matcher here.

A project has tracked findings, and a scan has occurrences of them. A tracked finding's id is that of its first
occurrence. Decisions and advice refer to that id.
"""
