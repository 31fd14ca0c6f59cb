"""What a queued job can wait for: its concurrency key, a limit, a pause, or other jobs."""
