"""Overload is an answer: what counts as it, what is shown of it, and the search for the sustained rates."""

import csv
import json

import pytest
from msgspec.structs import replace

from fanbench.analysis.capacity.passing import is_miss
from fanbench.analysis.capacity.seeded_search import seeded_searches
from fanbench.analysis.cut_offs import without_cut_offs
from fanbench.analysis.findings import findings
from fanbench.analysis.overload import is_overloaded
from fanbench.analysis.questions import headline_pairs
from fanbench.analysis.regression.verdict import compare
from fanbench.analysis.sustained import sustained_of
from fanbench.core.comparison import Criteria
from fanbench.core.history import NoStatus
from fanbench.core.summary import Drain, InjectedFault, Percentiles, ProcessCost, Requests, Search, Timeline
from fanbench.exports.markdown import as_markdown
from fanbench.exports.spreadsheet import as_csv
from fanbench.runner.sustained import _next_searches
from fanbench_dashboards.page import render_page
from support.cli import fanbench, summary_of
from support.fakes import Behaviour
from support.summaries import operation, repeats, run_of, trial

TIMEOUT_MS = 7770
CUT = Percentiles(*[TIMEOUT_MS] * 5)
DROPPING = {
    "requests": Requests(1000, 250, dropped=750),
    "failures": {"no free connection": 750},
    "goodput_per_s": 125,
    "latency_ms": CUT,
    "tail_ms": [(50, TIMEOUT_MS)],
    "operations": {"get": replace(operation(TIMEOUT_MS, 1000), requests=Requests(1000, 250, dropped=750))},
    "timeline": Timeline(p50_ms=[TIMEOUT_MS] * 2, p99_ms=[TIMEOUT_MS] * 2),
    "metrics": {"get.p99": TIMEOUT_MS, "freshness_famous.p99": TIMEOUT_MS, "cpu": 2},
    "limits": [],
}


def with_backlog(size_at, **changes):
    samples = [(at / 10, max(0, round(size_at(at / 10)))) for at in range(300)]
    return {"duration_s": 30, "timeline": Timeline(backlog=samples), "drain": Drain(True, 9)} | changes


def bursts(at_s):
    return sum(1e6 - 20_000 * (at_s - began_s) for began_s in (5, 15, 25) if at_s >= began_s)


STALL = {"requests": Requests(1000, 900, timed_out=100), "latency_ms": CUT}
UNDRAINED = with_backlog(lambda at_s: 1000 * at_s, verdict="invalid", unverified=True, drain=Drain(False, 60))
BEHIND_A_RELAY = UNDRAINED | {"reasons": ["the relay that delays redis could not keep up"]}
CASES = {
    "drops": (DROPPING, True),
    "a queue that no timeout has cut yet": ({"timeline": Timeline(p50_ms=[40.0 * at for at in range(40)])}, True),
    "a growing backlog": (with_backlog(lambda at_s: 1000 * at_s), True),
    "one too long to drain": (UNDRAINED, True),
    "one behind a saturated relay": (BEHIND_A_RELAY, False),
    "bursts being worked off": (with_backlog(bursts), False),
    "posts that wait behind a burst": (with_backlog(lambda at_s: 1e6 * (at_s > 2) + 4000 * at_s), False),
    "work that it makes itself": (with_backlog(lambda at_s: 1000 * at_s, self_paced=True), False),
    "a slow server": ({"timeline": Timeline(p50_ms=[900.0, 910.0] * 20)}, False),
    "a stall": (STALL | {"timeline": Timeline(p99_ms=[2, TIMEOUT_MS, *[2] * 8])}, False),
    "quick errors": ({"requests": Requests(1000, 100, 700, 0, 200), "failures": {"reference not bound": 200}}, False),
    "a fault": (DROPPING | {"faults": [InjectedFault(label="kill", at_s=1, until_s=2, hit=1)]}, False),
    "a late generator": (DROPPING | {"verdict": "invalid", "reasons": ["the generator was late"]}, False),
}


@pytest.mark.parametrize("case", CASES)
def test_what_is_overload(case):
    changes, expected = CASES[case]
    found = trial(**changes)
    assert is_overloaded(found) == expected
    assert is_overloaded(without_cut_offs(run_of([found]).summary).trials[0]) == expected


def test_an_overloaded_contender_is_named_first_and_behind_and_its_timeout_is_shown_nowhere():
    run = run_of([*repeats("push", 9, 10, 11), trial("pull", **DROPPING)])
    page = render_page([run])
    assert page.index("pull served 125 of the 500 requests a second offered") < page.index("trials valid")
    texts = " ".join(finding.text for finding in findings(run.summary))
    assert "Behind, and overloaded: pull" in texts
    article = page[page.index("<article") : page.index("</article>")]
    assert not [shown for shown in (article, texts, as_csv(run).decode()) if "7770" in shown or "7.77 s" in shown]
    assert list(csv.DictReader(as_csv(run).decode().splitlines()))[-1]["reasons"] == "overloaded"
    (pair,) = (pair for pair in headline_pairs(run.summary) if pair.metric == "get.p99")
    assert (pair.a, pair.outcome, pair.ratio) == ("push", "a_better", None)
    push, pull = sustained_of(run.summary)
    assert (push.found_by, push.per_s, push.rank, push.extrapolated) == ("kept_up", 500, 1, False)
    # 0.8 s of CPU went on 250 requests and 60 polls.
    assert (pull.found_by, pull.per_s, pull.rank, pull.cores_needed) == ("served", 125, None, 1.29)
    assert "fanbench capacity" in page


def test_a_saturated_relay_sets_no_capacity():
    assert (is_miss(trial(**UNDRAINED)), is_miss(trial(**BEHIND_A_RELAY))) == (True, False)


def test_one_route_that_hangs_hides_only_its_own_timeouts():
    hung = replace(operation(TIMEOUT_MS, 30), requests=Requests(30, 0, timed_out=30))
    found = trial(
        requests=Requests(1000, 970, timed_out=30),
        latency_ms=replace(CUT, p50=2, p90=3),
        operations={"get": operation(10, 970), "put": hung},
        timeline=Timeline(p50_ms=[2] * 10, p99_ms=[TIMEOUT_MS] * 10),
    )
    for _ in range(2):
        (found,) = without_cut_offs(run_of([found]).summary).trials
        assert (found.latency_ms, found.metrics["get.p99"]) == (Percentiles(2, 3), 10)
        assert found.operations["put"].latency_ms == Percentiles()


@pytest.mark.parametrize("requests", [Requests(1000, 400, 600), Requests(1000, dropped=1000)])
def test_failing_fast_is_not_keeping_up(requests):
    failures = {"reference not bound": requests.dropped}
    failing = trial(requests=requests, failures=failures, goodput_per_s=requests.ok / 2, limits=[], probe_polls=0)
    run = run_of([replace(failing, generator=ProcessCost("generator", 1, 1)), trial("pull", **DROPPING)])
    push, _ = sustained_of(run.summary)
    assert (push.found_by, push.per_s, push.binds, push.rank) == ("served", requests.ok / 2, "errors", None)


def test_two_timeouts_are_not_compared_as_latencies():
    dropping = DROPPING | {"requests": Requests(1000, 600, dropped=400)}
    run = run_of(repeats("push", 1, 1, 1, **dropping))
    comparison = compare(run, run, Criteria())
    markdown = as_markdown(comparison)
    assert (comparison.verdict, "7.77" in markdown) == ("inconclusive", False)
    assert "**Why:** Overloaded: in the base, push served 125 of the 500" in markdown


@pytest.fixture
def command(fake_trials, tmp_path):
    """Each contender answers nothing above its capacity, but for the reads that make its goodput in the full trial."""

    def command(capacities, *flags, key="find_sustained = true", special=lambda spec: None):
        def behaviour(spec):
            load, capacity = spec.workload.load, capacities[spec.contender.impl]
            cpu = {"processes": [ProcessCost("api", min(load.rate, capacity) * load.duration_s * 0.004, 1)]}
            if load.rate <= capacity:
                return special(spec) or Behaviour(observed=cpu)
            statuses = {"read_feed": NoStatus.no_free_connection}
            return special(spec) or Behaviour(status=statuses, latency_ms=10, observed=cpu)

        fake_trials.script = behaviour
        (path := tmp_path / "feed.toml").write_text(
            f'system = "feed"\n{key}\ndataset = {{ users = 100, mean_followers = 5, celebrities = [] }}\n'
            'limits = { "read_feed.p99" = "100ms" }\n[load]\nduration = "1s"\nwarmup = 0\narrivals = "constant"\n'
            "per_second = { read_feed = 700, publish = 300 }\n"
        )
        return ["run", path, "--impl", ",".join(capacities), "--out", tmp_path / "run", *flags]

    return command


@pytest.mark.usefixtures("redis_service")
class TestRuns:
    def test_the_search_ranks_by_the_sustained_rate(self, command, tmp_path):
        done = fanbench(*command({"pull": 190, "push": 2000, "hybrid": 300}))
        summary = json.loads((tmp_path / "run/summary.json").read_text())
        assert (done.returncode, done.stdout.split(":")[0]) == (0, "Overloaded")
        assert "Ranking: 1. push (at least 1,000/s); 2. hybrid" in done.stdout
        assert [each["contender"] for each in summary["trials"]] == ["pull", "push", "hybrid", "push", "push"]
        push, hybrid, pull = summary["sustained"]
        assert (push["per_s"], push["high_per_s"], push["extrapolated"]) == (1000, None, False)
        for each, capacity in ((hybrid, 300), (pull, 190)):
            assert each["per_s"] <= capacity < each["high_per_s"] < 1.12 * each["per_s"]
            assert (each["cores_needed"], each["extrapolated"]) == (pytest.approx(4, 0.1), True)
        assert [each["against_next"]["outcome"] for each in (push, hybrid)] == ["a_better"] * 2
        # Four trials find the range, and each of two repeats takes two.
        assert len(summary["searches"]["hybrid"]["trials"]) == 8
        assert fanbench("report", tmp_path / "run").stdout.splitlines()[:-1] == done.stdout.splitlines()[:-1]

    def test_a_contender_that_first_falls_behind_in_a_fourth_repeat_is_searched(self):
        summary = run_of(
            [*repeats("push", 9, 9, 9), trial(repeat=3, **DROPPING)], searches={"push": Search(500)}
        ).summary
        assert _next_searches(seeded_searches(summary), 3)["push"].next_rate() < 500

    def test_without_the_key_there_is_one_trial_and_an_upper_bound(self, command):
        summary = summary_of(*command({"pull": 190}, key=""))
        (pull,) = summary["sustained"]
        assert (len(summary["trials"]), summary["searches"], pull["found_by"]) == (1, {}, "served")
        assert pull["per_s"] == summary["trials"][0]["goodput_per_s"]

    def test_a_run_that_keeps_up_has_no_sustained_rates(self, command):
        assert "sustained" not in summary_of(*command({"push": 2000}, "--repeats", 1))

    def test_a_search_resumes_and_one_repeat_decides_nothing(self, command, fake_trials):
        def ctrl_c(spec):
            return Behaviour(interrupts=1) if len(fake_trials.specs) == 4 else None

        words = command({"push": 300, "pull": 190}, "--repeats", 1, special=ctrl_c)
        assert fanbench(*words).returncode == 130
        summary = summary_of(*words)
        kept = sum(len(search["trials"]) for search in summary["searches"].values())
        assert (summary["complete"], len(summary["trials"]), len(fake_trials.specs)) == (True, 2, 2 + kept + 1)
        assert [each["rank"] for each in summary["sustained"]] == [1, 2]
        assert summary["sustained"][0]["against_next"]["outcome"] == "undecided"

    def test_the_search_ends_with_the_budget(self, command):
        summary = summary_of(*command({"push": 300}, "--budget", "1s"))
        assert (summary["complete"], summary["sustained"][0]["found_by"]) == (True, "served")
        assert summary["notes"][-1]["text"].startswith("The budget ended during the search")

    def test_an_unfinished_search_ranks_nobody(self, command, fake_trials, tmp_path):
        def ctrl_c(spec):
            return Behaviour(interrupts=1) if len(fake_trials.specs) == 5 else None

        assert fanbench(*command({"push": 250, "pull": 400}, "--repeats", 1, special=ctrl_c)).returncode == 130
        sustained = json.loads((tmp_path / "run/summary.json").read_text())["sustained"]
        assert "search" in [each["found_by"] for each in sustained]
        assert not any(each.get("rank") or "found no rate" in each["text"] for each in sustained)

    def test_a_wrong_answer_in_the_search_counts(self, command):
        def wrong(spec):
            return Behaviour(wrong_answer="out of order") if spec.workload.load.rate < 900 else None

        done = fanbench(*command({"push": 300}, special=wrong))
        assert (done.returncode, "push gave a wrong answer in the search" in done.stdout) == (1, True)
