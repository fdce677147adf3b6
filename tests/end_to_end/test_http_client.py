"""Every client of ours against the corners of RFC 9112, and against names with several addresses."""

import asyncio
import socket
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import uvloop

from fanbench.core.history import NoStatus
from fanbench.generator.client import Client
from fanbench.generator.encoding import encode_request
from fanbench.generator.fetcher import Fetcher, send_all
from fanbench.generator.target import Target
from fanbench.runner.deploy.external import check_reachable
from support.cli import summary_of
from support.mock_server import OK, mock_server

GET = encode_request("GET", "/")
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def load(tmp_path):
    def load(url, rate, duration, *flags):
        flags = ["--rate", rate, "--duration", duration, "--set", "audit.lag=30s", *flags, "--out", tmp_path / "run"]
        return summary_of("load", url, *flags)["trials"][0]

    return load


def fetch_in_turn(target, requests, gap_s=0):
    async def fetch():
        fetcher, replies = Fetcher(target, 4, 5), []
        with closing(fetcher.pool):
            for request in target.addressed(requests):
                await asyncio.sleep(gap_s if replies else 0)
                replies.append((await fetcher.fetch(request))[1:])
        return replies

    return uvloop.run(fetch())


def answering(reply, piece=10_000):
    async def answer(request):
        for at in range(0, len(reply), piece):
            request.writer.write(reply[at : at + piece])
            await asyncio.sleep(0.001)
        return b""

    return answer


UNUSUAL = {
    "folded header": b"HTTP/1.1 200 OK\r\nX-Note: a\r\n\tb\r\nContent-Length: 2\r\n\r\nok",
    "folded length": b"HTTP/1.1 200 OK\r\nContent-Length:\r\n 2\r\n\r\nok",
    "space before the semicolon": CHUNKED + b"2 ;a=b\r\nok\r\n0\r\n\r\n",
    "space after the semicolon": CHUNKED + b"2; a=b\r\nok\r\n0\r\n\r\n",
    "spaces in a later chunk": CHUNKED + b'1\r\no\r\n1\t; a = "b" ;c\r\nk\r\n0 ; d\r\nX-Sum: 1\r\n\r\n',
}


@pytest.mark.parametrize("piece", [3, 10_000])
@pytest.mark.parametrize("name", UNUSUAL)
def test_white_space_that_the_standard_allows(name, piece):
    with mock_server(answering(UNUSUAL[name], piece)) as mock:
        target = Target.parse(mock.url)
        assert (fetch_in_turn(target, [GET] * 3), mock.connections) == ([(200, b"ok")] * 3, 1)
        with closing(Client(target, 5)) as client:
            assert client.get("/") == (200, b"ok")


@pytest.mark.parametrize("body", [b"x; a\r\nok\r\n0\r\n\r\n", b"1; a\r\nok\r\n0\r\n\r\n", b"2; a\nok\r\n0\r\n\r\n"])
def test_a_broken_chunk_is_still_malformed(body):
    with mock_server(answering(CHUNKED + body)) as mock:
        assert fetch_in_turn(Target.parse(mock.url), [GET])[0][0] == NoStatus.malformed_reply


def test_the_load_accepts_folds_and_chunk_extensions(load):
    async def in_turn(request):
        return list(UNUSUAL.values())[request.number % len(UNUSUAL)]

    with mock_server(in_turn) as mock:
        assert load(mock.url, 200, "0.1s")["requests"]["ok"] == 20


def test_a_folded_location_is_one_line():
    with mock_server(answering(b"HTTP/1.1 302 Found\r\nLocation: /a\r\n b\r\nContent-Length: 0\r\n\r\n")) as mock:
        target = Target.parse(mock.url)
        with closing(Client(target, 5)) as client:
            assert client.get("/") == fetch_in_turn(target, [GET])[0] == (302, b"/a b")


def test_connection_close_to_pythons_own_server(load):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.wfile.write(OK)
            # It does not say that it will close, and is in no hurry to.
            time.sleep(0.05)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            trial = load(url, 100, "0.3s", "--header", "connection: Close")
            fetched = fetch_in_turn(Target.parse(url), [encode_request("GET", "/", [("Connection", "close")])] * 3)
        finally:
            server.shutdown()
    assert (trial["requests"]["ok"], fetched) == (30, [(200, b"ok")] * 3)


@pytest.mark.parametrize(
    ("head", "connections"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n", 1),
        (b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", 3),
        (b"HTTP/1.0 200 OK\r\n\r\n", 3),
        (b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n\r\n", 1),
    ],
)
def test_a_reply_to_head_needs_no_length(head, connections):
    with mock_server(answering(head)) as mock:
        assert fetch_in_turn(Target.parse(mock.url), [encode_request("HEAD", "/")] * 3) == [(200, b"")] * 3
    assert mock.connections == connections


def test_a_load_of_head_reuses_its_connection(load):
    with mock_server(answering(b"HTTP/1.1 200 OK\r\n\r\n")) as mock:
        assert load(mock.url, 200, "0.1s", "--method", "HEAD", "--connections", 1)["requests"]["ok"] == 20
    assert mock.connections == 2, "one only checks that the server is up"


def closing_as_the_request_comes(after_s, reply):
    """Loses the race every time: a request on a connection that has been idle for that long is never answered."""
    replied_at = {}

    async def answer(request):
        if request.at - replied_at.get(request.writer, request.at) >= after_s:
            return None
        replied_at[request.writer] = request.at
        return reply

    return answer


ANNOUNCING = OK.replace(b"\r\n", b"\r\nKeep-Alive: timeout=1, max=100\r\n", 1)


def test_an_announced_keep_alive_timeout_is_not_met():
    with mock_server(closing_as_the_request_comes(0.95, ANNOUNCING)) as mock:
        assert fetch_in_turn(Target.parse(mock.url), [encode_request("POST", "/")] * 2, 1) == [(200, b"ok")] * 2


@pytest.mark.slow
def test_the_load_does_not_meet_an_announced_keep_alive_timeout(load):
    with mock_server(closing_as_the_request_comes(0.95, ANNOUNCING)) as mock:
        assert load(mock.url, 1, "3s", "--body", "x")["requests"]["ok"] == len(mock.requests) == 3


def test_a_read_that_meets_an_unannounced_timeout_is_sent_again(load):
    with mock_server(closing_as_the_request_comes(0.3, OK)) as mock:
        assert load(mock.url, 1, "2s")["requests"]["ok"] == 2
        assert fetch_in_turn(Target.parse(mock.url), [GET] * 2, 0.4) == [(200, b"ok")] * 2


def test_a_write_is_never_sent_twice():
    with mock_server(closing_as_the_request_comes(0.3, OK)) as mock:
        fetched = fetch_in_turn(Target.parse(mock.url), [encode_request("POST", "/")] * 2, 0.4)
    assert ([status for status, _ in fetched], len(mock.requests)) == ([200, NoStatus.connection_closed], 2)


@pytest.mark.slow
def test_the_load_never_sends_a_write_twice_and_learns_the_timeout(load):
    with mock_server(closing_as_the_request_comes(0.3, OK)) as mock:
        trial = load(mock.url, 1, "3s", "--body", "x")
    assert (trial["requests"]["ok"], trial["failures"], len(mock.requests)) == (2, {"connection closed": 1}, 3)


def test_a_server_that_drops_busy_connections_is_not_excused():
    async def every_other(request):
        return None if request.number % 2 else OK

    with mock_server(every_other) as mock:
        assert [status for status, _ in fetch_in_turn(Target.parse(mock.url), [GET] * 2)] == [
            200,
            NoStatus.connection_closed,
        ]


@contextmanager
def silent_listener():
    """With its queue full, the kernel ignores further attempts."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener, ExitStack() as held:
        with suppress(TimeoutError):
            for _ in range(8):
                held.enter_context(socket.create_connection(listener.getsockname(), 0.1))
        yield listener.getsockname()[1]


def name_for(monkeypatch, *ports):
    found = [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", ("127.0.0.1", port)) for port in ports]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    return Target("localhost", ports[0])


def test_a_silent_first_address_is_passed_over(monkeypatch):
    with silent_listener() as silent, mock_server() as mock:
        target = name_for(monkeypatch, silent, Target.parse(mock.url).port)
        assert send_all(target, [GET] * 8, 4, 3) == [(200, b"ok")] * 8
        check_reachable(target)
        with closing(Client(target, 3)) as client:
            assert client.get("/") == (200, b"ok")


def test_the_other_address_is_used_when_the_first_goes_away(monkeypatch):
    async def fetch():
        fetcher = Fetcher(target, 1, 5)
        with closing(fetcher.pool):
            before = await fetcher.fetch(request)
            going.close()
            return before[1], (await fetcher.fetch(request))[1]

    with ExitStack() as going, mock_server() as second:
        first = going.enter_context(mock_server())
        target = name_for(monkeypatch, Target.parse(first.url).port, Target.parse(second.url).port)
        [request] = target.addressed([encode_request("GET", "/", [("Connection", "close")])])
        assert (uvloop.run(fetch()), len(first.requests), len(second.requests)) == ((200, 200), 1, 1)


@pytest.mark.parametrize(
    ("name", "encoded"),
    [("straße.example", "xn--strae-oqa.example"), ("u:p@BÜCHER.example:81", "xn--bcher-kva.example")],
)
def test_names_are_encoded_by_idna_2008(name, encoded):
    assert Target.parse(f"http://{name}/").host == encoded


@pytest.mark.parametrize("name", ["Authorization", "authorization"])
def test_an_authorization_header_replaces_the_user_in_the_url(name):
    with mock_server() as mock:
        target = Target.parse(mock.url.replace("://", "://kim:pw@"))
        in_body = encode_request("POST", "/", body=b"\r\nAuthorization: no\r\n")
        fetch_in_turn(target, [encode_request("GET", "/", [(name, "Bearer a")]), in_body])
        with closing(Client(target, 5)) as client:
            client.get("/", {name: "Bearer b"})
    assert [each.header("authorization") for each in mock.requests] == [["Bearer a"], ["Basic a2ltOnB3"], ["Bearer b"]]
