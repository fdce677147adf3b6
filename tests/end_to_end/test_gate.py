import shlex
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from fanbench.machine.git import git
from fanbench.runner.budget import MOST_REPEATS, Budget
from fanbench.servers import conda
from support.cli import SMALL, fanbench, installed_in, strict_json, summary_of
from support.fakes import Behaviour
from support.mock_server import mock_server

REPOSITORY = Path(__file__).parents[2]
IDENTITY = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
TINY = ["--users", 300, "--rate", 400, "--duration", "250ms", "--warmup", 0, "--set", "audit.lag=5s"]
STRATEGY = """
from fanbench_impls.feed import Push

class Mine(Push):
    def __init__(self, parts):
        super().__init__(parts)
        self.store = parts.store

    async def candidates(self, reader, page):
        entries = await super().candidates(reader, page)
        return entries
"""
EXTRA_CALL = STRATEGY.replace("return entries", "await self.store.followers.count(reader); return entries")
SERVICE = """
import http.server, os, sys, time

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(DELAY)
        with open(sys.argv[1], "a") as log:
            log.write("DELAY\\n")
        self.send_response(204)
        self.end_headers()

http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
HTTP_WORKLOAD = """
system = "http"
load = { duration = "300ms", warmup = 0, rate = 40 }
requests = [{ name = "home", path = "/" }]
audit.lag = "5s"
"""


def repository_with(folder, name, committed, edited):
    folder.mkdir()
    (folder / name).write_text(committed)
    for command in (["init"], ["add", "."], ["commit", "-m", "base"]):
        git(*IDENTITY, *command, folder=folder)
    (folder / name).write_text(edited)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def gate_strategy(redis_service, tmp_path):
    """Gates an edit to a strategy in a repository of its own."""

    def gate(edited, *flags, status):
        folder = repository_with(tmp_path / "repository", "mine.py", STRATEGY, edited)
        environment = installed_in(tmp_path, {"fanbench.feed_strategies": {"mine": "mine:Mine"}})
        before = contents(folder)
        flags = ["--base", "HEAD", "--impl", "mine", *TINY, *flags, "--out", tmp_path / "gate"]
        found = summary_of("gate", "feed/gate", *flags, status=status, cwd=folder, env=environment)
        assert contents(folder) == before
        return found

    return gate


@pytest.fixture
def http_workload(tmp_path):
    (tmp_path / "home.toml").write_text(HTTP_WORKLOAD)
    return tmp_path / "home.toml"


@pytest.fixture
def gate_fakes(fake_trials, http_workload, tmp_path):
    """Gates two targets that behave as they are told, in every trial or as a function of the repeat."""

    def gate(base, new, *flags, status):
        def script(spec):
            behaviour = base if side_of(spec) == "base" else new
            return behaviour(spec.repeat) if callable(behaviour) else behaviour

        fake_trials.script = script
        with mock_server() as server:
            flags = ["--base-target", server.url, "--target", server.url, *flags, "--out", tmp_path / "gate"]
            return summary_of("gate", http_workload, *flags, status=status)

    return gate


def side_of(spec):
    return spec.folder.parts[-3]


def trials_of(gate, side):
    return strict_json((gate / side / "summary.json").read_text())["trials"]


def about(latency_ms):
    return lambda repeat: Behaviour(latency_ms=latency_ms * (1 + repeat % 3 / 1_000))


def test_one_more_store_call_for_each_read_fails_the_counts_gate_and_the_operation_is_named(gate_strategy):
    checks = gate_strategy(EXTRA_CALL, "--counts", status=1)["checks"]
    worse = {check["metric"]: check["new"] - check["base"] for check in checks if check["verdict"] != "pass"}
    assert worse == pytest.approx({"read_feed.store_calls": 1, "read_feed.round_trips": 1})


@pytest.mark.slow
def test_the_same_code_passes_the_counts_gate(gate_strategy):
    checks = gate_strategy(STRATEGY, "--counts", status=0)["checks"]
    assert {check["ratio"] for check in checks if check["metric"] != "errors"} == {1}


def test_a_wrong_answer_ends_a_gate_at_once(gate_strategy, tmp_path):
    found = gate_strategy(STRATEGY.replace("return entries", "return entries[:2][::-1] + entries[2:]"), status=1)
    assert [check["metric"] for check in found["checks"] if check["verdict"] == "regressed"] == ["answers"]
    assert len(list((tmp_path / "gate/new/trials").iterdir())) == 1


def test_a_gate_that_runs_out_of_time_is_inconclusive_and_its_runs_compare_alike(gate_fakes, tmp_path):
    found = gate_fakes(Behaviour(), Behaviour(), "--budget", "1ms", status=4)
    assert "--budget" in found["warnings"][-1]
    assert summary_of("compare", tmp_path / "gate/base", tmp_path / "gate/new", status=4)["checks"] == found["checks"]
    assert (tmp_path / "gate/comparison.html").exists()


@pytest.mark.slow
def test_a_strategy_that_is_unchanged_has_valid_trials_on_both_sides(gate_strategy, tmp_path):
    gate_strategy(STRATEGY, "--budget", "1s", status=4)
    assert [trial["verdict"] for side in ("base", "new") for trial in trials_of(tmp_path / "gate", side)] == [
        "valid"
    ] * 2


@pytest.mark.parametrize(
    ("budget_s", "least_rounds", "spent_s", "rounds_done", "allowed"),
    [
        (1, 1, 1e6, 0, True),
        (1e6, 1, 0, 1, True),
        (1e6, 1, 1e6 - 100, 1, False),
        (120, 6, 1e6, 5, True),
        (120, 6, 1e6, 6, False),
        (1e6, 1, 0, MOST_REPEATS, False),
    ],
)
def test_a_round_is_begun_only_if_it_fits_in_the_budget(budget_s, least_rounds, spent_s, rounds_done, allowed):
    budget = Budget(budget_s, least_rounds, began_at=time.monotonic() - spent_s)
    assert budget.allows(rounds_done, next_round_s=100) == allowed


@pytest.mark.parametrize(("new_ms", "status", "flags"), [(200, 1, []), (2, 0, []), (200, 1, ["--turn", 0])])
def test_a_gate_alternates_the_sides_and_stops_once_it_can_decide(new_ms, status, flags, gate_fakes, fake_trials):
    assert gate_fakes(about(20), about(new_ms), *flags, status=status)["kind"] == "sequential"
    assert list(map(side_of, fake_trials.specs)) == ["base", "new", "new", "base", "base", "new"]
    assert len({(spec.repeat, spec.prepared.trace.sha256) for spec in fake_trials.specs}) == 3


def test_a_gate_adds_pairs_while_the_repeats_disagree(gate_fakes, tmp_path, monkeypatch):
    monkeypatch.setattr("fanbench.cli.gate.Budget", partial(Budget, most_rounds=5))
    gate_fakes(about(20), lambda repeat: Behaviour(latency_ms=[10, 40][repeat % 2]), "--budget", "1h", status=4)
    assert len(trials_of(tmp_path / "gate", "new")) == 5


def test_a_gate_widens_its_band_at_the_end_of_its_budget_and_its_runs_compare_alike(gate_fakes, tmp_path, monkeypatch):
    monkeypatch.setattr("fanbench.cli.gate.Budget", partial(Budget, most_rounds=4))
    found = gate_fakes(
        about(200), lambda repeat: Behaviour(latency_ms=[208, 212][repeat % 2]), "--budget", "1h", status=0
    )
    assert len(trials_of(tmp_path / "gate", "new")) == 4
    assert 0.05 < found["ruled_out"] < 0.1
    assert summary_of("compare", tmp_path / "gate/base", tmp_path / "gate/new")["checks"] == found["checks"]


@pytest.mark.parametrize(
    ("base", "new", "status", "cause"),
    [
        (Behaviour(status=401), Behaviour(status=401), 3, "status 401"),
        (Behaviour(), Behaviour(crash="it ended with status 1"), 1, "it ended with status 1"),
    ],
)
def test_a_side_that_does_not_work_ends_the_gate_at_the_first_pair(base, new, status, cause, gate_fakes, tmp_path):
    assert cause in gate_fakes(base, new, status=status)["checks"][0]["reason"]
    assert len(list((tmp_path / "gate/new/trials").iterdir())) == 1


def test_ctrl_c_ends_a_gate_with_its_trials_saved(gate_fakes, tmp_path):
    gate_fakes(lambda repeat: Behaviour(interrupts=repeat), Behaviour(), "--turn", 0, status=130)
    assert [trial["complete"] for trial in trials_of(tmp_path / "gate", "base")] == [True, False]


def test_two_running_targets_get_the_same_requests(http_workload, tmp_path):
    with mock_server() as base, mock_server() as new:
        sides = ["--base-target", base.url, "--target", new.url]
        summary_of("gate", http_workload, *sides, "--budget", "1s", "--out", tmp_path / "gate", status=4)
    assert len(base.requests) == len(new.requests) >= 12


def test_a_service_is_started_from_each_checkout(http_workload, tmp_path):
    folder = repository_with(tmp_path / "repository", "app.py", *(SERVICE.replace("DELAY", s) for s in ("0.2", "0")))
    serve = shlex.join([sys.executable, "app.py", str(tmp_path / "log")])
    flags = ["--base", "HEAD", "--serve", serve, "--budget", "1s", "--out", tmp_path / "gate"]
    summary_of("gate", http_workload, *flags, cwd=folder, status=4)
    [base], [new] = (trials_of(tmp_path / "gate", side) for side in ("base", "new"))
    assert base["latency_ms"]["p50"] >= 200
    assert Counter((tmp_path / "log").read_text().split()) == {
        "0.2": base["requests"]["ok"],
        "0": new["requests"]["ok"],
    }


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "name the two sides"),
        (["--base", "mian"], "'mian' is no commit"),
        (["--base", "HEAD"], "both sides would run the same code"),
        (["--base", "HEAD", "--noise", "5"], "like 5% or 0.05"),
        (["--base", "HEAD", "--counts", "--tails"], "nothing was timed"),
    ],
)
def test_a_gate_that_makes_no_sense_is_refused(flags, cause, tmp_path):
    done = fanbench("gate", "feed/gate", *flags, cwd=repository_with(tmp_path / "repository", "notes", "a", "b"))
    assert done.returncode == 2
    assert cause in done.stderr


def counts_of(workload, out, *flags, **options):
    flags = [*SMALL[:8], "--store", "memory", "--counts", *flags, "--out", out]
    trials = summary_of("run", workload, *flags, **options)["trials"]
    assert all(trial["work_by_operation"] for trial in trials)
    return [(trial["requests"], trial["work_by_operation"], trial["work_apart"]) for trial in trials]


@pytest.mark.parametrize(
    ("workload", "impl"),
    [("feed/churn", "grouped"), ("shortener/cold-cache", "counter"), ("pastebin/expiry", "inline")],
)
def test_each_system_counts_its_work(workload, impl, tmp_path):
    [(requests, _, _)] = counts_of(workload, tmp_path, "--impl", impl, "--set", "sweep={}")
    assert requests["ok"] == requests["scheduled"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("workload", ["feed/churn", "shortener/cold-cache", "pastebin/expiry"])
def test_counts_are_the_same_on_every_run(workload, tmp_path):
    def counts(seed):
        return counts_of(workload, tmp_path / seed, env={"PYTHONHASHSEED": seed}, process=True)

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(counts, ["1", "2"])
    assert first == second


def test_the_workflow_lets_only_a_pass_through(tmp_path):
    script = (REPOSITORY / ".github/workflows/performance.yml").read_text().split("run: |")[1].split("- uses")[0]
    script = script.replace("${{ matrix.arguments }}", "")
    statuses = [
        subprocess.run(["bash", "-e", "-c", f"fanbench() {{ return {status}; }}; {script}"]).returncode
        for status in range(5)
    ]
    assert statuses == [0, 1, 2, 3, 4]


def test_actionlint_accepts_the_workflow(supervisor):
    program = conda.fetch("actionlint>=1.7", supervisor) / "actionlint"
    done = subprocess.run([program, REPOSITORY / ".github/workflows/performance.yml"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_a_regression_in_running_targets_says_how_to_get_a_profile(gate_fakes):
    profile = gate_fakes(about(10), about(20), "--turn", 0, status=1)["profile"]
    assert (profile["operations"], profile["functions"]) == (["home"], [])
    assert "cannot profile them" in profile["note"]
