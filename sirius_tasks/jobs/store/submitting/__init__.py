"""Checking a submission, and inserting its jobs."""
