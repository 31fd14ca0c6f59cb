"""The engine inside a Celery worker's main process."""
