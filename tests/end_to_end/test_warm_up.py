"""The warm-up that comes before the trace: when there is one, what it sends, and what is saved of it."""

import signal
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from fanbench.analysis import steady_state
from fanbench.analysis.combining import differences
from fanbench.core.errors import InputError
from fanbench.core.summary import EXTERNAL
from fanbench.core.warm_up import WarmUp
from fanbench.core.workload import Contender
from fanbench.generator.target import Target
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.machine.ports import reserved_port
from fanbench.runner.drive.warm_up import WarmUpUntilSteady, _warm_up_reads
from fanbench.runner.protocols import RunningTarget, TrialSpec
from fanbench.systems.registry import SYSTEMS
from support.cli import eventually, running, summary_of
from support.mock_server import after, mock_server
from support.summaries import run_of, trial

WORKLOAD = """
system = "http"
load = { duration = "100ms", warmup = "100ms", max_warmup = "400ms", rate = 200, arrivals = "constant" }
variables.n = { uniform = [1, 1_000_000_000] }
requests = [{ path = "/read/${n}" }, { method = "POST", path = "/write" }]
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "mix.toml").write_text(WORKLOAD)
    return path


def spec_of(file, *assignments, store="ours"):
    workload = resolve_workload(str(file), SYSTEMS, Adjustments(assignments))
    return TrialSpec(
        workload=workload,
        prepared=SYSTEMS["http"].prepare(workload, file.parent),
        contender=Contender("a", "a", store, {}),
        label="a",
        repeat=0,
        metrics=(),
        folder=file.parent / "trial",
    )


def warm_up(spec, url, never_cold=None, always=False):
    step = WarmUpUntilSteady(set() if never_cold is None else never_cold, lambda *_: None)
    return step.run(spec, RunningTarget(Target.parse(url)), always)


@pytest.mark.parametrize(
    ("name", "assignments", "lengths"),
    [
        ("feed/steady", [], (2, 120)),
        ("feed/steady", ["load.warmup=2s"], (2, None)),
        ("feed/steady", ["load.max_warmup=5m"], (2, 300)),
        ("feed/steady", ["load.warmup=1s", "load.max_warmup=10s"], (1, 10)),
        ("shortener/cold-cache", [], (0, None)),
        (None, [], (0.1, 0.4)),
        (None, ["load.warmup=0"], (0, None)),
    ],
)
def test_a_warm_up_of_a_given_length_is_exact_and_any_other_goes_on_until_steady(name, assignments, lengths, file):
    load = resolve_workload(name or str(file), SYSTEMS, Adjustments(assignments)).load
    assert (load.warmup_s, load.max_warmup_s) == lengths


@pytest.mark.parametrize(("name", "cap"), [("feed/steady", "1s"), ("shortener/cold-cache", "1m")])
def test_a_cap_that_cannot_apply_is_refused(name, cap):
    with pytest.raises(InputError, match=r"load\.max_warmup needs a load\.warmup"):
        resolve_workload(name, SYSTEMS, Adjustments([f"load.max_warmup={cap}"]))


def test_a_run_from_before_there_was_a_cap_does_not_differ_by_it():
    run = run_of([trial()])
    loads = [{"warmup": 2}, {"warmup": 2, "max_warmup": 120}, {"warmup": 2, "max_warmup": None}]
    old, new, exact = (replace(run, manifest=replace(run.manifest, workload={"load": load})) for load in loads)
    assert differences([old, new]) == []
    assert differences([new, exact]) == ["load.max_warmup (120 against None)"]


@pytest.mark.slow
def test_only_the_reads_of_the_traces_warm_up_are_repeated_and_the_trace_stays_as_it_was(file, tmp_path):
    flags = ["--repeats", 1, "--set", "audit.lag=30s"]
    with mock_server() as mock:
        [longer] = summary_of("run", file, "--target", mock.url, *flags, "--out", tmp_path / "run")["trials"]
    exact = spec_of(file, "load.warmup=100ms").prepared.trace
    further = [request for request in mock.requests if request.header("x-uncounted")]
    traced = mock.requests[len(further) :]
    assert (longer["trace_sha256"], len(traced)) == (exact.sha256, exact.rows)
    assert longer["warm_up"]["seconds"] >= 0.4
    assert {request.method for request in further} == {"GET"}
    # The trace's warm-up has ten reads, and its measured part ten others.
    assert len({request.target for request in further}) <= 10
    assert {request.target for request in further} < {request.target for request in traced}


def test_a_users_service_gets_no_more_reads_a_second_than_the_workload_has(file):
    with mock_server() as mock:
        done = warm_up(spec_of(file, store=EXTERNAL), mock.url)
    assert 0 < len(mock.requests) <= 100 * done.seconds + 1
    assert {(each.method, *each.header("x-uncounted")) for each in mock.requests} == {("GET", "1")}
    assert len({each.target for each in mock.requests}) <= 10


def test_a_slow_server_is_left_with_no_queue(file):
    with mock_server(after(0.05)) as mock:
        done = warm_up(spec_of(file, "load.connections=2"), mock.url)
    assert mock.most_connections <= 2
    assert 0 < len(mock.requests) <= 2 * done.seconds / 0.05 + 2


def test_a_contender_that_was_never_cold_is_warmed_again_only_beside_one_that_is(file, monkeypatch):
    state = SimpleNamespace(is_steady=False, verdict=lambda: True, was_cold=lambda: False)
    state.add = lambda _: setattr(state, "is_steady", True)
    monkeypatch.setattr("fanbench.runner.drive.warm_up.SteadyState", lambda: state)
    spec, never_cold = spec_of(file, "load.max_warmup=1m"), set()
    with mock_server() as mock:
        assert warm_up(spec, mock.url, never_cold).steady
        sent, state.is_steady = len(mock.requests), False
        assert (warm_up(spec, mock.url, never_cold), len(mock.requests)) == (WarmUp(seconds=0.1, steady=True), sent)
        warm_up(spec, mock.url, never_cold, always=True)
    assert len(mock.requests) > sent


def test_a_service_that_is_down_is_left_to_the_trial(file):
    with reserved_port("127.0.0.1", 0) as port:
        done = warm_up(spec_of(file, "load.max_warmup=1m"), f"http://127.0.0.1:{port}")
    assert (done.steady, done.seconds < 30) == (None, True)


@pytest.mark.slow
def test_a_service_that_keeps_getting_faster_is_not_steady_at_the_cap(file, monkeypatch):
    async def ever_faster(request):
        return await after(0.2 * 0.5 ** (request.at - mock.requests[0].at))(request)

    monkeypatch.setattr(steady_state, "_ENOUGH_S", 1)
    with mock_server(ever_faster) as mock:
        assert warm_up(spec_of(file, "load.max_warmup=4s"), mock.url).steady is False


@pytest.mark.slow
def test_ctrl_c_ends_the_warm_up_without_waiting_for_replies(file, tmp_path):
    flags = ["--set", "load.max_warmup=10m", "--set", "load.timeout=10m", "--out", tmp_path / "run"]
    with mock_server(after(600)) as mock, running("run", file, "--target", mock.url, *flags) as run:
        eventually(lambda: mock.requests)
        run.send_signal(signal.SIGINT)
        _, errors = run.communicate(timeout=60)
    assert (run.returncode, "Traceback" in errors, "destroyed" in errors) == (130, False, False), errors


def test_a_read_that_stores_its_answer_is_not_repeated(tmp_path):
    assignments = ["load.per_second={read_feed=20, read_ranked=20}", "load.duration=1s"]
    workload = resolve_workload("social/ranking", SYSTEMS, Adjustments(assignments, users=100))
    paths = {
        read.split()[1].partition(b"?")[0]
        for read in _warm_up_reads(SYSTEMS["social"].prepare(workload, tmp_path), Target("127.0.0.1", 1))
    }
    assert paths == {b"/v1/feed"}
