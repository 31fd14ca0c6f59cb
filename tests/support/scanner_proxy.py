"""An HTTP proxy on loopback, in front of a real scanner: it can hold a request back, or answer in its place."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx


def problem(status, code):
    return httpx.Response(status, content=json.dumps({"code": code, "detail": "So says the proxy."}))


class ScannerProxy(ThreadingHTTPServer):
    """`intercept(step, request)` may return a response, or None to let the request through.

    A step is "start", "status", "findings", "artifacts", "ack" or "drop". `steps` lists those that have come.
    """

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = httpx.Client(base_url=url, timeout=120)
        self.reset()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def reset(self):
        self.steps = []
        self.intercept = lambda _step, _request: None

    def hold(self, step, number=1):
        """Holds back the `number`th request of a step. Returns the Events `reached` and `release`."""
        reached, release = threading.Event(), threading.Event()

        def intercept(this, _request):
            if this == step and self.steps.count(step) == number and not reached.is_set():
                reached.set()
                release.wait(240)

        self.intercept = intercept
        return reached, release


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Type") if name in self.headers}
        request = proxy.upstream.build_request(self.command, self.path, headers=headers, content=self.body())
        part = [*urlsplit(self.path).path.split("/")[5:], None][0]
        step = part or {"PUT": "start", "GET": "status", "DELETE": "drop"}[self.command]
        proxy.steps.append(step)
        with suppress(httpx.TransportError, OSError):
            response = proxy.intercept(step, request) or proxy.upstream.send(request)
            self.send_response(response.status_code)
            self.send_header("Content-Length", len(response.content))
            if "Location" in response.headers:
                self.send_header("Location", response.headers["Location"])
            self.end_headers()
            self.wfile.write(response.content)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass
