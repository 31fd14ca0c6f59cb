from tests.support.celery_nodes import celery_backend_cluster, celery_broker, celery_worker_cluster  # noqa: F401
