"""The web process: gunicorn around the Flask app."""

import gc
import logging
from contextlib import suppress

from flask import Flask
from gunicorn.app.base import BaseApplication

from sirius_tasks.core.database import DATABASE_DOWN, get_engine
from sirius_tasks.core.logging import configure_logging
from sirius_tasks.core.schema_version import SchemaTooOld, check_schema

PROCESSES = 2
THREADS = 64  # most of them only wait for a job's end
SHUTDOWN_SECONDS = 5


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, address: str) -> None:
        self._app, self._address = app, address
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self._address,
            "worker_class": "gthread",
            "workers": PROCESSES,
            "threads": THREADS,
            "graceful_timeout": SHUTDOWN_SECONDS,
            "keepalive": 75,  # longer than clients and proxies keep a connection, so none sends into a closing one
            "control_socket_disable": True,
            "limit_request_line": 8190,
            "loglevel": "warning",
            "on_starting": _log_through_redaction,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


def _log_through_redaction(_arbiter: object) -> None:
    logger = logging.getLogger("gunicorn.error")
    logger.handlers.clear()
    logger.propagate = True


def serve(host: str, port: int) -> None:
    """Serves until SIGTERM. It starts without the database, and answers 503 until that is there and migrated."""
    from sirius_tasks.web.app import create_app  # the API modules import this package

    configure_logging()
    app = create_app()
    with suppress(SchemaTooOld, *DATABASE_DOWN), get_engine().connect() as connection:
        check_schema(connection)
    get_engine().dispose()
    gc.freeze()  # keeps memory pages shared after the fork, and avoids a slow garbage collection at exit
    _Server(app, f"[{host}]:{port}" if ":" in host else f"{host}:{port}").run()
