import numpy as np
import pytest

from fanbench.analysis.metrics import measure
from fanbench.analysis.tally import Tally
from fanbench.analysis.trials import Observations, summarise_trial
from fanbench.archive.history import read_history, write_history
from fanbench.model.deployment import Stats
from fanbench.model.history import Fault, Sighting
from fanbench.model.summary import Counterexample, ProcessCost, Requests
from fanbench.model.system import Judgement
from fanbench.model.workload import Contender, Workload
from support.histories import chunk

EVERY_10_MS = np.arange(100) * 10


def trial_of(*chunks, limits=None, **seen):
    tally = Tally(["read", "write"], 10**9)
    for each in chunks:
        tally.add(each)
    workload = Workload(system="any", limits=limits or {})
    return summarise_trial(tally, Observations(**seen), workload, Contender("a", "a", "s", {}), 0, "hash", [])


def test_every_request_is_accounted_for_and_the_warm_up_is_not():
    statuses = [200, 200, 301, 404, Fault.connection_closed, Fault.timed_out, Fault.no_free_connection]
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
    judgement = Judgement([Counterexample("lost post", "detail")])
    assert trial_of(chunk(EVERY_10_MS, 50, lag_ms=49), judgement=judgement).verdict == "wrong"


def test_a_post_never_seen_is_a_lower_bound_that_meets_no_limit():
    sightings = [
        Sighting(1, "ordinary", True, 4 * 10**6, 5 * 10**6, 3),
        Sighting(2, "celebrity", False, 10**9, 10**9, 9),
    ]
    limits = {"freshness.max": 5, "freshness_ordinary.max": 5}
    trial = trial_of(chunk(EVERY_10_MS, 1), sightings=sightings, limits=limits)
    assert (trial.freshness_ms.max, trial.freshness["celebrity"].never_seen) == (1000, 1)
    assert trial.freshness["ordinary"].resolution_ms.max == 1
    assert [limit.met for limit in trial.limits] == [False, True]


def test_a_history_reads_back_as_it_was_written(tmp_path):
    chunks = [
        chunk([0, 1], 2, [200, Fault.no_free_connection], 1, replies={0: b"\xff"}, actor=[7, 8]),
        chunk([2], 2, 201, 0, replies={2: b""}, first_row=2, actor=[9]),
    ]
    write_history(tmp_path / "history.parquet", chunks, ["read", "write"])
    for written, read in zip(chunks, read_history(tmp_path / "history.parquet", ["read", "write"], {}), strict=True):
        np.testing.assert_equal(vars(read), vars(written))


def test_a_probes_own_pause_does_not_make_a_limit_missed():
    sightings = [Sighting(1, "ordinary", True, 950 * 10**6, 1_100 * 10**6, 9, paused_ns=140 * 10**6)]
    trial = trial_of(chunk(EVERY_10_MS, 1), sightings=sightings, limits={"freshness.max": 1})
    assert (trial.freshness_ms.max, trial.limits[0].measured_ms, trial.limits[0].met) == (1_100, 960, True)


def test_cost_is_divided_among_the_requests_that_were_sent():
    history = chunk(EVERY_10_MS, 1, [200] * 20 + [Fault.timed_out] * 30 + [Fault.no_free_connection] * 50)
    trial = trial_of(
        history,
        stats=Stats(0, {"trips": 200}, {"read": {"trips": 200}}),
        processes=[ProcessCost("api", 0.06, 0)],
        sightings=[Sighting(1, "ordinary", True, 0, 1, polls=10)],
    )
    assert [measure(trial, key) for key in ("read.trips", "work.trips", "cpu")] == [4, 4, 1]
