"""Finding and counting jobs, for lists and overviews."""
