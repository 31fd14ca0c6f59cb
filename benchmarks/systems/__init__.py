"""One module for each job system. Each has `fill(count)`, `connect()` and `work()`, and `benchmarks.drive` calls them."""
