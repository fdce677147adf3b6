"""The relay's process, between sockets of the test's own."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from fanbench.runner.network.delay_line import MOST_HELD_BYTES, reset
from fanbench.runner.network.relays import Relays

RTT_S = 0.02


class Link:
    def __init__(self, supervisor, stack):
        self.listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.listener.settimeout(10)
        self.address, self._stack = self.listener.getsockname(), stack
        self.relays = Relays(RTT_S, supervisor, stack)
        self._port = self.relays.port_for("redis", *self.address)
        self.process = psutil.Process(self.relays.children[0].pid)

    def client(self):
        return self._stack.enter_context(socket.create_connection(("127.0.0.1", self._port), 10))

    def pair(self):
        client, server = self.client(), self._stack.enter_context(self.listener.accept()[0])
        server.settimeout(10)
        return client, server


@pytest.fixture(scope="module")
def link(supervisor):
    with ExitStack() as stack:
        yield Link(supervisor, stack)


def everything_from(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def test_a_pipeline_keeps_its_order_and_a_half_close_leaves_the_way_back_open(link):
    client, server = link.pair()
    commands, began_at = [b"%d\n" % number for number in range(2_000)], time.monotonic()
    for command in commands:
        client.sendall(command)
    client.shutdown(socket.SHUT_WR)
    assert everything_from(server) == b"".join(commands)
    server.sendall(b"done")
    server.close()
    assert everything_from(client) == b"done"
    assert time.monotonic() - began_at > 0.98 * RTT_S


def test_a_reset_follows_what_was_sent_before_it(link):
    client, server = link.pair()
    server.sendall(b"-ERR")
    assert client.recv(4, socket.MSG_PEEK) == b"-ERR"
    reset(server)
    assert client.recv(4) == b"-ERR"
    with pytest.raises(ConnectionResetError):
        client.recv(1)


def test_writing_to_a_server_that_has_closed_ends_in_an_error(link):
    client, server = link.pair()
    server.close()

    def write():
        for _ in range(500):
            client.sendall(b"x")
            time.sleep(RTT_S)

    with pytest.raises(ConnectionError):
        write()


def test_a_receiver_that_does_not_read_holds_the_sender_back_and_loses_nothing(link):
    client, server = link.pair()
    content, sent, before = memoryview(os.urandom(1 << 20) * 64), 0, link.process.memory_info().rss
    client.settimeout(0.3)
    with suppress(TimeoutError):
        while sent < len(content):
            sent += client.send(content[sent:])
    assert sent < len(content)
    assert link.process.memory_info().rss - before < 5 * MOST_HELD_BYTES
    with ThreadPoolExecutor(1) as thread:
        received = thread.submit(everything_from, server)
        client.settimeout(30)
        client.sendall(content[sent:])
        client.close()
    assert received.result() == content


def test_it_resets_clients_while_the_server_is_down_and_serves_them_once_it_is_back(link):
    link.listener.close()
    with pytest.raises(ConnectionResetError):
        link.client().recv(1)
    with socket.create_server(link.address) as link.listener:
        client, server = link.pair()
        client.sendall(b"again")
        assert server.recv(5) == b"again"
    assert link.relays.failures() == []


def test_a_relay_that_was_held_up_reports_it_and_one_that_died_is_named(supervisor):
    with ExitStack() as stack:
        link = Link(supervisor, stack)
        client, server = link.pair()
        link.relays.begin_measuring()
        client.sendall(b"1")
        server.recv(1)
        link.process.suspend()
        client.sendall(b"2")
        time.sleep(0.15)
        link.process.resume()
        server.recv(1)
        [load] = link.relays.end_measuring().relays
        assert (load.late_p99_ms > 100, load.connections) == (True, 1)
        link.process.kill()
        link.relays.children[0].wait_until(link.relays.failures, 10)
        assert "the relay process ended" in link.relays.failures()[0]
