"""How many connections the generator opens, and what happens when its machine has no room for them."""

import asyncio
import errno
import resource
import shlex
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest
import uvloop

from fanbench.core.history import NoStatus
from fanbench.core.trace import Probe, Trace
from fanbench.generator.client import Client
from fanbench.generator.probes import Prober
from fanbench.generator.shortages import describe_shortages
from fanbench.generator.target import Target
from fanbench.generator.uploads import Uploader, encode_upload
from fanbench.machine.affinity import Affinity
from fanbench.runner.drive import open_loop
from fanbench.runner.drive.generators import PoolConfig
from support.cli import strict_json, summary_of
from support.mock_server import OK, after, mock_server, when_all_have_come


def load_in(folder, url, rate, duration, *flags, **options):
    flags = ["--rate", rate, "--duration", duration, "--set", "audit.lag=30s", *flags, "--out", folder / "run"]
    return summary_of("load", url, *flags, **options)["trials"][-1]


def limit_descriptors(soft, hard=None):
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def check_out_of_descriptors(trial, limit):
    assert (trial["requests"]["failed"], list(trial["failures"])) == (0, ["out of descriptors"])
    assert trial["requests"]["dropped"] == trial["failures"]["out of descriptors"]
    [shortage] = trial["reasons"]
    assert trial["verdict"] == "invalid"
    assert f"the limit on open files is {limit}; raise the hard limit (ulimit -n)" in shortage


def test_a_default_pool_grows_past_the_soft_limit_for_a_slow_server(tmp_path, monkeypatch):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 2_048:
        pytest.skip("the server of this test needs 2,048 descriptors")
    monkeypatch.setattr(Affinity, "generator", lambda _: limit_descriptors(100))
    with mock_server(when_all_have_come(1_200)) as mock:
        trial = load_in(tmp_path, mock.url, 1_200, "1s", "--timeout", "1m")
    assert trial["requests"]["ok"] == 1_200
    assert (trial["connections"], trial["waited_for_pool"], trial["reasons"]) == (1_200, 0, [])


def test_a_set_size_is_a_bound_and_the_measured_requests_that_waited_are_counted(tmp_path):
    with mock_server(when_all_have_come(6, delay_s=0.6)) as mock:
        trial = load_in(tmp_path, mock.url, 100, "0.1s", "--warmup", "0.08s", "--connections", 6)
    assert (trial["requests"]["ok"], trial["waited_for_pool"], trial["connections"]) == (10, 10, 6)


def test_a_set_size_that_is_never_reached_makes_nothing_wait(tmp_path):
    with mock_server(when_all_have_come(10)) as mock:
        assert load_in(tmp_path, mock.url, 100, "0.1s", "--connections", 10)["waited_for_pool"] == 0


@pytest.mark.slow
def test_a_saturated_server_is_the_finding_and_the_default_pool_is_not(tmp_path):
    async def one_at_a_time(request):
        async with lock:
            await asyncio.sleep(0.01)
        return OK

    lock = asyncio.Lock()
    with mock_server(one_at_a_time) as mock:
        trial = load_in(tmp_path, mock.url, 400, "5s", "--timeout", "2s", status=1)
    assert (trial["verdict"], trial["waited_for_pool"], trial["reasons"]) == ("valid", 0, [])
    assert trial["requests"]["dropped"] > trial["requests"]["ok"] > trial["requests"]["timed_out"]


def test_a_shortage_of_descriptors_drops_requests_and_names_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(Affinity, "generator", lambda _: limit_descriptors(80, 80))
    with mock_server(after(1)) as mock:
        # With a body, so that the invalid trial is not tried again.
        check_out_of_descriptors(load_in(tmp_path, mock.url, 400, "0.25s", "--body", "x", status=3), 80)


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "rate", "duration"), [(80, 100, "1s"), (400, 500, "4s")])
def test_the_whole_command_works_under_a_low_limit_on_descriptors(limit, rate, duration, tmp_path):
    limited = {"process": True, "before_exec": partial(limit_descriptors, limit, limit)}
    with mock_server(after(1)) as mock:
        check_out_of_descriptors(load_in(tmp_path, mock.url, rate, duration, "--body", "x", status=3, **limited), limit)


IN_NAMESPACE = """
import fcntl, json, socket, struct, sys
from pathlib import Path
from end_to_end.test_pool import after, load_in, mock_server
SET_FLAGS, UP = 0x8914, 1
with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, SET_FLAGS, struct.pack("16sh22x", b"lo", UP))
Path("/proc/sys/net/ipv4/ip_local_port_range").write_text("40000 40039")
with mock_server(after(1)) as mock:
    print(json.dumps(load_in(Path(sys.argv[1]), mock.url, 200, "0.25s", "--body", "x", status=3)))
"""


@pytest.mark.slow
def test_a_shortage_of_ports_drops_requests_and_names_the_range(tmp_path):
    unshare = ["unshare", "--map-root-user", "--net"]
    if subprocess.run(shlex.join([*unshare, "true"]), shell=True, capture_output=True, check=False).returncode:
        pytest.skip("this user cannot make a network namespace")
    command = [*unshare, sys.executable, "-c", IN_NAMESPACE, tmp_path]
    trial = strict_json(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
    assert (trial["requests"]["failed"], list(trial["failures"])) == (0, ["out of ports"])
    assert trial["requests"]["dropped"] == trial["failures"]["out of ports"]
    [shortage] = trial["reasons"]
    assert "net.ipv4.ip_local_port_range is 40000 to 40039" in shortage


@pytest.mark.parametrize(
    ("number", "status", "limit"),
    [
        (errno.EMFILE, "out_of_descriptors", "ulimit -n"),
        (errno.ENFILE, "out_of_descriptors", "fs.file-max"),
        (errno.EADDRNOTAVAIL, "out_of_ports", "ip_local_port_range"),
        (errno.ENOBUFS, "out_of_socket_memory", "tcp_mem"),
        (errno.ENOMEM, "out_of_socket_memory", "tcp_mem"),
    ],
)
def test_probes_and_uploads_report_their_shortages(number, status, limit):
    class Loop(uvloop.Loop):
        async def create_connection(self, *_, **__):
            raise OSError(number, "none left")

    async def send():
        target = Target.parse(mock.url)
        prober = Prober(target, [Probe(0, 0, "ordinary", b"x", [b"GET / HTTP/1.1\r\n\r\n"])], 1)
        trace = Trace(path="", sha256="", rows=0, duration_ns=1, operations=[])
        with closing(Uploader(target, trace, 1, 1)) as uploader:
            prober.answered(0, False)
            await prober.run(0)
            return await uploader.send(mock.url.encode(), encode_upload(b"x")), uploader.shortages, prober.shortages

    with mock_server() as mock:
        assert uvloop.run(send(), loop_factory=Loop) == ((0, NoStatus[status]), {number}, {number})
    assert limit in describe_shortages({number})[0]


@contextmanager
def one_connection_at_a_time():
    """As gunicorn's default worker: it waits for a request, answers it and closes. Counts how each connection went."""
    seen = Counter()

    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection, suppress(ConnectionError):
                    connection.settimeout(10)
                    try:
                        seen["request" if (request := connection.recv(65_536)) else "closed at once"] += 1
                    except TimeoutError:
                        seen["silent"] += 1
                        continue
                    if request:
                        connection.sendall(OK.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))

    with socket.create_server(("127.0.0.1", 0), backlog=2_048) as listener:
        (thread := threading.Thread(target=serve)).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", seen
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


@pytest.mark.parametrize(("rate", "seconds", "processes"), [(500, 0.4, 1), (2, 1, 2)])
def test_the_load_leaves_no_connection_silent(rate, seconds, processes, tmp_path):
    with one_connection_at_a_time() as (url, seen):
        load_in(tmp_path, url, rate, seconds, "--processes", processes)
    assert seen == {"request": rate * seconds, "closed at once": 1}, "one only checks that the server is up"


def test_the_probes_leave_no_connection_silent():
    async def probe():
        probes = [Probe(row, 0, "ordinary", b"ok", [b"GET / HTTP/1.1\r\n\r\n"] * 8) for row in range(3)]
        prober = Prober(Target.parse(url), probes, 5)
        await prober.prepare()
        # The server gets to this request only when it has finished with any earlier connection.
        with closing(Client(Target.parse(url), 60)) as client:
            await asyncio.to_thread(client.get, "/")
        for each in probes:
            prober.answered(each.row, True)
        await prober.run(0)
        return [probe_result.seen for probe_result in prober.probe_results]

    with one_connection_at_a_time() as (url, seen):
        assert uvloop.run(probe()) == [True] * 24
    assert seen == {"request": 1 + 48}


def test_a_probe_polls_just_before_a_limit_however_long_its_pause(monkeypatch):
    async def probe():
        prober = Prober(Target.parse(url), [Probe(0, 0, "ordinary", b"new", [b"GET / HTTP/1.1\r\n\r\n"])], 5, [2])
        prober.answered(0, True)
        await asyncio.wait_for(prober.run(time.monotonic_ns()), 30)
        return prober.probe_results

    async def fresh_from_the_third(request):
        return OK if request.number < 2 else b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nnew"

    monkeypatch.setattr("fanbench.generator.probes._GAP_SHARE", 1e9)
    monkeypatch.setattr("fanbench.generator.probes._LONGEST_GAP_S", 3_600)
    with mock_server(fresh_from_the_third) as server:
        url = server.url
        assert [(probe_result.seen, probe_result.polls) for probe_result in uvloop.run(probe())] == [(True, 3)]


def test_requests_are_spread_over_the_connections_to_several_api_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(open_loop, "PoolConfig", lambda **given: PoolConfig(**given | {"api_processes": 2}))
    with mock_server() as mock:
        load_in(tmp_path, mock.url, 400, "2s")
    shares = Counter(request.writer for request in mock.requests[-400:])
    assert (len(shares) >= 100, max(shares.values()) < 40) == (True, True), shares.values()


@pytest.mark.slow
def test_four_api_processes_share_the_load(tmp_path, can_start):
    can_start("redis")
    flags = ["--rate", 500, "--duration", "3s", "--warmup", "2s", "--set", "api_processes=4", "--out", tmp_path]
    small = ["--users", 400, "--repeats", 1, "--set", "audit.lag=5s"]
    [trial] = summary_of("run", "feed/steady", "--impl", "pull", "--store", "redis", *small, *flags)["trials"]
    cpu_s = [each["cpu_s"] for each in trial["processes"] if each["role"] == "api"]
    assert len(cpu_s) == 4
    assert min(cpu_s) > max(cpu_s) / 3
