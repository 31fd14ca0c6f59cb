"""Lets the modules of job kinds use a Django project's models. Django is imported only where a project is named."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def set_up() -> None:
    """Loads the project that DJANGO_SETTINGS_MODULE names. Its models cannot be imported before that."""
    if not (os.environ.get("DJANGO_SETTINGS_MODULE") and find_spec("django")):
        return
    # In the project's own processes, Django may be loading its apps right now, and cannot be set up a second time.
    if not import_module("django.apps").apps.loading:
        import_module("django").setup()


def close_stale_connections() -> None:
    """Celery does this around each task, by signals that a wake-up does not send."""
    # Sentry imports Django wherever it is installed, also in a program that has no Django settings.
    if "django.db" in sys.modules and sys.modules["django.conf"].settings.configured:
        sys.modules["django.db"].close_old_connections()
