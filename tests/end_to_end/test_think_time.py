"""What think time and long journeys must not distort: a gate's slices, the CPU per request, overload and blame."""

import asyncio
import json
import signal
import time

import msgspec
import pyarrow.parquet as pq
import pytest

from fanbench.analysis.metrics import served
from fanbench.core.summary import Trial
from support.cli import eventually, fanbench, running, summary_of
from support.mock_server import at_once, mock_server

HEAD = """
system = "http"
audit.lag = "5s"
load = { rate = 100, duration = "0.5s", warmup = 0, arrivals = "constant" }
[[journeys]]
name = "visit"
"""


def workload(folder, think, steps=2):
    later = [f'{{ path = "/b", think = "{think}" }}'] * (steps - 1)
    (path := folder / "w.toml").write_text(HEAD + f'steps = [{{ path = "/a" }}, {", ".join(later)}]')
    return path


def trial_of(path, answer, *flags, status=0):
    with mock_server(answer) as mock:
        arguments = ["--target", mock.url, "--repeats", 1, "--out", path.with_name("run"), *flags]
        return summary_of("run", path, *arguments, status=status)["trials"][0]


@pytest.mark.slow
def test_in_a_gate_a_step_after_think_time_falls_in_its_own_sides_slice(tmp_path):
    with mock_server() as base, mock_server() as new:
        sides = ["--base-target", base.url, "--target", new.url, "--budget", "8s"]
        fanbench("gate", workload(tmp_path, "50ms"), *sides, "--rate", 1_000, "--out", tmp_path / "gate")
    rows = pq.read_table(next((tmp_path / "gate").rglob("history.parquet"))).to_pylist()
    own_ms = {row["due_ns"] // 10**6 for row in rows[::2]}
    second_ms = [first["due_ns"] // 10**6 + 50 for first in rows[::2]]
    assert {each for each in second_ms if each <= max(own_ms)} <= own_ms


def test_the_cpu_is_divided_among_the_steps_of_the_warm_ups_journeys_too(tmp_path):
    path = workload(tmp_path, "500ms")
    trial = trial_of(path, at_once, "--warmup", "0.5s")
    rows = pq.read_table(tmp_path / "run" / trial["history"] / "history.parquet").to_pylist()
    assert trial["requests"]["ok"] == 100
    assert served(msgspec.convert(trial, Trial)) == sum(row["due_ns"] >= 0 for row in rows) == 150


def test_skipped_steps_do_not_hide_that_every_journey_timed_out(tmp_path):
    trial = trial_of(workload(tmp_path, "0s", 100), lambda _: asyncio.sleep(60), "--set", "load.timeout=0.2s", status=1)
    assert (trial["requests"]["ok"], trial["skipped"], trial["overloaded"]) == (0, 4_950, True)


def test_an_interrupt_after_the_last_arrival_is_not_blamed_on_the_generator(tmp_path):
    arguments = ["run", workload(tmp_path, "30m"), "--repeats", 1, "--out", tmp_path / "run", "--json"]
    with mock_server() as mock, running(*arguments, "--target", mock.url) as process:
        eventually(lambda: len(mock.requests) >= 50)
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        trial = json.loads(process.communicate(timeout=60)[0])["trials"][0]
    assert trial["failures"] == {"interrupted": 50}


def test_more_journeys_than_a_generator_can_hold_are_refused(tmp_path):
    with mock_server() as mock:
        done = fanbench("run", workload(tmp_path, "30m"), "--target", mock.url, "--rate", 2_000, "--duration", "1h")
    assert (done.returncode, mock.requests) == (2, [])
    assert "3,600,000 arrivals in memory" in " ".join(done.stderr.split())
