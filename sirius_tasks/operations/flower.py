"""Flower, with every page behind its password: `python -m sirius_tasks.operations.flower [Flower's options]`."""

import os
import sys

from celery.bin.celery import celery
from flower.views.monitor import Metrics
from tornado.web import authenticated

from sirius_tasks.core.settings import get_settings

if __name__ == "__main__":
    os.environ["FLOWER_BASIC_AUTH"] = get_settings().require("flower_auth")
    # Flower serves /metrics without authentication, although it lists every worker and job kind.
    Metrics.get = authenticated(Metrics.get)
    celery(["--app", "sirius_tasks", "flower", *sys.argv[1:]], prog_name="celery")
