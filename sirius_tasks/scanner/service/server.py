"""The scanner's one process: a thread per connection, and a child per scan."""

import logging
import os
import signal
import threading
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler

from sirius_tasks.core.data_files import writable_cache
from sirius_tasks.core.logging import configure_logging, get_logger
from sirius_tasks.core.network.sockets import PacedSocket, allow_many_connections
from sirius_tasks.core.settings import get_settings
from sirius_tasks.scanner.config import read_config
from sirius_tasks.scanner.service.registry import Registry
from sirius_tasks.scanner.service.routes import create_app
from sirius_tasks.scanner.service.spool import Spool

log = get_logger(__name__)


class _Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True


class _Server(ThreadedWSGIServer):
    request_queue_size = 2048

    def get_request(self) -> tuple[PacedSocket, Any]:
        """Drops a client that stalls. A frozen worker's upload would otherwise keep its scan slot and spool room."""
        connection, address = super().get_request()
        return PacedSocket.take_over(connection), address


def run_server(host: str, port: int) -> None:
    settings = get_settings()
    token = settings.require("scanner_token")
    config = replace(read_config(settings.scanner_config), tools_folder=str(settings.tools_folder))
    config = replace(config, cache=writable_cache(config.cache))
    configure_logging()
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    allow_many_connections()
    os.umask(0o077)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    registry = Registry(Spool(Path(config.spool), port, config.spool_mib << 20), config)
    try:
        # Werkzeug's server, not gunicorn, because the registry and the cursor secret must live in a single process.
        server = _Server(host, port, create_app(registry, token), _Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log.info("Scanner listening", host=host, port=port, spool=registry.spool.folder, tmpfs=registry.spool.on_tmpfs)
        while not stopping.wait(1):
            registry.expire()
    finally:
        registry.close()
