"""A search for capacity measures every limit at every rate."""

import json
import time

import pytest
from msgspec.structs import replace

from fanbench.runner import attempts
from support.cli import SMALL, fanbench, strict_json, summary_of
from support.fakes import Behaviour
from support.mock_server import mock_server

pytestmark = pytest.mark.usefixtures("fake_trials")

WORKLOAD = """
system = "http"
load = { duration = "100ms", warmup = 0, rate = 40, arrivals = "constant" }
requests = [{ name = "home", path = "/" }, { name = "rare", path = "/rare", weight = %s }]
repeats = 1
audit.lag = "5s"
limits = { home.p99 = "1m", rare.p99 = "1us" }
"""


@pytest.fixture
def server():
    with mock_server() as running:
        yield running


def search(server, folder, weight):
    (folder / "rare.toml").write_text(WORKLOAD % weight)
    rates = ["--min-rate", "40", "--max-rate", "40"]
    return ["capacity", folder / "rare.toml", "--target", server.url, *rates, "--out", folder / "run"]


def test_a_trial_too_short_to_measure_a_limit_is_lengthened(server, tmp_path):
    found = summary_of(*search(server, tmp_path, 0.03))
    [trial] = strict_json((tmp_path / "run/summary.json").read_text())["trials"]
    assert trial["duration_s"] > 0.1
    assert [(each["capacity_per_s"], each["binds"]) for each in found["contenders"]] == [(None, "rare.p99")]
    assert found["warnings"] == []


@pytest.mark.parametrize(
    ("overloaded", "binds", "status"),
    [(Behaviour(latency_ms=30), "home.p99", 0), (Behaviour(crash="out of memory"), "crash", 1)],
)
def test_a_search_doubles_the_rate_and_then_narrows_the_edge(overloaded, binds, status, server, fake_trials, tmp_path):
    fake_trials.script = lambda spec: overloaded if spec.workload.load.rate > 120 else Behaviour()
    (tmp_path / "home.toml").write_text(WORKLOAD % 1)
    flags = ["--set", "limits={home.p99='20ms'}", "--precision", "20%", "--out", tmp_path / "run"]
    [found] = summary_of("capacity", tmp_path / "home.toml", "--target", server.url, *flags, status=status)[
        "contenders"
    ]
    assert [spec.workload.load.rate for spec in fake_trials.specs] == [40, 80, 160, 113, 134]
    assert (found["capacity_per_s"], found["high_per_s"], found["binds"]) == (113, 134, binds)


def open_search(server, folder):
    (folder / "home.toml").write_text((WORKLOAD % 1).replace("repeats = 1", ""))
    flags = ["--set", "limits={home.p99='20ms'}", "--precision", "100%", "--out", folder / "run"]
    return ["capacity", folder / "home.toml", "--target", server.url, *flags]


def up_to_50(spec):
    return Behaviour(latency_ms=30 if spec.workload.load.rate > 50 else 1)


@pytest.mark.slow
def test_a_budget_that_was_given_ends_a_search_within_a_repeat(server, fake_trials, monkeypatch, tmp_path):
    now = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 3600 * len(fake_trials.specs))
    fake_trials.script = up_to_50
    command = open_search(server, tmp_path)
    cut = summary_of(*command, "--budget", "90m", status=3)
    assert (len(fake_trials.specs), cut["verdict"].startswith("The budget ended")) == (1, True)

    monkeypatch.setattr(time, "monotonic", lambda: now() + 3600 * (len(fake_trials.specs) - 1))
    resumed = summary_of(*command, "--budget", "150m")
    [only] = resumed["contenders"]
    assert (len(fake_trials.specs), only["capacity_per_s"], only["repeats"], only["settled"]) == (3, 40, 1, False)
    assert resumed["warnings"][-1].startswith("The budget ended before")


def test_a_machine_that_stays_busy_concludes_nothing_until_it_is_resumed(server, fake_trials, monkeypatch, tmp_path):
    run_trial, command = attempts.run_trial, open_search(server, tmp_path)
    fake_trials.script = up_to_50
    with monkeypatch.context() as busy:
        busy.setattr(attempts, "wait_until_quiet", lambda _: False)
        busy.setattr(attempts, "run_trial", lambda *each: replace(run_trial(*each), verdict="invalid", disturbed=True))
        found = summary_of(*command, status=3)
    assert (found["outcome"], found["contenders"]) == ("untrusted", [])
    [only] = summary_of(*command)["contenders"]
    assert (only["capacity_per_s"], only["high_per_s"], only["repeats"]) == (40, 80, 3)


def test_a_limit_that_no_trial_could_measure_is_refused_before_any_load(server, tmp_path):
    done = fanbench(*search(server, tmp_path, 1e-9))
    assert (done.returncode, "no samples for rare.p99" in done.stderr) == (2, True)
    assert not (tmp_path / "run").exists()


@pytest.mark.usefixtures("redis_service")
def test_a_lengthened_search_has_a_post_to_probe_and_can_be_resumed(tmp_path):
    command = ["capacity", "feed/steady", *SMALL, "--impl", "pull", "--duration", "50ms", "--rate", "40"]
    command += ["--min-rate", "40", "--max-rate", "40", "--set", "limits={freshness.p99='1m'}", "--out", tmp_path]
    assert summary_of(*command)["contenders"][0]["capacity_per_s"] == 40
    summary = strict_json((tmp_path / "summary.json").read_text())
    [trial] = summary["trials"]
    assert (trial["duration_s"] > 0.05, trial["limits"][0]["met"]) == (True, True)

    (tmp_path / "summary.json").write_text(json.dumps(summary | {"complete": False}))
    assert summary_of(*command)["complete"]
    assert strict_json((tmp_path / "summary.json").read_text())["trials"] == [trial]
