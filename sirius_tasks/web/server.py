"""The web process: gunicorn around the Flask app."""

import gc
import logging
from contextlib import suppress

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.workers.gthread import TConn, ThreadWorker

from sirius_tasks.core.database import DATABASE_DOWN, get_engine
from sirius_tasks.core.logging import configure_logging
from sirius_tasks.core.network.sockets import STALL_SECONDS, PacedSocket, allow_many_connections
from sirius_tasks.core.schema_version import SchemaTooOld, check_schema
from sirius_tasks.web.app import create_app

PROCESSES = 2
# Every request in progress has a thread of its own, so one that waits for its client delays no other. Threads start
# on demand. The database pool, not this number, limits how much work runs at once.
THREADS = 2000
IDLE_CONNECTIONS = 1000
SHUTDOWN_SECONDS = 5


class _Worker(ThreadWorker):  # type: ignore[misc]
    """gunicorn's threaded worker, which has no read or write timeout of its own."""

    def handle(self, conn: TConn) -> object:
        if not isinstance(conn.sock, PacedSocket):
            conn.sock = PacedSocket.take_over(conn.sock)
        conn.sock.seconds_left = STALL_SECONDS
        stays_open = super().handle(conn)
        if not stays_open:
            # gunicorn would wait for the client to close its end on the thread that accepts all connections.
            conn.sock.finish()
        return stays_open


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, address: str) -> None:
        self._app, self._address = app, address
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self._address,
            "worker_class": _Worker,
            "workers": PROCESSES,
            "threads": THREADS,
            "worker_connections": THREADS + IDLE_CONNECTIONS,
            "sendfile": False,  # it would bypass PacedSocket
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
    configure_logging()
    allow_many_connections()
    app = create_app()
    with suppress(SchemaTooOld, *DATABASE_DOWN), get_engine().connect() as connection:
        check_schema(connection)
    get_engine().dispose()
    gc.freeze()  # keeps memory pages shared after the fork, and avoids a slow garbage collection at exit
    gc.enable()
    _Server(app, f"[{host}]:{port}" if ":" in host else f"{host}:{port}").run()
