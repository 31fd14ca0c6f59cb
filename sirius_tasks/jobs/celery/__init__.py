"""All of the engine that touches Celery or kombu: tasks, the consumer, wake-ups, events and control commands."""
