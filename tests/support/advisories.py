"""Made-up OSV records, and a server on loopback that stands in for OSV's export."""

import hashlib
import io
import json
import threading
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.ports import free_port

# Every process of the tests gets this as OSV_URL, so that none can reach the real OSV. Nothing serves an export here.
NO_OSV = f"http://127.0.0.1:{free_port()}/no-osv"


def record(id, name, *events, ecosystem="PyPI", affected=(), **fields):
    """Events go as "introduced 1.0". Without any, and without `affected`, every version is affected."""
    entry = {"package": {"ecosystem": ecosystem, "name": name}, **dict(affected)}
    if events or not affected:
        listed = [dict([event.split()]) for event in events or ["introduced 0"]]
        entry["ranges"] = [{"type": "ECOSYSTEM", "events": listed}]
    return {"id": id, "modified": "2030-01-01T00:00:00Z", "summary": f"A flaw in {name}", "affected": [entry], **fields}


def zipped(*records):
    return zip_of(records)


def zip_of(records):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for each in records:
            archive.writestr(zipfile.ZipInfo(f"{each['id']}.json"), json.dumps(each), zipfile.ZIP_DEFLATED)
    return data.getvalue()


class OsvServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/osv"
        self.reset()

    def reset(self):
        self.files = {}  # by path below `url`
        self.downloads = []
        self.stated_size = None  # in place of the true one
        self.finishing = threading.Event()  # clear it to make downloads stall half way
        self.finishing.set()

    def export(self, *records, ecosystem="PyPI"):
        self.files[f"{ecosystem}/all.zip"] = zipped(*records)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.removeprefix("/osv/")
        data = server.files.get(name)
        if data is None:
            self.send_error(404)
            return
        tag = f'"{hashlib.sha256(data).hexdigest()}"'
        unchanged = self.headers.get("If-None-Match") == tag
        self.send_response(304 if unchanged else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(server.stated_size or len(data)))
        self.end_headers()
        if not unchanged:
            with suppress(OSError):
                self.wfile.write(data[: len(data) // 2])
                server.downloads.append(name)
                server.finishing.wait(120)
                self.wfile.write(data[len(data) // 2 :])

    def log_message(self, *_):
        pass


@contextmanager
def serving_osv():
    with OsvServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.finishing.set()
            server.shutdown()
