import numpy as np
import pytest
from msgspec.structs import replace

from fanbench.analysis.combining import combine
from fanbench.analysis.comparison import estimate
from fanbench.analysis.findings import findings
from fanbench.analysis.notes import notes_of
from fanbench.analysis.pairs import is_open
from fanbench.analysis.questions import headline_pairs
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.ratios import share_of_risk, student_quantile
from fanbench.analysis.regression.verdict import compare
from fanbench.core.comparison import Criteria
from fanbench.core.manifest import Machine, Manifest
from fanbench.core.summary import (
    Counterexample,
    Metric,
    OperationSummary,
    Percentiles,
    Profile,
    Requests,
    Run,
    Stopping,
    Summary,
    Trial,
)
from fanbench.core.warm_up import WarmUp
from fanbench.runner.attempts import alternating

P99 = Metric("latency.p99", "latency p99", "ms", kind="latency", headline=True)


def trials(name, values, **changes):
    fields = {
        "trace_sha256": "same",
        "requests": Requests(1000, 1000),
        **dict.fromkeys(("duration_s", "offered_per_s", "sent_per_s", "goodput_per_s"), 1.0),
        **dict.fromkeys(("latency_ms", "service_ms", "lag_ms"), Percentiles()),
    }
    return [
        Trial(contender=name, impl=name, store="s", repeat=at, metrics={P99.key: value}, **fields | changes)
        for at, value in enumerate(values)
    ]


def summary_of(*groups):
    return Summary(name="w", complete=True, metrics=[P99], trials=[trial for group in groups for trial in group])


def ranks(*groups):
    return {each.contender: each.rank or each.unranked_because for each in ranks_of(summary_of(*groups), P99)}


def test_the_interval_of_a_share_ends_at_the_whole():
    recall = replace(P99, unit="%", better="higher")
    [ranked] = ranks_of(summary_of(trials("a", [99, 100, 100])), recall)
    assert ranked.estimate.low < 99
    assert ranked.estimate.high == 100


def test_the_interval_is_students_on_the_logarithms():
    found = estimate([5, 10, 20])
    assert (found.value, found.low, found.high) == pytest.approx((10, 1.7873, 55.950), rel=1e-4)


def pair_of(a, b, metric=P99, **changes):
    [pair] = headline_pairs(replace(summary_of(a, b), metrics=[metric], **changes))
    return pair


def said(*groups):
    return findings(summary_of(*groups))[0].text


def test_pairing_cancels_what_both_contenders_met_in_a_repeat():
    pair = pair_of(trials("a", [10, 20, 40]), trials("b", [12, 24.4, 47.6]))
    assert (pair.outcome, pair.repeats) == ("a_better", 3)
    assert (pair.ratio, pair.low, pair.high) == pytest.approx((0.83106, 0.80525, 0.85770), rel=1e-3)


def test_equivalent_and_undecided_are_told_apart():
    best, behind = trials("a", [100, 110, 120]), trials("d", [500, 510, 520])
    assert said(best, trials("b", [101, 112, 121]), trials("c", [130, 120, 110]), behind) == (
        "a and b are equivalent, within 5% (110 to 111 ms). Undecided against a: c 120 ms (0.707 to 1.68 times). "
        "Behind: d 510 ms (4.6 times the best)."
    )


def test_a_negligible_difference_is_equivalent_even_without_noise():
    assert ranks(trials("a", [100] * 3), trials("b", [104] * 3), trials("c", [120] * 3)) == {"a": 1, "b": 1, "c": 3}


def test_a_contender_that_scatters_is_not_called_level_with_the_best():
    text = said(trials("a", [0.7, 0.7, 0.71]), trials("b", [0.5, 5, 50]))
    assert text == "a has 0.703 ms. Undecided against a: b 5 ms (the repeats scatter too widely)."


def test_a_repeat_that_is_invalid_for_one_is_left_out_for_both():
    spoilt = [replace(each, verdict="invalid") if each.repeat == 1 else each for each in trials("b", [20, 1, 80, 60])]
    pair = pair_of(trials("a", [10, 999, 40, 30]), spoilt)
    assert (pair.ratio, pair.repeats, pair.outcome) == (0.5, 3, "a_better")


@pytest.mark.parametrize(
    ("a", "b", "outcome", "ratio"),
    [
        ([0, 0, 0], [50, 900, 48], "a_better", 0),
        ([50, 900, 48], [0, 0, 0], "b_better", None),
        ([0, 0, 0], [0, 0, 0], "equivalent", 1),
        ([0, 0, 0], [0, 0, 7], "undecided", 0),
        ([0, 1, 2, 1], [100, 99, 101, 100], "a_better", 0.01),
    ],
)
def test_counts_of_zero(a, b, outcome, ratio):
    pair = pair_of(trials("a", a), trials("b", b))
    assert (pair.outcome, pair.ratio) == (outcome, ratio)


@pytest.mark.parametrize(
    ("a", "b", "outcome", "of_misses"),
    [
        ([99.9, 99.91, 99.89], [99, 99.1, 98.9], "a_better", True),
        ([98, 98.1, 97.9], [100, 100, 100], "b_better", True),
        ([2, 2.1, 1.9], [1, 1.05, 0.95], "a_better", False),
    ],
)
def test_scores_near_100_percent_are_compared_on_what_they_miss(a, b, outcome, of_misses):
    pair = pair_of(trials("a", a), trials("b", b), replace(P99, unit="%", better="higher", kind="quality"))
    assert (pair.outcome, pair.of_misses) == (outcome, of_misses)


def test_what_polling_cannot_tell_apart_is_undecided_and_no_reason_for_more_repeats():
    polled = trials("b", [10, 10, 10], metric_floors={P99.key: 1.0})
    pair = pair_of(trials("a", [2, 2, 2]), polled)
    assert (pair.outcome, pair.low, pair.high, is_open(pair)) == ("undecided", 0.2, 2, False)
    assert pair_of(trials("a", [50, 50, 50], metric_floors={P99.key: 40}), polled).outcome == "b_better"


def test_a_metric_that_few_traces_exercise_is_no_reason_for_more_repeats():
    pair = pair_of(trials("a", [None, 10, None]), trials("b", [None, 900, None]))
    assert (pair.outcome, pair.repeats, is_open(pair)) == ("undecided", 1, False)


def test_an_interval_that_was_watched_is_wider_and_the_last_one_less_so():
    sides = trials("a", [10, 11, 12, 10, 11]), trials("b", [13, 13, 13, 13, 13])
    stoppings = None, Stopping(60, ["a", "b"]), Stopping(60, ["a"])
    fixed, last, early = (pair_of(*sides, stopping=each).high for each in stoppings)
    assert fixed < last < early


def test_checking_after_every_pair_misses_the_truth_no_more_often_than_allowed():
    changes, misses = np.random.default_rng(1).normal(size=(4_000, 30)), np.zeros(4_000, bool)
    for pairs in range(2, 31):
        seen, risk = changes[:, :pairs], 0.05 * share_of_risk(pairs, is_last=pairs == 30)
        if risk:
            error = seen.std(axis=1, ddof=1) / pairs**0.5
            misses |= abs(seen.mean(axis=1)) > student_quantile(pairs - 1, risk) * error
    assert 0.03 < misses.mean() <= 0.05


def test_a_contender_that_was_still_warming_up_is_not_ranked():
    cold = trials("cold", [90, 91, 92], warm_up=WarmUp(seconds=120, steady=False))
    warm = trials("warm", [9, 9, 9], warm_up=WarmUp(seconds=41.2, steady=True))
    assert ranks(cold, warm) == {"cold": "still warming up", "warm": 1}
    text = findings(summary_of(cold, warm))[-1].text
    assert text.startswith("Warming up until steady took up to 41 s for warm. cold could not be shown to be steady")


def test_who_gets_no_rank():
    wrong = trials("wrong", [1, 1]) + trials("wrong", [1], verdict="wrong", counterexamples=[Counterexample("k", "d")])
    groups = (
        trials("sound", [10, 11, 12]) + trials("sound", [900], verdict="invalid"),
        wrong,
        trials("late", [1, 1, 1], verdict="invalid"),
        trials("failing", [1, 1, 1], requests=Requests(1000, 989, 11), failures={"status 500": 11}),
        trials("once", [20]),
    )
    assert ranks(*groups) == {
        "sound": 1,
        "wrong": "wrong answers",
        "late": "no valid trial",
        "failing": "over 1% of requests not ok",
        "once": "one repeat",
    }
    assert ranks_of(summary_of(*groups), P99)[0].estimate.repeats == 3
    assert [finding.topic for finding in findings(summary_of(*groups))][:2] == ["Wrong answers", "Requests not ok"]


def test_settings_that_make_two_strategies_the_same_are_a_warning():
    summary = replace(summary_of(trials("b", [1, 2])), contenders={"b": Profile(behaves_as="a", because="why")})
    assert [note.text for note in notes_of(summary)] == ["With these settings b is the same as a: why."]


def test_runs_of_different_traces_are_joined_with_the_difference_named():
    def run(seed, trace):
        machine = Machine("os", "cpu", 2, 1)
        manifest = Manifest(
            started_at="", command="", workload={"seed": seed}, versions={}, machine=machine, placement=""
        )
        return Run(manifest, summary_of(trials("a", [1, 2], trace_sha256=trace)))

    [joined] = combine({"old": run(1, "x"), "new": run(2, "y")})
    assert {trial.contender for trial in joined.summary.trials} == {"a (old)", "a (new)"}
    assert "different traces: they differ in seed (1 against 2)" in notes_of(joined.summary)[0].text


def test_repeats_are_interleaved_abba():
    assert "".join(alternating("AB", repeat) for repeat in range(3)) == "ABBAAB"


def test_a_rare_operation_that_fails_often_is_an_alarm():
    rare = OperationSummary(
        requests=Requests(50, 43, 7), goodput_per_s=1, latency_ms=Percentiles(), service_ms=Percentiles()
    )
    summary = summary_of(trials("a", [1, 1], requests=Requests(1000, 993, 7), operations={"write": rare}))
    assert findings(summary)[0].text == "For a, 14.0% of write requests were not ok."


def test_a_comparison_of_two_runs_judges_a_score_near_100_percent_on_its_misses():
    def run(*scores):
        machine = Machine("os", "cpu", 2, 1)
        manifest = Manifest(started_at="", command="", workload={}, versions={}, machine=machine, placement="")
        recall = replace(P99, label="recall", unit="%", better="higher", kind="quality")
        return Run(manifest, replace(summary_of(trials("a", scores)), metrics=[recall]))

    checks = compare(run(99.9, 99.91, 99.89), run(99, 99.1, 98.9), Criteria(metrics=[P99.key])).checks
    [check] = [each for each in checks if each.metric == P99.key]
    assert (check.label, check.verdict, round(check.ratio)) == ("misses of recall", "regressed", 10)


def test_one_cold_trial_is_left_out_and_the_others_are_ranked():
    cold = replace(trials("a", [900])[0], repeat=3, warm_up=WarmUp(seconds=120, steady=False))
    groups = [*trials("a", [10, 10, 10]), cold], trials("b", [20, 20, 20, 20])
    assert ranks(*groups) == {"a": 1, "b": 2}
    assert said(*groups) == "a is lowest, at 10 ms. Behind: b 20 ms (2 times the best over 3 shared repeats)."
    assert "a, repeat 4, is left out" in notes_of(summary_of(*groups))[0].text


def test_work_is_shown_for_the_repeats_that_every_contender_has():
    summary = summary_of(trials("a", [50, 50, 50]), trials("b", [50, 50, 50, 900]))
    assert [each.estimate.value for each in ranks_of(summary, replace(P99, kind="work"))] == [50, 50]
