"""Each repeat has its own traffic on the same dataset, and the first repeat identifies the workload."""

import numpy as np
import pytest

from fanbench.analysis.combining import combine
from fanbench.analysis.regression.verdict import compare
from fanbench.analysis.unsampled import without_unsampled_limits
from fanbench.core.comparison import Criteria
from fanbench.core.summary import NO_SAMPLES, LimitResult
from fanbench.generator.trace_file import read_schedules
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.registry import SYSTEMS
from support.summaries import bare_trial, run_of

TEMPLATES = """
system = "http"
load = { per_second = { item = 50 } }
variables.n = { uniform = [1, 1_000_000] }
requests = [{ name = "item", path = "/items/${n}" }]
"""


def prepared_of(name, folder, repeat):
    users = None if name.startswith(("crawler", "http")) else 300
    if name == "http":
        (name := folder / "items.toml").write_text(TEMPLATES)
    # The saved runs of the demo had these celebrities.
    saved = ["dataset.passive_users=0", "dataset.celebrities=[12000, 8000]"] * (name == "feed/demo")
    adjustments = Adjustments(["load.duration=1s", "load.warmup=0", "load.arrivals=constant", *saved], users=users)
    workload = resolve_workload(str(name), SYSTEMS, adjustments)
    return SYSTEMS[workload.system].prepare(workload, folder, repeat)


@pytest.mark.parametrize(
    ("name", "saved_hash"),
    [
        ("feed/demo", "337c0e5599a025ae"),
        ("social/twitter", "5ca54bdc126e7949"),
        ("shortener/steady", "699ad7567fb935b9"),
        ("pastebin/steady", "e78bf15ec964d95e"),
        ("crawler/search", "fbd35621229067f9"),
        ("http", "f7a7d3f0d99423e8"),
    ],
)
def test_repeats_differ_in_their_requests_and_the_first_is_that_of_saved_runs(tmp_path, name, saved_hash):
    hashes, requests = [], []
    for repeat in (1, 0, 2**70, 1):
        trace = prepared_of(name, tmp_path, repeat).trace
        hashes.append(trace.sha256)
        [part, *_] = read_schedules(tmp_path / "trace.arrows")
        requests.append((*part.requests, *(column.tobytes() for column in part.arguments.values())))
    assert hashes[1].startswith(saved_hash)
    assert hashes[0] == hashes[3]
    assert len(set(hashes)) == len(set(requests)) == 3


def test_repeats_of_the_feed_differ_in_no_follows_but_those_of_the_probe_readers(tmp_path):
    first, second = (Seed.load(prepared_of("feed/demo", tmp_path, repeat).dataset_file) for repeat in (0, 1))
    assert not np.array_equal(first.followees, second.followees)
    for part in ("followers", "followees", "post_ids"):
        assert np.array_equal(getattr(first.shared(), part), getattr(second.shared(), part))


def sent(traces, **first):
    return run_of(
        [bare_trial(repeat=at, trace_sha256=each, **(first if at == 0 else {})) for at, each in enumerate(traces)]
    )


@pytest.mark.parametrize(
    ("base", "new", "is_one_workload"),
    [
        (sent("abc"), sent("abc"), True),
        (sent("abc"), sent("abcde"), True),
        (sent("aaa"), sent("abc"), True),
        (sent("a"), sent("abc"), True),
        (sent("abcd", verdict="invalid", reasons=["lag"]), sent("abcd"), True),
        (sent("abc"), sent("xyz"), False),
        (sent("aaa"), sent("xyz"), False),
    ],
)
def test_runs_are_of_one_workload_if_their_repeats_had_the_same_traces(base, new, is_one_workload):
    refused = [check for check in compare(base, new, Criteria()).checks if check.metric == "workload"]
    assert bool(refused) != is_one_workload
    [joined] = combine({"base": base, "new": new})
    assert joined.summary.unranked_because == ("" if is_one_workload else "different traces")


def test_runs_that_differ_in_a_later_repeat_are_not_compared():
    assert compare(sent("abc"), sent("abz"), Criteria()).verdict == "invalid"


def test_a_limit_is_judged_on_the_repeats_that_have_samples_for_it():
    met = LimitResult("freshness_celebrity.p99", 100, 5.0, True, "")
    blank = LimitResult(met.name, 100, None, False, f"freshness_celebrity {NO_SAMPLES}")
    limits = [("push", blank), ("push", met), ("push", blank), ("pull", blank)]
    trials = without_unsampled_limits([bare_trial(name, limits=[limit]) for name, limit in limits])
    assert [trial.limits for trial in trials] == [[], [met], [], [blank]]
