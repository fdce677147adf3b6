"""A small service with three routes of equal cost, into which `gate.py` plants a regression."""

import asyncio
import os

STEPS = 40_000


def search() -> int:
    total = 0
    for step in range(STEPS):
        total ^= step
    return total


def product() -> int:
    total = 0
    for step in range(STEPS):
        total ^= step
    return total


def checkout() -> int:
    total = 0
    for step in range(STEPS):
        total ^= step
    return total


ROUTES = {b"/search": search, b"/product": product, b"/checkout": checkout}


class Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport, self.received = transport, b""

    def data_received(self, data: bytes) -> None:
        *requests, self.received = (self.received + data).split(b"\r\n\r\n")
        for request in requests:
            route = ROUTES.get(request.split()[1])
            status, body = (b"200 OK", b"%d" % route()) if route else (b"404 Not Found", b"")
            self.transport.write(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", int(os.environ["PORT"]))
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
