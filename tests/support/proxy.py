"""A TCP proxy on loopback, for cutting connections and losing answers."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """Stands in front of a test server's URL; `url` is that URL through the proxy. Use it in a `with` block."""

    def __init__(self, url, on_request=lambda data: None):
        self._on_request = on_request
        self._port = urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = url.replace(f":{self._port}", f":{self.port}")
        self.refusing = False
        self._sockets = set()
        self._traps = []
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._close(self._listener)
        self.cut()

    def cut(self):
        """Ends every open connection."""
        self._close(*self._sockets)

    def lose_answer(self, to, after=b""):
        """Once: the next request that holds `to`, on a connection that has sent `after`, reaches the server, and
        the connection ends in place of the answer. Returns an Event that is set before the server has the request."""
        return self._trap(to, after, deliver=True)

    def lose_request(self, to, after=b""):
        """As `lose_answer`, but the request never reaches the server."""
        return self._trap(to, after, deliver=False)

    def _trap(self, to, after, deliver):
        trap = {"to": to, "after": after, "deliver": deliver, "armed": set(), "sprung": threading.Event()}
        self._traps.append(trap)
        return trap["sprung"]

    def _spring(self, client, data):
        with self._lock:
            for trap in self._traps:
                if trap["after"] in data:
                    trap["armed"].add(client)
                if client in trap["armed"] and trap["to"] in data:
                    self._traps.remove(trap)
                    trap["sprung"].set()
                    return trap
        return None

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.socket()
                if self.refusing or server.connect_ex(("127.0.0.1", self._port)):
                    self._close(client, server)
                    continue
                # Set the options before a pump or `cut` can close the ends: an error here would end the loop.
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets |= {client, server}
                sprung = threading.Event()
                for pump in (self._requests, self._answers):
                    threading.Thread(target=pump, args=(client, server, sprung), daemon=True).start()

    def _requests(self, client, server, sprung):
        with suppress(OSError):
            while data := client.recv(1 << 16):
                self._on_request(data)
                if trap := self._spring(client, data):
                    sprung.set()
                    if not trap["deliver"]:
                        break
                server.sendall(data)
        self._close(client, server)

    def _answers(self, client, server, sprung):
        with suppress(OSError):
            while (data := server.recv(1 << 16)) and not sprung.is_set():
                client.sendall(data)
        self._close(client, server)

    def _close(self, *ends):
        for end in ends:
            self._sockets.discard(end)
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
