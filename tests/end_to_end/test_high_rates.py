"""The generator's short cuts: known heads, the send tick, and replies that are timed by the kernel."""

import asyncio
import io
import socket
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager, closing

import numpy as np
import pytest
import uvloop

from fanbench.core.history import NoStatus
from fanbench.core.trace import Schedule
from fanbench.generator.batches import SEND_TICK_NS, load_batches, send_tick_ns
from fanbench.generator.config import GeneratorConfig
from fanbench.generator.generator import Generator
from fanbench.generator.polling import ReplyPoller
from fanbench.generator.pool import Pool
from fanbench.generator.spool import Spool, read_spools
from fanbench.generator.target import Target
from fanbench.generator.trace_file import write_trace
from support.mock_server import OK, mock_server

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the poller needs epoll")


class Exchange:
    """One pooled connection, whose server's end the test writes by hand."""

    def __init__(self, listener):
        self.poller, self.replies = ReplyPoller(lacks_timestamps=False), []
        target = Target("127.0.0.1", listener.getsockname()[1])
        self.pool = Pool(target, 1, 5, self.finished, self.take, pytest.fail, lambda: None, self.poller)
        self.connection = None

    def take(self):
        self.connection = self.pool.idle.pop()
        self.connection.batch = True

    def finished(self, connection, status, now):
        self.replies.append((status, now))

    async def until(self, condition):
        async with asyncio.timeout(10):
            while not condition():
                await asyncio.sleep(0.001)

    async def defer(self):
        """The kernel takes a moment to begin giving timestamps."""
        async with asyncio.timeout(10):
            while not self.poller.is_deferring:
                self.server.sendall(OK)
                await self.until(lambda: self.replies)
                self.replies.clear()
                self.poller.defer(True, self.pool.open)


@asynccontextmanager
async def exchange():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        both = Exchange(listener)
        both.pool.grow(1, 1)
        await both.until(lambda: both.connection)
        with listener.accept()[0] as both.server, closing(both.poller), closing(both.pool):
            both.server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield both


@pytest.mark.parametrize(
    ("pieces", "statuses"),
    [
        ([OK], [200]),
        ([OK.replace(b"200 OK", b"500 No")], [500]),
        ([OK.replace(b"HTTP", b"JUNK")], [NoStatus.malformed_reply]),
        ([OK[:-1]], []),
        ([OK.replace(b": 2", b": 3")], []),
        ([OK.replace(b": 2\r\n\r\nok", b": 900\r\n\r\n"), OK], []),
    ],
)
def test_a_reply_that_only_resembles_a_known_one_is_parsed(pieces, statuses):
    async def receive():
        async with exchange() as both:
            for piece in [OK, OK, *pieces]:
                both.connection.data_received(piece)
            assert both.pool.known_heads == {len(OK): (OK[:-2], 200)} or statuses == [500]
            return [status for status, _ in both.replies]

    assert uvloop.run(receive()) == [200, 200, *statuses]


@pytest.mark.parametrize(
    "reply",
    [
        OK.replace(b"\r\n", b"\r\nConnection: close\r\n", 1),
        b"HTTP/1.1 103 Early Hints\r\nContent-Length: %d\r\n\r\n%b" % (len(OK), OK),
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
        OK + OK,
    ],
)
def test_a_head_that_does_not_settle_the_reply_is_not_remembered(reply):
    async def receive():
        async with exchange() as both:
            both.connection.data_received(OK)
            both.connection.data_received(reply)
            return len(both.replies), both.pool.known_heads

    assert uvloop.run(receive()) == (2, {})


@on_linux
def test_a_reply_that_is_read_late_is_timed_by_its_arrival():
    async def receive():
        async with exchange() as both:
            await both.defer()
            before_ns = time.monotonic_ns()
            both.server.sendall(OK)
            await asyncio.sleep(0.05)
            assert not both.replies
            polled_ns = time.monotonic_ns()
            both.poller.poll()
            [(status, done_ns)] = both.replies
            assert (status, before_ns <= done_ns < polled_ns) == (200, True)

    uvloop.run(receive())


@on_linux
@pytest.mark.parametrize("step_ns", [-(10**12), 10**12])
def test_setting_the_wall_clock_does_not_move_a_reply(step_ns, monkeypatch):
    async def receive():
        async with exchange() as both:
            await both.defer()
            before_ns = time.monotonic_ns()
            both.server.sendall(OK)
            monkeypatch.setattr("fanbench.generator.polling.time_ns", lambda: time.time_ns() + step_ns)
            await both.until(lambda: both.poller.poll() or both.replies)
            assert before_ns <= both.replies[0][1] <= time.monotonic_ns()

    uvloop.run(receive())


@on_linux
@pytest.mark.parametrize(
    ("reply", "ending", "status"),
    [
        (b"HTTP/1.0 200 OK\r\n\r\nall of it", "close", 200),
        (b"HTTP/1.0 200 OK\r\n\r\nsome of it", "reset", NoStatus.connection_closed),
        (OK[:-1], "close", NoStatus.connection_closed),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 40000\r\n\r\n" + b"x" * 40_000, "none", 200),
    ],
    ids=["close ends it", "reset", "close cuts it", "long"],
)
def test_the_poller_ends_replies_as_the_event_loop_does(reply, ending, status):
    async def receive():
        async with exchange() as both:
            await both.defer()
            both.server.sendall(reply)
            if ending == "reset":
                both.server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, np.array([1, 0], np.intc).tobytes())
            if ending != "none":
                both.server.close()
            await both.until(lambda: both.poller.poll() or both.replies)
            both.poller.defer(True, both.pool.open)
            return both.replies[0][0], both.poller.is_deferring

    assert uvloop.run(receive()) == (status, False)


@pytest.mark.parametrize(
    ("per_s", "rows", "shares", "tick_ns"),
    [(7_900, 1_000, 1, 1), (8_100, 1_000, 1, SEND_TICK_NS), (15_000, 1_000, 2, 1), (100_000, 5, 1, 1)],
)
def test_only_a_high_rate_is_sent_on_a_tick(per_s, rows, shares, tick_ns):
    assert send_tick_ns(np.arange(rows) * 10**9 // per_s, shares) == tick_ns


@pytest.mark.parametrize("connections", [4, None])
def test_at_a_high_rate_each_request_gets_its_own_reply(connections, tmp_path):
    async def by_path(request):
        number = int(request.target[1:])
        return b"HTTP/1.1 %d X\r\nContent-Length: 4\r\n\r\n%04d" % (200 + number % 3, number)

    async def send():
        origin_ns, spool = time.monotonic_ns() + 20_000_000, io.BytesIO()
        generator = Generator(config, lambda row, ok: None)
        await generator.run(load_batches(trace, config.target, origin_ns, 0, 1), origin_ns, origin_ns + 10**11, spool)
        (tmp_path / "spool").write_bytes(spool.getvalue())
        return origin_ns

    rows = np.arange(1_200)
    requests = [b"GET /%d HTTP/1.1\r\n\r\n" % row for row in rows]
    schedule = Schedule(rows * 100_000, np.zeros(len(rows), np.int16), requests, keep=rows % 50 == 0)
    trace = write_trace(tmp_path / "trace", [schedule]).as_trace(["get"], 0.12, 0, [])
    with mock_server(by_path) as mock:
        files = {"spool_path": "", "report_path": ""}
        config = GeneratorConfig(
            trace=trace, target=Target.parse(mock.url), connections=connections, timeout_s=60, **files
        )
        origin_ns = uvloop.run(send())
    [chunk] = read_spools(trace, [Spool(tmp_path / "spool")], origin_ns, 0, None)
    assert Counter(request.target for request in mock.requests) == {f"/{row}": 1 for row in rows}
    assert chunk.status.tolist() == (200 + rows % 3).tolist()
    assert chunk.replies == {row: b"%04d" % row for row in rows[::50]}
    assert ((chunk.lag_ns >= 0) & (chunk.due_ns + chunk.lag_ns <= chunk.sent_ns)).all()
    # No reply can have come before the server saw its request.
    seen_ns = {int(request.target[1:]): request.at * 1e9 - origin_ns for request in mock.requests}
    assert all(chunk.sent_ns[row] <= seen_ns[row] <= chunk.done_ns[row] for row in rows)
