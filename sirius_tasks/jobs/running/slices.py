"""How long a woken process keeps working for one kind, before other kinds get a turn."""

SLICE_SECONDS = 1.0
MAX_SLICE_SECONDS = 10.0  # in a large pool
