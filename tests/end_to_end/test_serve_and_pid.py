import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from fanbench.machine.listeners import Listeners
from fanbench.machine.ports import free_port
from fanbench.runner.deploy import command
from support.cli import fanbench

SERVICE = [sys.executable, "-S", str(Path(__file__).parents[1] / "support/costly_service.py")]
WORKLOAD = """system = "http"
[load]
rate = 20
duration = "0.5s"
warmup = "0s"
timeout = "5s"
arrivals = "constant"
[audit]
lag = "5s"
[[requests]]
path = "/items"
"""


def serve(*arguments):
    return shlex.join([*SERVICE, *map(str, arguments)])


@pytest.fixture
def run(tmp_path):
    (tmp_path / "w.toml").write_text(WORKLOAD)

    def call(*flags, status=0, repeats=1, workload="w.toml", verb="run"):
        done = fanbench(verb, workload, "--repeats", repeats, "--out", "out", *flags, cwd=tmp_path, page=repeats > 2)
        assert done.returncode == status, done.stdout + done.stderr
        saved = tmp_path / "out/summary.json"
        return " ".join((done.stdout + done.stderr).split()), saved.exists() and json.loads(saved.read_text())

    return call


@contextmanager
def running(*arguments, port=None):
    port = port or free_port()
    environment = os.environ | {"PORT": str(port)}
    with subprocess.Popen([*SERVICE, *map(str, arguments)], env=environment, process_group=0) as process:
        try:
            for _ in range(1000):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield process, f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_a_served_command_is_measured_with_its_short_lived_grandchildren_and_is_not_saved(run, tmp_path):
    text, summary = run("--serve", f"TOKEN=planted {serve(20, 'forks')}; true")
    assert 16 < summary["trials"][0]["metrics"]["cpu"] < 40
    assert summary["trials"][0]["metrics"]["memory"] > 5
    assert "CPU per request (ms)" in text
    assert not any(b"planted" in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())


def test_a_watched_process_is_charged_for_the_measured_time_alone_and_left_as_it_was(run):
    with running(10, "starts-slowly") as (process, url):
        watched = psutil.Process(process.pid)
        before = watched.nice(), watched.cpu_affinity()
        _, summary = run("--target", url, "--pid", process.pid, "--warmup", "0.6s")
        assert (process.poll(), watched.nice(), watched.cpu_affinity()) == (None, *before)
    assert 8 < summary["trials"][0]["metrics"]["cpu"] < 18


@pytest.mark.slow
def test_targets_without_a_pid_show_no_cost(run, tmp_path):
    with running(0) as (_, first), running(0) as (_, second):
        text, _ = run("--target", first, "--target", second, repeats=3)
    for shown in (text, (tmp_path / "out/dashboard.html").read_text()):
        assert "CPU per request" not in shown
        assert "peak memory, all" not in shown


@pytest.mark.slow
def test_two_served_commands_are_ranked_by_cpu(run, tmp_path):
    _, summary = run("--serve", serve(20), "--serve", serve(2), repeats=3)
    costs = {(trial["contender"], trial["metrics"]["cpu"] > 12) for trial in summary["trials"]}
    assert costs == {("target 1", True), ("target 2", False)}
    assert "CPU per request" in (tmp_path / "out/dashboard.html").read_text()


@pytest.mark.slow
def test_a_served_command_may_have_a_fixed_port_and_a_prefix(run):
    port = free_port()
    _, summary = run(
        "--serve", f"PORT={port} {serve(0, 'prefix')}", "--target", f"http://127.0.0.1:{port}/api", repeats=2
    )
    assert [trial["requests"]["ok"] for trial in summary["trials"]] == [10, 10]


@pytest.mark.slow
def test_a_served_contender_has_its_cpu_beside_the_reference(run):
    ours = f"{sys.executable} -m fanbench serve shortener --impl counter --store memory --port $PORT"
    flags = ["--impl", "counter", "--users", 200, "--rate", 100, "--duration", "1s", "--warmup", 0]
    flags += ["--set", "audit.lag=5s"]
    text, summary = run("--serve", ours, *flags, workload="shortener/steady")
    costs = {trial["contender"]: trial["metrics"]["cpu"] for trial in summary["trials"]}
    assert "target" in costs
    assert len(costs) > 1
    assert all(costs.values())
    assert "not measured" not in text


@pytest.mark.slow
def test_capacity_measures_a_served_command(run, tmp_path):
    flags = ["--min-rate", 20, "--max-rate", 20, "--duration", "2s", "--set", "limits.latency.p50=4s"]
    run("--serve", serve(5), *flags, verb="capacity")
    [found] = json.loads((tmp_path / "out/capacity.json").read_text())["contenders"]
    assert all(4 < step["cpu_ms"] < 12 for step in found["curve"])


@pytest.mark.slow
def test_a_watched_process_that_ends_has_crashed(run):
    with running(0, "dies") as (process, url):
        _, summary = run("--target", url, "--pid", process.pid, status=1)
    assert summary["trials"][0]["verdict"] == "wrong"
    assert f"(--pid {process.pid}) ended" in summary["trials"][0]["counterexamples"][0]["detail"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("planted-program", "status 127 before it listened at 127.0.0.1:$PORT (a program was not found)"),
        ("echo KeyError: planted; exit 3", "status 3 before it listened at 127.0.0.1:$PORT (KeyError)"),
        ("echo planted", "it must stay in the foreground"),
        ("echo planted; sleep 60", "has been idle"),
        pytest.param(f"PORT=0 {serve(0, 'planted')}", "listens on port", marks=pytest.mark.slow),
    ],
)
def test_a_command_that_does_not_listen_is_explained_without_its_text(run, monkeypatch, line, cause):
    monkeypatch.setattr(command, "_IDLE_S", 0.3 if "sleep" in line else 20)
    monkeypatch.setattr(command, "_IDLE_SAMPLE_S", 0.1)
    text, summary = run("--serve", line, status=2)
    assert cause in text
    assert "planted" not in text + json.dumps(summary)


def test_a_second_command_that_fails_is_found_before_the_first_trial(run):
    text, summary = run("--serve", serve(0), "--serve", "exit 3", status=2)
    assert "status 3" in text
    assert not summary


def test_a_process_that_is_not_the_whole_service_is_refused(run):
    with running(0, "prefork") as (process, url), running(0) as (other, _):
        assert "already listens" in run("--serve", "true", "--target", url, status=2)[0]
        [worker] = psutil.Process(process.pid).children()
        for pid, cause in [
            (other.pid, "neither that process nor a child of it listens"),
            (worker.pid, f"also served by process {process.pid}"),
            (os.getppid(), "fanbench itself runs under"),
            (2**22 + 1, "no such process"),
            (10**30, "no such process"),
            (-1, "no such process"),
        ]:
            assert cause in run("--target", url, "--pid", pid, status=2)[0]


@pytest.mark.slow
def test_a_process_whose_sockets_are_hidden_is_refused_if_it_stays_idle(run, monkeypatch):
    monkeypatch.setattr("fanbench.machine.watched.listeners_of", lambda *_: Listeners(None, []))
    with running(0) as (_, url), subprocess.Popen(["cat"], stdin=subprocess.PIPE) as idle:
        assert "used no CPU" in run("--target", url, "--pid", idle.pid, status=2)[0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--pid", 5], "one --pid for each --target"),
        (["--serve", "a", "--pid", 5], "use one of the two"),
        (["--serve", " "], "needs a command"),
        (["--serve", "a", "--serve", "b", "--target", "http://127.0.0.1:1"], "one --target for each --serve"),
    ],
)
def test_flags_that_do_not_go_together(run, flags, cause):
    assert cause in run(*flags, status=2)[0]


@pytest.mark.slow
def test_a_run_is_resumed_with_the_same_command_or_any_pid(run, tmp_path):
    def cut_short(summary):
        cut = summary | {"complete": False, "trials": summary["trials"][:1]}
        (tmp_path / "out/summary.json").write_text(json.dumps(cut))

    cut_short(run("--serve", serve(0), repeats=2)[1])
    assert "not made with the same --serve" in run("--serve", serve(1), repeats=2, status=2)[0]
    assert "Resuming" in run("--serve", serve(0), repeats=2)[0]
    (tmp_path / "out").rename(tmp_path / "served")
    port = free_port()
    with running(0, port=port) as (process, url):
        cut_short(run("--target", url, "--pid", process.pid, repeats=2)[1])
    with running(0, port=port) as (process, url):
        assert "not made with the same --pid" in run("--target", url, repeats=2, status=2)[0]
        assert "Resuming" in run("--target", url, "--pid", process.pid, repeats=2)[0]


def test_load_measures_the_process_of_its_pid(run):
    with running(5) as (process, url):
        flags = ["--rate", 40, "--duration", "0.3s", "--set", "audit.lag=5s", "--pid", process.pid]
        _, summary = run(*flags, verb="load", workload=f"{url}/items")
    assert summary["trials"][0]["metrics"]["cpu"] > 0
