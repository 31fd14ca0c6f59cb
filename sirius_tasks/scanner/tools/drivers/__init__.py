"""Scripts that run in an installed tool's own environment, where sirius_tasks can't be imported.

Each runs its tool, and reports the files that the tool would skip silently. They use internals of the pinned version.
"""
