"""Load from `fanbench worker`s, and Locust's own users."""

import json
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager

import pyarrow.parquet
import pytest

from fanbench.machine.ports import free_port
from support.cli import COMMAND, SMALL, accounted_for, eventually, fanbench, is_gone, running, strict_json, summary_of
from support.mock_server import OK, mock_server
from support.terminal import on_terminal

PATIENT = ["--set", "audit.lag=5s"]


@contextmanager
def two_workers():
    """The flags for a master, and its two workers."""
    address = f"localhost:{free_port()}"
    with ExitStack() as stack:
        workers = [stack.enter_context(running("worker", "--master", address, "--name", name)) for name in ("a", "b")]
        yield ["--workers", 2, "--listen", address], workers


@pytest.fixture
def load_workers():
    """For a test that harms them or their master."""
    with two_workers() as found:
        yield found


@pytest.fixture(scope="module")
def shared_workers():
    with two_workers() as (flags, _):
        yield flags


def seen_by(mock):
    return Counter((each.method, each.target, each.body) for each in mock.requests)


def test_two_workers_send_exactly_the_requests_of_one_process_run_after_run(shared_workers, tmp_path):
    log = tmp_path / "access.log"
    lines = (f'h - - [01/Jul/2020:00:00:{n // 100:02} +0000] "GET /page/{n} HTTP/1.1" 200 1\n' for n in range(201))
    log.write_text("".join(lines))
    commands = {
        "replay": lambda url: ["replay", log, "--target", url, "--speed", 5],
        "load": lambda url: ["load", url, "--rate", 500, "--duration", "0.3s", "--arrivals", "poisson", "--body", "x"],
    }
    for name, command in commands.items():
        with mock_server() as alone, mock_server() as shared:
            [one] = summary_of(*command(alone.url), *PATIENT, "--out", tmp_path / name)["trials"]
            flags = [*shared_workers, "--processes", 1 + (name == "load"), "--out", tmp_path / f"{name}-shared"]
            [two] = summary_of(*command(shared.url), *PATIENT, *flags)["trials"]
        assert seen_by(shared) == seen_by(alone)
        assert (two["trace_sha256"], two["requests"]) == (one["trace_sha256"], one["requests"])
        assert two["requests"]["ok"] == len(shared.requests) > 100
        assert sorted(worker["name"] for worker in two["workers"]) == ["a", "b"]
        # They share this machine's clock.
        assert all(abs(worker["clock_offset_ms"]) <= worker["clock_error_ms"] for worker in two["workers"])


ORDERS = """
system = "http"
repeats = 1
load = { rate = 100, duration = "1s", warmup = 0, arrivals = "constant" }

[[setup]]
method = "POST"
path = "/login"
body = "${env.SHOP_PASSWORD}"
extract.token = { json = "token" }

[[journeys]]
name = "buy"

[[journeys.steps]]
name = "order"
method = "POST"
path = "/orders"
headers = { Authorization = "Bearer ${token}", X-Key = "${env.SHOP_KEY}" }
extract.id = { json = "id" }

[[journeys.steps]]
name = "read"
path = "/orders/${id}"
expect.json = { owner = "kim" }
"""
SECRETS = {"SHOP_PASSWORD": "opensesame", "SHOP_KEY": "keykeykey"}


def shop():
    """One order in ten is somebody else's."""
    orders = []

    async def answer(request):
        status, cookie, body = 200, "", {}
        if request.target == "/login" and request.body == b"opensesame":
            cookie, body = "Set-Cookie: sid=sessionsession\r\n", {"token": "tokentoken"}
        elif request.header("cookie") != ["sid=sessionsession"]:
            status = 403
        elif request.method == "GET":
            body = {"owner": "kim" if int(request.target.rpartition("/")[2]) % 10 else "stranger"}
        elif request.header("authorization") + request.header("x-key") == ["Bearer tokentoken", "keykeykey"]:
            orders.append(request)
            body = {"id": len(orders)}
        text = json.dumps(body)
        return f"HTTP/1.1 {status} X\r\n{cookie}Content-Length: {len(text)}\r\n\r\n{text}".encode()

    return answer


def test_workers_run_journeys_with_the_masters_set_up_and_environment(shared_workers, tmp_path):
    """The workers were started without these variables."""
    (tmp_path / "w.toml").write_text(ORDERS)
    with mock_server(shop()) as mock:
        flags = ["--target", mock.url, "--out", tmp_path / "run", *PATIENT, *shared_workers]
        done = fanbench("run", tmp_path / "w.toml", *flags, "--json", env=SECRETS)
    assert (done.returncode, "190 of 200 ok, 10 failed checks" in done.stderr) == (0, True)
    [trial] = strict_json(done.stdout)["trials"]
    counts = {name: (each["requests"]["ok"], each["requests"]["failed"]) for name, each in trial["operations"].items()}
    assert counts == {"buy": (90, 10), "order": (100, 0), "read": (90, 10)}
    assert (len(trial["workers"]), len(mock.requests)) == (2, 201)
    [(cause, count)] = trial["failures"].items()
    assert (cause.partition(":")[0], count) == ("read", 10)
    assert trial["failure_examples"] == {cause: "status 200, 21 bytes: {owner: text}"}
    saved = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())
    assert not any(secret in saved for secret in (b"sesame", b"keykey", b"tokentoken", b"sessionsession", b"stranger"))


@pytest.mark.slow
def test_the_terminal_adds_up_the_last_second_of_all_workers(shared_workers, tmp_path):
    """Each worker alone gets about 95 ok replies a second."""
    (tmp_path / "w.toml").write_text(ORDERS)
    with mock_server(shop()) as mock:
        flags = ["--target", mock.url, "--duration", "1m", "--out", tmp_path / "run", *PATIENT, *shared_workers]
        with on_terminal("run", tmp_path / "w.toml", *flags, env=SECRETS) as terminal:
            terminal.wait_for(r"now: 1[89]\d ok/s, p50 .*, 10 errors")


@pytest.mark.slow
def test_a_feed_with_requests_that_need_earlier_replies_is_checked_across_workers(shared_workers, tmp_path):
    flags = ["feed/churn", "--impl", "push", "--store", "memory", *SMALL, "--duration", "3s"]
    flags += ["--set", "load.per_second.delete=20", "--set", "load.per_second.read_more=100"]
    histories, trials = [], []
    for name, more in (("one", []), ("two", shared_workers)):
        trials += summary_of("run", *flags, *more, "--out", tmp_path / name)["trials"]
        [path] = (tmp_path / name).rglob("history.parquet")
        histories.append(pyarrow.parquet.read_table(path, columns=["operation", "due_ns", "actor", "status"]))
    assert histories[0].equals(histories[1])
    assert trials[0]["trace_sha256"] == trials[1]["trace_sha256"]
    assert (trials[1]["verdict"], trials[1]["checked"]) == ("valid", trials[0]["checked"])
    assert trials[1]["operations"]["delete"]["requests"]["ok"] > 0


@pytest.mark.slow
def test_a_worker_whose_clock_is_a_day_ahead_sends_at_the_right_time(tmp_path):
    elsewhere = ["unshare", "--user", "--map-root-user", "--time", "--monotonic", "86400", "--fork", "--kill-child"]
    if subprocess.run([*elsewhere, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this kernel gives no process a clock of its own")
    address = f"127.0.0.1:{free_port()}"
    with mock_server() as mock, subprocess.Popen([*elsewhere, *COMMAND, "worker", "--master", address]) as worker:
        try:
            flags = ["--rate", 50, "--duration", "1s", "--workers", 1, "--listen", address, "--out", tmp_path]
            [trial] = summary_of("load", mock.url, *flags, *PATIENT)["trials"]
        finally:
            worker.kill()
    [clock] = trial["workers"]
    assert abs(clock["clock_offset_ms"] - 86_400_000) <= clock["clock_error_ms"]
    assert (trial["verdict"], trial["requests"]["ok"]) == ("valid", 50)
    assert trial["latency_ms"]["max"] < 10_000


def test_a_lost_worker_makes_the_trial_invalid_and_is_named(load_workers, tmp_path):
    flags, (_, worker_b) = load_workers

    async def kills_a_worker(request):
        if request.number == 10:
            worker_b.kill()
            # The trial cannot end while this reply is held.
            eventually(lambda: is_gone(worker_b))
        return OK

    with mock_server(kills_a_worker) as mock:
        load = ["load", mock.url, "--rate", 600, "--duration", "0.5s", "--repeats", 2, "--out", tmp_path]
        summary = summary_of(*load, *flags, *PATIENT, status=3)
    [trial] = summary["trials"]
    assert (trial["verdict"], summary["complete"]) == ("invalid", False)
    assert trial["reasons"] == ["the load worker b was lost, and its requests with it"]
    assert (trial["requests"]["ok"], trial["failures"]) == (150, {"worker lost": 150})
    assert accounted_for(trial["requests"])


@pytest.mark.slow
def test_workers_stop_sending_when_their_master_is_killed(load_workers, tmp_path):
    with (
        mock_server() as mock,
        running("load", mock.url, "--rate", 50, "--duration", "2m", "--out", tmp_path, *load_workers[0]) as master,
    ):
        eventually(lambda: len(mock.requests) > 10)
        master.kill()
        assert eventually(lambda: mock.open_connections == 0)


def test_too_few_workers_is_one_message(tmp_path):
    with mock_server() as mock:
        flags = ["--workers", 2, "--listen", f"127.0.0.1:{free_port()}", "--wait", "0.1s", "--out", tmp_path / "run"]
        done = fanbench("load", mock.url, "--rate", 1, "--duration", "1s", *flags)
    assert (done.returncode, mock.requests, (tmp_path / "run").exists()) == (2, [], False)
    assert "0 of 2 workers came within 100 ms; start `fanbench worker" in done.stderr


LOCUSTFILE = """
import gevent
from locust import events
from fanbench.locust_users import FeedUser, PastebinUser, ShortenerUser

FeedUser.host, ShortenerUser.host, PastebinUser.host = {hosts}
FeedUser.wait_time = ShortenerUser.wait_time = PastebinUser.wait_time = lambda _: 0

@events.init.add_listener
def end_once_every_operation_is_seen(environment, **_):
    unseen = {operations}

    @events.request.add_listener
    def note(name, **_):
        if unseen == {{name}}:
            gevent.spawn(environment.runner.quit)
        unseen.discard(name)
"""


def test_locust_runs_the_user_class_of_each_system(tmp_path):
    operations = {"read_feed", "follow", "unfollow", "publish", "shorten", "redirect", "create_paste", "read_paste"}
    with ExitStack() as stack:
        services = [
            stack.enter_context(running("serve", system, "--impl", impl, "--store", "memory", "--port", 0))
            for system, impl in (("feed", "push"), ("shortener", "counter"), ("pastebin", "inline"))
        ]
        hosts = [service.stdout.readline().split()[-1] for service in services]
        (tmp_path / "locustfile.py").write_text(LOCUSTFILE.format(hosts=hosts, operations=operations))
        flags = ["--headless", "--users", "6", "--spawn-rate", "6", "--run-time", "100s", "--json"]
        command = [sys.executable, "-m", "locust", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    assert {row["name"]: row["num_failures"] for row in strict_json(done.stdout)} == dict.fromkeys(operations, 0)


@pytest.mark.slow
def test_a_contender_is_warmed_until_steady_when_the_load_comes_from_workers(shared_workers, tmp_path):
    flags = ["--impl", "push", "--store", "memory", "--users", 200, "--rate", 100, "--duration", "0.5s", "--repeats", 1]
    [trial] = summary_of("run", "feed/steady", *flags, *PATIENT, *shared_workers, "--out", tmp_path)["trials"]
    assert (trial["warm_up"]["seconds"] > 2, trial["warm_up"]["steady"]) == (True, True)
