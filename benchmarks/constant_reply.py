"""granian answering every request with the same bytes: `python constant_reply.py PORT BYTES`."""

import sys

import uvloop
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from granian.server.embed import Server


async def main(port: int, size: int) -> None:
    headers, body = [("content-type", "application/json")], b"x" * size

    async def application(scope, exchange):  # type: ignore[no-untyped-def]
        exchange.response_bytes(200, headers, body)

    options = {"http": HTTPModes.http1, "websockets": False, "log_level": LogLevels.error, "backpressure": 16_384}
    await Server(application, port=port, interface=Interfaces.RSGI, **options).serve()


if __name__ == "__main__":
    uvloop.run(main(*map(int, sys.argv[1:])))
