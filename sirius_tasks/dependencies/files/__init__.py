"""Readers of lock files and manifests. Each takes a file's text, and raises ValueError where it can't be read."""
