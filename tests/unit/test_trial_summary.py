import numpy as np
import pytest
from msgspec.structs import replace

from fanbench.analysis.findings import findings
from fanbench.analysis.metrics import measure
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.tally import Tally
from fanbench.analysis.trials import FinalState, Observations, summarise_trial
from fanbench.archive.history import read_history, write_history
from fanbench.cli.running import exit_for
from fanbench.core.deployment import Stats
from fanbench.core.history import NoStatus, ProbeResult
from fanbench.core.machine_load import MachineLoad
from fanbench.core.summary import Counterexample, Drain, ProcessCost, Requests
from fanbench.core.system import CheckResult
from fanbench.core.trace import Probe
from fanbench.core.workload import Contender, Workload
from support.histories import chunk
from support.summaries import run_of

EVERY_10_MS = np.arange(100) * 10


def trial_of(*chunks, limits=None, probes=(), **seen):
    tally = Tally(["read", "write"], 10**9, probes=probes)
    for each in chunks:
        tally.add(each)
    workload = Workload(system="any", limits=limits or {})
    answers = seen.pop("answers", CheckResult())
    final = FinalState(**{key: seen.pop(key) for key in ("stats", "interference") if key in seen})
    return summarise_trial(
        tally, Observations(**seen), final, answers, workload, Contender("a", "a", "s", {}), 0, "hash", []
    )


def test_every_request_is_accounted_for_and_the_warm_up_is_not():
    statuses = [200, 200, 301, 404, NoStatus.connection_closed, NoStatus.timed_out, NoStatus.no_free_connection]
    trial = trial_of(chunk([-5, 0, 1, 2, 3, 4, 5], [1, 1, 1, 1, 1, 500, 450], statuses))
    assert trial.requests == Requests(scheduled=6, ok=2, failed=2, timed_out=1, dropped=1)
    assert (trial.latency_ms.max, trial.latency_ms.p90, trial.latency_ms.p50) == (500, 500, 1)
    assert trial.failures == {"status 404": 1, "connection closed": 1, "timed out": 1, "no free connection": 1}


def test_goodput_counts_replies_when_they_finish():
    trial = trial_of(chunk(EVERY_10_MS, 505))
    assert (trial.offered_per_s, trial.goodput_per_s) == (100, 50)
    assert trial.timeline.goodput_per_s == [0] * 10 + [100] * 10
    assert trial.timeline.p99_ms == [505] * 20


def test_failing_fast_does_not_meet_a_limit():
    history = chunk(EVERY_10_MS, 1, [500] * 2 + [200] * 98)
    limits = trial_of(history, limits={"read.p90": 0.1, "read.p99": 0.1, "write.p50": 0.1}).limits
    assert [(limit.met, limit.note) for limit in limits] == [
        (True, ""),
        (False, "2 of 100 read requests were not ok"),
        (False, "write has no samples"),
    ]


@pytest.mark.parametrize(
    ("lag_ms", "latency_ms", "verdict"), [(1.9, 2, "valid"), (3, 29, "invalid"), (3, 31, "valid"), (0, 9_000, "valid")]
)
def test_a_trial_is_invalid_only_when_lag_passes_both_bounds(lag_ms, latency_ms, verdict):
    assert trial_of(chunk(EVERY_10_MS, latency_ms, lag_ms=lag_ms)).verdict == verdict


def test_wrong_outranks_invalid():
    check_result = CheckResult([Counterexample("lost post", "detail")])
    assert trial_of(chunk(EVERY_10_MS, 50, lag_ms=49), answers=check_result).verdict == "wrong"


def test_a_post_never_seen_is_a_lower_bound_that_meets_no_limit():
    probe_results = [
        ProbeResult(1, "ordinary", True, 4 * 10**6, 5 * 10**6, 3),
        ProbeResult(2, "celebrity", False, 10**9, 10**9, 9),
    ]
    limits = {"freshness.max": 5, "freshness_ordinary.max": 5}
    trial = trial_of(chunk(EVERY_10_MS, 1), probe_results=probe_results, limits=limits)
    assert (trial.freshness_ms.max, trial.freshness["celebrity"].never_seen) == (1000, 1)
    assert trial.freshness["ordinary"].resolution_ms.max == 1
    assert [limit.met for limit in trial.limits] == [False, True]


def test_a_history_reads_back_as_it_was_written(tmp_path):
    chunks = [
        chunk([0, 1], 2, [200, NoStatus.no_free_connection], 1, replies={0: b"\xff"}, actor=[7, 8]),
        chunk([2], 2, 201, 0, replies={2: b""}, first_row=2, actor=[9]),
    ]
    write_history(tmp_path / "history.parquet", chunks, ["read", "write"])
    for written, read in zip(chunks, read_history(tmp_path / "history.parquet", ["read", "write"], {}), strict=True):
        np.testing.assert_equal(vars(read), vars(written))


def seen_after(kind, seconds, probes):
    return [ProbeResult(1, kind, True, int(seconds * 0.85e9), int(seconds * 1e9), 9)] * probes


def test_each_kind_of_author_is_held_to_a_freshness_limit():
    probe_results = (
        seen_after("ordinary", 0.01, 800) + seen_after("celebrity", 0.01, 8) + seen_after("celebrity", 60, 8)
    )
    (limit,) = trial_of(chunk(EVERY_10_MS, 1), probe_results=probe_results, limits={"freshness.p99": 5}).limits
    assert (limit.met, limit.kind, limit.measured_ms) == (False, "celebrity", 60_000)


def test_a_limit_has_the_figure_of_its_table():
    trials = [
        trial_of(chunk(EVERY_10_MS, 1), probe_results=seen_after("famous", seconds, 16), limits={"freshness.p99": 5})
        for seconds in (6, 8, 12)
    ]
    summary = run_of([replace(t, metrics={"freshness_famous.p99": measure(t, "freshness_famous.p99")}) for t in trials])
    said = {finding.topic: finding.text for finding in findings(summary.summary)}
    assert said["Limits"] == "a misses freshness.p99 ≤ 5 s (famous: 8.32 s)."
    assert said["Famous post visible, p99"] == "8.32 s."


@pytest.mark.parametrize(("dropped_row", "note"), [(7, "16 of 16 celebrity probes never saw their post"), (None, "")])
def test_a_probed_post_that_was_dropped_was_never_seen(dropped_row, note):
    statuses = [NoStatus.no_free_connection if row == dropped_row else 201 for row in range(100)]
    probes = [Probe(1, 0, "ordinary", b"", [b""] * 2), Probe(7, 0, "celebrity", b"", [b""] * 16)]
    probe_results = seen_after("ordinary", 0.01, 2) + seen_after("celebrity", 0.01, 0 if dropped_row else 16)
    history = chunk(EVERY_10_MS, 1, statuses, operations=1)
    (limit,) = trial_of(history, probes=probes, probe_results=probe_results, limits={"freshness.p99": 5}).limits
    assert (limit.met, limit.note) == (not note, note)


def test_posts_that_were_dropped_count_against_freshness_though_none_of_them_was_probed():
    history = chunk(EVERY_10_MS, 1, [201] * 15 + [NoStatus.no_free_connection] * 85, operations=1)
    probes = [Probe(row, 0, "ordinary", b"", [b""]) for row in range(6)]
    trial = trial_of(history, probes=probes, probe_results=seen_after("ordinary", 0.01, 6), limits={"freshness.p99": 5})
    assert (trial.limits[0].met, trial.limits[0].note) == (False, "85 of 100 write requests were not ok")


@pytest.mark.parametrize(
    ("seen", "verdict", "status", "unranked"),
    [
        ({"crashes": ["the worker process ended with status 1"]}, "wrong", 1, "crash"),
        ({"drain": Drain(False, 60, stuck=True)}, "wrong", 1, "stuck backlog"),
        ({"drain": Drain(False, 60)}, "invalid", 3, "answers unverified"),
        ({"harness_errors": ["the generator ran out of ports"]}, "invalid", 3, ""),
        ({"interference": ["Redis evicted"], "answers": CheckResult([Counterexample("lost", "")])}, "invalid", 3, ""),
    ],
)
def test_only_what_the_contender_did_not_do_is_left_out_of_its_rank(seen, verdict, status, unranked):
    trials = [trial_of(chunk(EVERY_10_MS, 1), **each) for each in ({}, {}, seen)]
    summary = run_of([replace(trial, metrics={"get.p99": 1}) for trial in trials]).summary
    assert (trials[-1].verdict, exit_for(summary, False)) == (verdict, status)
    assert ranks_of(summary, summary.metrics[0])[0].unranked_because == unranked


@pytest.mark.parametrize("status", [500, NoStatus.timed_out, NoStatus.connection_closed])
def test_a_users_service_with_under_half_of_its_requests_ok_fails_the_command(status):
    def exit_with(ok, store):
        trial = trial_of(chunk(EVERY_10_MS, 1, [200] * ok + [status] * (100 - ok)))
        return exit_for(run_of([replace(trial, store=store)]).summary, False)

    assert [exit_with(49, "external"), exit_with(50, "external"), exit_with(49, "redis")] == [1, 0, 0]


def test_the_result_says_when_the_pool_was_the_bound():
    trial = trial_of(chunk(EVERY_10_MS, 1), waited_for_pool=75, connections=100)
    said = {finding.topic: finding.text for finding in findings(run_of([trial]).summary)}
    assert "75% of requests waited for one of the generator's 100 connections" in said["Limited by --connections"]


def test_cost_is_divided_among_the_requests_that_were_sent():
    history = chunk(EVERY_10_MS, 1, [200] * 20 + [NoStatus.timed_out] * 30 + [NoStatus.no_free_connection] * 50)
    trial = trial_of(
        history,
        stats=Stats(0, {"trips": 200}, {"read": {"trips": 200}}),
        processes=[ProcessCost("api", 0.06, 0)],
        probe_results=[ProbeResult(1, "ordinary", True, 0, 1, polls=10)],
    )
    assert [measure(trial, key) for key in ("read.trips", "work.trips", "cpu")] == [4, 4, 1]


CROWDED = MachineLoad(cores=2, watched_s=6, others_cpu_s=2, others_peak_cores=1.9, delay_s=0.8, worst_delay_s=0.8)


def test_the_machines_load_decides_whether_a_trial_is_disturbed_and_latency_does_not():
    quick = trial_of(chunk(EVERY_10_MS, 1), machine=CROWDED)
    assert (quick.verdict, quick.disturbed, quick.machine) == ("invalid", True, CROWDED)
    assert quick.reasons[0].startswith("the machine was disturbed: other programs took up to 1.9 of 2 cores")
    stalled = trial_of(chunk(EVERY_10_MS, 1_400), machine=MachineLoad(cores=2, watched_s=6, servers_wait_s=9))
    assert (stalled.verdict, stalled.disturbed, stalled.latency_ms.max) == ("valid", False, 1_400)


@pytest.mark.parametrize(
    ("kinds", "seen", "verdict"),
    [
        (["lost page"], {}, "invalid"),
        (["lost page"], {"machine": None}, "wrong"),
        (["lost page", "wrong document"], {}, "wrong"),
        (["lost page"], {"crashes": ["it ended"]}, "wrong"),
        ([], {"drain": Drain(False, 30, stuck=True)}, "wrong"),
    ],
)
def test_a_disturbance_excuses_only_what_it_can_cause(kinds, seen, verdict):
    answers = CheckResult([Counterexample(kind, "") for kind in kinds], lost=1)
    trial = trial_of(chunk(EVERY_10_MS, 1), answers=answers, **{"machine": CROWDED, **seen})
    assert (trial.verdict, trial.disturbed, trial.lost is None) == (verdict, verdict == "invalid", verdict == "invalid")
