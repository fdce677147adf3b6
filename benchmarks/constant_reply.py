"""The services' HTTP server, answering every request with the same bytes: `python constant_reply.py PORT BYTES`."""

import sys

import uvloop

from fanbench_impls.serving.http import JSON, Reply, Request
from fanbench_impls.serving.server import serve


async def main(port: int, size: int) -> None:
    reply = 200, JSON, b"x" * size

    async def routes(_: Request) -> Reply:
        return reply

    await serve(routes, "127.0.0.1", port)


if __name__ == "__main__":
    uvloop.run(main(*map(int, sys.argv[1:])))
