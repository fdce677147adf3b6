import random

import pytest
from msgspec.structs import replace

from fanbench.analysis.capacity.findings import capacities_of
from fanbench.analysis.capacity.next_trials import next_trials, open_pairs
from fanbench.analysis.capacity.passing import causes_of_failing
from fanbench.analysis.capacity.rate_search import searches_of
from fanbench.archive.redaction import redacted_run
from fanbench.cli.capacity import _exit_for
from fanbench.core.capacity import Scope
from fanbench.core.summary import Counterexample, Drain, LimitResult, Requests, Stopping, Sweep, SweepPoint, Timeline
from fanbench.core.warm_up import WarmUp
from fanbench_dashboards.capacity_page import render_capacities
from support.summaries import HOSTILE, operation, run_of, trial

SCOPE = Scope(start_per_s=1000.0, least_per_s=60.0, most_per_s=256_000.0, precision=0.1, repeats=3)
LATE = {"verdict": "invalid", "reasons": ["the generator was late: lag p99 is 9 ms"]}
UNDRAINED = {"verdict": "invalid", "unverified": True, "drain": Drain(False, 60)}


def searched(services, scope=SCOPE, most_repeats=None):
    """Each service gives, for a rate, the changes to a passing trial. With `most_repeats`, repeats are added."""
    trials, points = [], {scope.start_per_s: {f"{name}@{scope.start_per_s}": name for name in services}}
    while True:
        sweep = Sweep("rate", [SweepPoint(str(rate), rate, series) for rate, series in sorted(points.items())])
        run = run_of(trials, sweep=sweep, stopping=most_repeats and Stopping(900))
        wanted = next_trials(run.summary, scope)
        if most_repeats and any(each.repeat == most_repeats for each in wanted):
            pairs = open_pairs(run.summary, searches_of(run.summary, scope))
            left = [name for pair in pairs for name in (pair.a, pair.b)]
            run, wanted = run_of(trials, sweep=sweep, stopping=Stopping(900, left)), []
        if not wanted:
            return replace(
                run, manifest=replace(run.manifest, workload={"limits": {"get.p99": 0.05, "freshness.p99": 2}})
            )
        assert len(trials) < 500
        for name, rate, repeat, _ in wanted:
            points.setdefault(rate, {})[f"{name}@{rate}"] = name
            trials.append(trial(f"{name}@{rate}", repeat=repeat, **{"drain": Drain(True, 0)} | services[name](rate)))


def found(*services, scope=SCOPE, most_repeats=None):
    return capacities_of(searched(dict(zip("abc", services, strict=False)), scope, most_repeats), scope)


def up_to(capacity, beyond=None):
    return lambda rate: {} if rate <= capacity else beyond or {"p99_ms": 400}


@pytest.mark.parametrize("capacity", [70, 999, 1000, 4321, 100_000])
def test_the_interval_holds_the_true_capacity_and_each_end_is_repeated(capacity):
    [only] = found(up_to(capacity)).contenders
    assert only.low_per_s == only.capacity_per_s <= capacity < only.high_per_s <= 1.1 * only.low_per_s
    assert (only.binds, only.settled, only.generator_limited) == ("get.p99", True, False)
    assert [step.trials for step in only.curve if step.rate_per_s in (only.low_per_s, only.high_per_s)] == [3, 3]
    assert sum(step.trials for step in only.curve) <= 20


def test_a_capacity_is_never_above_a_rate_that_missed_and_one_stall_does_not_hold_back_the_other_repeats():
    stalls = iter([False, True])
    [only] = found(lambda rate: {"p99_ms": 400} if next(stalls, rate > 9000) else {}).contenders
    assert only.capacity_per_s < 2000 < only.typical_per_s < 9000 < only.high_per_s
    assert "At 2,000/s" in only.text


def test_a_noisy_edge_widens_the_interval_and_mostly_holds_the_truth():
    chance = random.Random(1)
    results = [found(lambda rate: up_to(3000 * chance.lognormvariate(0, 0.15))(rate)).contenders[0] for _ in range(20)]
    assert all(each.settled for each in results)
    assert sum(each.low_per_s <= 3000 <= each.high_per_s for each in results) >= 16
    assert sorted(each.high_per_s / each.low_per_s for each in results)[10] > 1.1


def test_a_late_generator_gives_only_a_lower_bound_and_no_winner():
    result = found(up_to(2000, LATE), up_to(5000))
    late = result.contenders[0]
    assert (late.capacity_per_s, late.high_per_s, late.generator_limited, late.rank) == (2000, None, True, None)
    assert "the generator was the limit" in late.text
    assert (result.outcome, "Not every upper" in result.verdict) == ("undecided", True)


def outcomes(result):
    return {(pair.a, pair.b): pair.outcome for pair in result.pairs}


def test_brackets_of_ten_percent_leave_close_capacities_undecided_and_narrower_ones_show_them_equivalent():
    services = up_to(3000), up_to(3010), up_to(1000)
    fixed, added = found(*services), found(*services, most_repeats=10)
    assert outcomes(fixed) == {("a", "b"): "undecided", ("a", "c"): "a_better", ("b", "c"): "a_better"}
    assert (fixed.outcome, added.outcome) == ("undecided", "equivalent")
    assert added.verdict.startswith("a and b are equivalent")
    assert [each.rank for each in added.contenders] == [1, 1, 3]
    assert added.contenders[2].curve == fixed.contenders[2].curve
    assert "equivalent" in render_capacities(added, searched({"a": up_to(1), "b": up_to(1), "c": up_to(1)}))


@pytest.mark.parametrize("other", [3250, 3600, 9000])
def test_the_interval_of_a_ratio_holds_the_true_one_and_is_narrowed_until_it_decides(other):
    result = found(up_to(3000), up_to(other), most_repeats=10)
    [pair] = result.pairs
    assert 1.05 < pair.low <= other / 3000 <= pair.high
    assert result.verdict.startswith("b takes the most load")


def test_repeats_are_added_only_for_noisy_contenders_that_may_lead():
    chance = random.Random(2)

    def noisy(rate):
        return up_to(3000 * chance.lognormvariate(0, 0.15))(rate)

    result = found(noisy, noisy, up_to(100), most_repeats=5)
    assert (result.outcome, [each.repeats for each in result.contenders]) == ("undecided", [5, 5, 3])
    assert "A longer --budget" in result.verdict


def test_a_miss_during_an_unfinished_warm_up_is_no_upper_bound():
    cold = {"warm_up": WarmUp(seconds=60, steady=False)}
    result = found(lambda rate: cold | up_to(2000)(rate), up_to(5000), most_repeats=10)
    first = result.contenders[0]
    assert (first.capacity_per_s, first.high_per_s, first.binds, first.repeats) == (2000, None, "warm-up", 3)
    assert result.outcome == "undecided"


@pytest.mark.parametrize("changes", [LATE, UNDRAINED])
def test_a_disturbed_trial_is_neither_a_miss_nor_the_generators_fault(changes):
    first = iter([changes | {"disturbed": True}])
    [only] = found(lambda rate: next(first, None) or up_to(3000)(rate)).contenders
    assert only == found(up_to(3000)).contenders[0]


def test_a_rate_that_the_generator_reached_in_another_repeat_is_tried_again():
    at_2830 = iter([{}, LATE])
    [only] = found(lambda rate: next(at_2830, {}) if rate == 2830 else up_to(3000)(rate)).contenders
    assert (only.capacity_per_s, only.high_per_s, only.typical_per_s) == (2830, 3080, 2950)


def test_no_rate_and_every_rate_and_a_wrong_answer_are_all_answers():
    never, always, wrong = found(up_to(0), up_to(1e9), up_to(3000, {"verdict": "wrong"})).contenders
    assert (never.capacity_per_s, never.high_per_s, never.binds) == (None, 60, "get.p99")
    assert (always.capacity_per_s, always.high_per_s, always.binds) == (256_000, None, "")
    assert (wrong.capacity_per_s, wrong.binds, wrong.rank) == (None, "wrong answers", None)


@pytest.mark.parametrize(
    ("backlog", "drain", "causes"),
    [
        ([0, 100, 200, 300, 400, 500], Drain(True, 1), ["backlog"]),
        ([0, 0, 0, 0, 0, 90_000], Drain(True, 5), []),
        ([0, 9000, 8000, 7000, 6000, 5000], Drain(True, 5), []),
        ([1, 1, 2, 2, 3, 3], Drain(True, 0.01), []),
        ([0] * 6, Drain(False, 60), ["backlog"]),
    ],
)
def test_a_burst_is_not_a_growing_backlog(backlog, drain, causes):
    timeline = Timeline(backlog=[(0.1 + at / 3, waiting) for at, waiting in enumerate(backlog)])
    assert causes_of_failing(trial(timeline=timeline, drain=drain)) == causes


def test_a_self_paced_backlog_may_grow_and_so_may_that_of_a_crawl_of_the_first_release():
    growing = trial(timeline=Timeline(backlog=[(0.1 + at / 3, 100 * at) for at in range(6)]), drain=Drain(True, 1))
    [saved] = redacted_run(run_of([replace(growing, scores={"pages_per_s": 90})])).summary.trials
    assert list(map(causes_of_failing, [growing, replace(growing, self_paced=True), saved])) == [["backlog"], [], []]


def test_generous_limits_do_not_pass_a_service_that_falls_behind_or_fails():
    calm = {"drain": None}
    assert causes_of_failing(trial(goodput_per_s=450, **calm)) == ["throughput"]
    assert causes_of_failing(trial(goodput_per_s=490, requests=Requests(1000, 980, 20), **calm)) == ["errors"]


def test_names_stay_text_on_the_page():
    run = searched({HOSTILE: up_to(3000)})
    page = render_capacities(capacities_of(run, SCOPE), run)
    assert "window.hacked" in page
    assert "<script>window.hacked" not in page
    assert "<img src=x" not in page


def test_a_lower_bound_can_win_but_is_never_equivalent():
    assert found(up_to(2000, LATE), up_to(2010), most_repeats=10).outcome == "undecided"
    verdict = found(up_to(4000, LATE), up_to(1000)).verdict
    assert verdict == "a takes the most load: at least 3.67 times the load of b."


def test_a_rare_operation_that_often_fails_does_not_pass():
    rare = replace(operation(10, 10), requests=Requests(10, 5, 5))
    assert causes_of_failing(trial(drain=None, operations={"put": rare})) == ["errors"]


def test_a_rate_whose_trials_had_no_samples_for_a_limit_is_no_capacity():
    unmeasured = {"limits": [LimitResult("freshness.p99", 2000, None, False, "freshness has no samples")]}
    [only] = found(lambda rate: unmeasured if rate < 500 else {"p99_ms": 400}).contenders
    assert (only.capacity_per_s, only.binds) == (None, "no samples")
    assert "no samples for freshness.p99" in only.text


@pytest.mark.parametrize("changes", [UNDRAINED, UNDRAINED | LATE])
def test_a_backlog_that_does_not_drain_fails_its_rate_like_any_limit(changes):
    [only] = found(up_to(3000, changes)).contenders
    assert only.low_per_s <= 3000 < only.high_per_s
    assert (only.binds, only.generator_limited) == ("backlog", False)
    assert [(step.trials, step.invalid) for step in only.curve if step.rate_per_s == only.high_per_s] == [(3, 0)]


def test_a_trial_that_did_not_drain_is_not_hidden_by_repeats_that_passed():
    at_2000 = iter([{}, UNDRAINED])
    [only] = found(lambda rate: next(at_2000, {}) if rate == 2000 else up_to(2000)(rate)).contenders
    assert only.capacity_per_s < 2000


def broken(*kinds):
    return {"verdict": "wrong", "counterexamples": [Counterexample(kind, "at 1 s") for kind in kinds]}


@pytest.mark.parametrize(("kind", "words"), [("crash", "it crashed"), ("stuck backlog", "its backlog stopped moving")])
def test_a_breakdown_fails_its_rate_under_its_own_name(kind, words):
    [only] = found(up_to(3000, broken(kind))).contenders
    assert only.capacity_per_s <= 3000 < only.high_per_s
    assert (only.binds, words in only.text) == (kind, True)


def test_one_crash_bounds_the_capacity_though_every_other_trial_at_that_rate_passed():
    at_2000 = iter([{}, {}, broken("crash")])
    [only] = found(lambda rate: next(at_2000, {}) if rate == 2000 else up_to(2000)(rate)).contenders
    assert (only.high_per_s, only.binds) == (2000, "crash")


def test_a_crash_does_not_excuse_a_wrong_answer():
    [only] = found(up_to(3000, broken("crash", "lost post"))).contenders
    assert (only.capacity_per_s, only.binds) == (None, "wrong answers")


def test_capacities_that_differ_by_a_hair_have_no_winner():
    assert found(up_to(1000), up_to(999), most_repeats=10).outcome == "equivalent"


FAILS_A_CHECK = {"failures": {"get: the owner differs": 9}, "failure_examples": {"get: the owner differs": "200"}}


@pytest.mark.parametrize("repeats", [1, 3])
def test_failing_a_check_at_every_rate_loses_and_is_a_wrong_answer(repeats):
    result = found(up_to(0, FAILS_A_CHECK), up_to(1e9), scope=replace(SCOPE, repeats=repeats))
    assert result.verdict == "b takes the most load: a fails a check at every rate that was tried."
    assert (result.outcome, [each.rank for each in result.contenders], _exit_for(result)) == ("winner", [None, 1], 1)


def test_a_check_that_fails_only_under_load_limits_the_capacity_and_cannot_win():
    alone = found(up_to(2000, FAILS_A_CHECK))
    assert (alone.contenders[0].capacity_per_s, _exit_for(alone)) == (2000, 0)
    assert found(up_to(2000, FAILS_A_CHECK), up_to(0, FAILS_A_CHECK)).outcome == "undecided"
