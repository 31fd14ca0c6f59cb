"""What a queued job can wait for, besides its start time and its concurrency key."""
