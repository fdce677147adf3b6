"""A scriptable HTTP server on loopback, for testing the generator."""

import asyncio
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@dataclass
class Request:
    number: int
    at: float
    method: str
    target: str
    headers: list
    body: bytes
    writer: asyncio.StreamWriter = field(repr=False)

    def header(self, name):
        return [value for key, value in self.headers if key == name]


@dataclass
class Mock:
    url: str = ""
    requests: list = field(default_factory=list)
    open_connections: int = 0
    most_connections: int = 0
    connections: int = 0


async def at_once(request):
    return OK


def after(delay_s, reply=OK):
    async def answer(request):
        await asyncio.sleep(delay_s)
        return reply

    return answer


def when_all_have_come(count, delay_s=0):
    """Holds every reply until that many requests are in flight together, and then for the delay."""
    all_came = asyncio.Event()

    async def answer(request):
        if request.number == count - 1:
            await asyncio.sleep(delay_s)
            all_came.set()
        await all_came.wait()
        return OK

    return answer


@contextmanager
def mock_server(answer=at_once, tls=None, idle_s=None, unix_socket=None):
    """`answer` returns the reply's bytes, or None when it has written them itself and the connection is to close."""
    mock = Mock()

    async def converse(reader, writer):
        mock.connections += 1
        mock.open_connections += 1
        mock.most_connections = max(mock.most_connections, mock.open_connections)
        has_replied = False
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), idle_s if has_replied else None)
                line, *lines = head.decode().split("\r\n")[:-2]
                headers = [(name.lower(), value) for name, _, value in (each.partition(": ") for each in lines)]
                body = await reader.readexactly(int(dict(headers).get("content-length", 0)))
                request = Request(len(mock.requests), time.monotonic(), *line.split(" ")[:2], headers, body, writer)
                mock.requests.append(request)
                if (reply := await answer(request)) is None:
                    break
                writer.write(reply)
                has_replied = True
        mock.open_connections -= 1
        writer.close()

    async def serve():
        nonlocal stop
        if unix_socket:
            server = await asyncio.start_unix_server(converse, unix_socket, ssl=tls, backlog=2048)
        else:
            server = await asyncio.start_server(converse, "127.0.0.1", 0, ssl=tls, backlog=2048)
            mock.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        stop = lambda: loop.call_soon_threadsafe(stopping.set)  # noqa: E731
        listening.set()
        await stopping.wait()
        server.close()

    stop, listening = None, threading.Event()
    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    listening.wait()
    try:
        yield mock
    finally:
        stop()
        thread.join()
