"""One module for each job system. Each has `fill(count)`, `connect()` and `work()`, for `benchmarks.drive`."""
