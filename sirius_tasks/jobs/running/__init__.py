"""What happens in a pool process: claiming jobs, running their handlers, and committing behind the fence."""
