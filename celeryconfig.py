"""The operator's Celery tuning. It is read only where CELERY_CONFIG_MODULE=celeryconfig is set and it can be imported.

Any of Celery's settings may go here. Those that the guarantees rest on are fixed in sirius_tasks/celery.py.
"""

# A process that has grown past this many KiB is replaced, between jobs.
worker_max_memory_per_child = 512 * 1024

# Seconds that a new process may take to start on a loaded host before Celery gives up on it.
worker_proc_alive_timeout = 30

# Submit messages that a worker fetches ahead, for each of its processes. Wake-ups are never held.
worker_prefetch_multiplier = 8
