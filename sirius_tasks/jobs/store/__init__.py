"""The engine's tables: every statement that changes a job, and the ways to read jobs."""
