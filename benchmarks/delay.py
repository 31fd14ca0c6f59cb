"""Puts a server on loopback a millisecond away: delay PORT TARGET_PORT. Each request is held back, and no answer."""

import asyncio
import sys

import uvloop

SECONDS = 0.001


class End(asyncio.Protocol):
    def __init__(self, delay: float) -> None:
        self.delay = delay

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        if self.delay:
            self.connected = asyncio.ensure_future(self.connect())
            self.early = b""

    async def connect(self) -> None:
        _, server = await asyncio.get_running_loop().create_connection(lambda: End(0), "127.0.0.1", int(sys.argv[2]))
        self.other, server.other = server, self
        server.transport.write(self.early)

    def data_received(self, data: bytes) -> None:
        if not hasattr(self, "other"):
            self.early += data
        elif self.delay:
            asyncio.get_running_loop().call_later(self.delay, self.other.send, data)
        else:
            self.other.send(data)

    def send(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def connection_lost(self, _: Exception | None) -> None:
        if hasattr(self, "other"):
            self.other.transport.close()


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(lambda: End(SECONDS), "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
