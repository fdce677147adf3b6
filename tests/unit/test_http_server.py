"""The services' HTTP server, spoken to in raw bytes."""

import asyncio
import gc
import re
import socket
import weakref

import pytest
import uvloop

from fanbench.machine.ports import reserved_port
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.server import MAX_HEAD_BYTES, serve

LAST = b"GET /last HTTP/1.1\r\nConnection: close\r\n\r\n"


async def routes(request):
    match request.path:
        case "/echo":
            return 200, [], await request.body(1_000_000)
        case "/slow":
            await asyncio.sleep(0.02)
        case "/empty":
            return 204, [], b""
        case "/down":
            raise StoreUnavailable("it is down")
        case "/bug":
            raise KeyError
        case "/cancelled":
            raise asyncio.CancelledError
        case "/split":
            return 302, [("location", "/a\r\nset-cookie: x")], b""
    return 200, [], f"{request.path} {request.query_string} {request.headers.get('x-name', '')}".strip().encode()


def talk(*parts, half_close=False):
    """Returns all that the server sends until it closes the connection."""

    async def run(port):
        server = asyncio.create_task(serve(routes, "127.0.0.1", port))
        await asyncio.sleep(0)
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        reading = asyncio.create_task(reader.read())
        for part in parts:
            writer.write(part)
            await writer.drain()
            await asyncio.sleep(0.001)
        if half_close:
            writer.write_eof()
        try:
            return await asyncio.wait_for(reading, 20)
        finally:
            writer.close()
            server.cancel()

    with reserved_port("127.0.0.1") as port:
        return uvloop.run(run(port))


def replies(*parts, **options):
    found = re.split(rb"HTTP/1\.1 (\d+) .*?\r\n\r\n", talk(*parts, **options), flags=re.DOTALL)
    return list(zip(map(int, found[1::2]), found[2::2], strict=True))


def post(body, path=b"/echo"):
    return b"POST %b HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (path, len(body), body)


def test_a_request_may_come_a_byte_at_a_time():
    request = b"GET /a%20b?c=%20 HTTP/1.1\r\nX-NAME:  kim \r\n\r\n" + post(b"abc")
    assert replies(*(bytes([byte]) for byte in request), LAST)[:2] == [(200, b"/a b c=%20 kim"), (200, b"abc")]


def test_pipelined_requests_are_answered_in_order_after_the_client_stops_sending():
    paths = [b"/slow", *(b"/%d" % number for number in range(20_000))]
    sent = b"".join(b"GET %b HTTP/1.1\r\n\r\n" % path for path in paths)
    assert replies(sent, half_close=True) == [(200, path) for path in paths]


def test_a_large_body_is_read_whole_whether_chunked_or_not():
    body = bytes(range(100)) * 10_000
    chunked = b"POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    assert replies(post(body), chunked, LAST)[:2] == [(200, body)] * 2


def test_a_body_that_is_refused_or_unread_leaves_the_connection_usable():
    body = b"x" * 2_000_000
    chunked = b"POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    assert [status for status, _ in replies(post(body), chunked, post(body, b"/slow"), LAST)] == [413, 413, 200, 200]


def test_a_client_that_asks_is_told_to_send_its_body():
    head = b"POST /echo HTTP/1.1\r\nExpect: 100-continue\r\nConnection: close\r\nContent-Length: 2\r\n\r\n"
    assert [status for status, _ in replies(head, half_close=True)] == [100, 400]


def test_replies_that_have_no_body_send_none():
    sent = talk(b"HEAD /abc HTTP/1.1\r\n\r\nGET /empty HTTP/1.1\r\nConnection: close\r\n\r\n")
    head, empty, rest = sent.split(b"\r\n\r\n")
    assert head.endswith(b"content-length: 4")
    assert b"content-length" not in empty
    assert not rest


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"GET /a HTTP/1.0\r\n\r\n",
        b"GET /a HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
        b"GET http://example.test/a HTTP/1.1\r\nConnection: close\r\n\r\n",
        b"GET /a HTTP/1.1\r\nConnection: Upgrade, close\r\nUpgrade: h2c\r\n\r\n",
    ],
)
def test_a_connection_that_cannot_go_on_is_answered_and_closed(request_bytes):
    assert replies(request_bytes) == [(200, b"/a")]


def test_bad_requests_are_refused_after_the_good_ones_are_answered():
    assert [status for status, _ in replies(b"GET /slow HTTP/1.1\r\n\r\n\x16\x03\x01")] == [200, 400]
    assert [status for status, _ in replies(b"GET / HTTP/1.1\r\nA: " + b"a" * MAX_HEAD_BYTES)] == [431]


def test_a_failing_route_gets_an_error_status_and_the_connection_goes_on():
    sent = b"".join(b"GET %b HTTP/1.1\r\n\r\n" % path for path in (b"/down", b"/bug", b"/split"))
    assert [status for status, _ in replies(sent, LAST)] == [503, 500, 500, 200]


@pytest.mark.parametrize(
    "framed", [b"Content-Length: 3\r\n\r\nabc", b"Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n"]
)
def test_an_offer_to_upgrade_is_ignored_and_loses_neither_the_body_nor_the_connection(framed):
    offer = b"POST /echo HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n" + framed
    answers = replies(offer * 2, offer[:-2], offer[-2:], offer[:30], offer[30:], LAST)
    assert answers == [(200, b"abc")] * 4 + [(200, b"/last")]


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET / HTTP/1.1\r\nA: ", 431),
        (b"GET / HTTP/1.1\r\nA : ", 400),
        (LAST, 200),
        (b"CONNECT /a HTTP/1.1\r\n\r\n", 200),
    ],
)
def test_the_last_reply_reaches_a_client_that_is_still_sending(head, status):
    assert [each for each, _ in replies(head, *[b"a" * 500_000] * 8)] == [status]


def test_a_closing_connection_does_not_wait_for_a_body_that_it_has_refused():
    sent = b"POST /echo HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 2000000\r\n\r\n"
    assert [status for status, _ in replies(sent)] == [413]


def test_a_transfer_coding_that_is_not_undone_is_refused():
    sent = b"POST /echo HTTP/1.1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"
    assert [status for status, _ in replies(sent, LAST)] == [501, 200]


def test_a_repeated_header_keeps_every_value():
    sent = b"GET /a HTTP/1.0\r\nX-Name: kim\r\nX-Name: \xc3\xa0 \r\nX-Name: lee\r\n\r\n"
    assert replies(sent) == [(200, "/a  kim, \xc3\xa0, lee".encode())]


def test_a_route_that_is_cancelled_does_not_leave_its_client_waiting():
    assert talk(b"GET /cancelled HTTP/1.1\r\n\r\n") == b""


@pytest.mark.parametrize(
    "sent", [LAST, b"GET /a HTTP/1.1\r\n\r\n", post(b"abc")[:-1]], ids=["last", "idle", "cut short"]
)
def test_a_connection_sends_at_once_and_is_freed_without_the_garbage_collector(sent):
    connections, options = [], []

    async def watching(request):
        connections.append(weakref.ref(request.connection))
        accepted = request.connection._transport.get_extra_info("socket")
        options.append(accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))
        options.append(accepted.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        return await routes(request)

    async def run(port):
        server = asyncio.create_task(serve(watching, "127.0.0.1", port))
        await asyncio.sleep(0)
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(sent)
        writer.close()
        async with asyncio.timeout(5):
            while not connections or connections[0]() is not None:
                await asyncio.sleep(0.001)
        server.cancel()

    gc.disable()
    try:
        with reserved_port("127.0.0.1") as port:
            uvloop.run(run(port))
    finally:
        gc.enable()
    assert all(options)
