import json
import math

import pytest
from msgspec.structs import replace

from fanbench.analysis.combining import combine
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.regression.stopping import needing_more_pairs
from fanbench.analysis.regression.verdict import compare
from fanbench.analysis.regression.wording import headline
from fanbench.core.comparison import Criteria
from fanbench.core.errors import InputError
from fanbench.core.manifest import Machine
from fanbench.core.summary import (
    Counterexample,
    Drain,
    LimitResult,
    Metric,
    Percentiles,
    ProcessCost,
    Profile,
    Requests,
    Stopping,
)
from fanbench.core.warm_up import WarmUp
from fanbench.exports.junit import as_junit
from fanbench.exports.markdown import as_markdown
from fanbench.inputs.microbenchmarks import read_pyperf
from support.summaries import bare_trial, freshness, operation, repeats, run_of, trial


def timed(*p50s_ms, contender="target", **changes):
    return run_of([bare_trial(contender, 4 * p50_ms, repeat, **changes) for repeat, p50_ms in enumerate(p50s_ms)])


def gated(base, new, out_of_budget=False):
    stopping = Stopping(120, [new.summary.trials[0].contender] * out_of_budget)
    return [
        replace(run, manifest=replace(run.manifest, gate="one"), summary=replace(run.summary, stopping=stopping))
        for run in (base, new)
    ]


def compared(base, new, **criteria):
    return compare(base, new, Criteria(**criteria))


def check_of(comparison, metric):
    (found,) = (check for check in comparison.checks if check.metric == metric)
    return found


def failing(count, name="put", of=100):
    """Changes to a trial in which so many requests of one operation failed."""
    operations = {"get": operation(10, 1000 - of), name: operation(10, of)}
    operations[name] = replace(operations[name], requests=Requests(of, of - count, count))
    return {"requests": Requests(1000, 1000 - count, count), "operations": operations}


STEADY, STEADY_AGAIN = timed(10, 10.1, 9.9, 10, 10.05), timed(10.1, 9.9, 10)


def test_five_repeats_against_three_give_a_verdict():
    assert compared(STEADY, timed(10, 10.1, 9.9)).verdict == "pass"
    assert compared(STEADY, timed(15, 15.1, 14.9)).verdict == "regressed"


@pytest.mark.parametrize("p50s_ms", [(10,), (500,), (500, 500)])
def test_five_repeats_against_one_or_two_are_too_few(p50s_ms):
    found = compared(STEADY, timed(*p50s_ms))
    assert found.verdict == "inconclusive"
    assert "too few" in headline(found)


def test_a_base_without_scatter_still_shows_a_regression_of_46_percent():
    found = compared(timed(*[78.8] * 5), timed(115, 114, 115, 115, 115))
    check = check_of(found, "latency.p50")
    assert found.verdict == "regressed"
    assert check.low < check.ratio < check.high
    assert round(100 * (check.ratio - 1)) == 46
    assert "+46%" in headline(found)


def test_an_interval_that_leaves_a_regression_open_is_inconclusive():
    found = compared(timed(8, 10, 12.5), timed(12.5, 8, 10))
    assert (found.verdict, check_of(found, "latency.p50").ratio) == ("inconclusive", pytest.approx(1))


def test_the_band_says_what_counts_as_a_change():
    slower = timed(10.8, 10.9, 10.7, 10.8, 10.85)
    verdicts = [compared(STEADY, slower, noise=noise).verdict for noise in (None, 0.1, 0.08)]
    assert verdicts == ["regressed", "pass", "inconclusive"]


def scattered(ratio, scatter, pairs=8):
    return [10 * ratio * (1 + scatter * [-1, 1, -0.5, 0.5][at % 4]) for at in range(pairs)]


def gate_of(ratio, scatter, out_of_budget=False, **criteria):
    return compared(*gated(timed(*[10] * 8), timed(*scattered(ratio, scatter)), out_of_budget), **criteria)


def test_a_pass_says_what_it_has_ruled_out():
    found = gate_of(1, 0.01)
    assert 0.01 < found.ruled_out < 0.05
    assert found.ruled_out == pytest.approx(check_of(found, "latency.p50").high - 1)
    sentence = f"A slowdown of over {math.ceil(1000 * found.ruled_out) / 10:g}% in latency p50 is ruled out."
    assert sentence in headline(found)
    assert sentence in as_markdown(found)
    assert sentence in as_junit(found).decode()


def test_the_default_band_widens_only_when_the_budget_has_ended_and_an_explicit_one_never():
    assert needing_more_pairs(gate_of(1.02, 0.04)) == {"target"}
    found = gate_of(1.02, 0.04, out_of_budget=True)
    assert found.verdict == "pass"
    assert 0.05 < found.ruled_out == check_of(found, "latency.p50").band < 0.1
    assert gate_of(1.02, 0.04, out_of_budget=True, noise=0.05).verdict == "inconclusive"
    assert gate_of(1.02, 0.15, out_of_budget=True).verdict == "inconclusive"


def test_a_probable_regression_within_the_widest_band_is_not_passed_early_and_is_named_at_the_end():
    early = gate_of(1.06, 0.012)
    assert (early.verdict, check_of(early, "latency.p50").high < 1.1) == ("inconclusive", True)
    assert "Probably slower, but not clearly beyond the band: latency p50 (+6.0%)" in headline(
        gate_of(1.06, 0.02, out_of_budget=True)
    )


def test_the_sides_of_a_gate_that_did_not_record_how_it_stopped_still_pass():
    sides = gated(timed(*[10] * 8), timed(*scattered(1.02, 0.04)))
    assert compared(*(replace(run, summary=replace(run.summary, stopping=None)) for run in sides)).verdict == "pass"


def test_one_odd_pair_does_not_hide_a_regression_and_a_far_slower_one_is_not_trimmed_into_a_pass():
    base = timed(*[10] * 8)
    assert compared(*gated(base, timed(*scattered(1.08, 0.003, 7), 9))).verdict == "regressed"
    assert compared(*gated(base, timed(*scattered(1, 0.003, 7), 40))).verdict == "inconclusive"


def with_routes(overall=(10,) * 8, requests=100, **routes):
    def operations(at):
        return {"home": operation(40, 100)} | {name: operation(4 * ms[at], requests) for name, ms in routes.items()}

    return run_of([bare_trial("target", 4 * ms, at, operations=operations(at)) for at, ms in enumerate(overall)])


ROUTES = with_routes(cart=[10] * 8, search=[10] * 8)


@pytest.mark.parametrize("pairing", [gated, lambda *runs: runs])
def test_one_slower_route_of_three_is_caught_and_named_everywhere(pairing):
    found = compared(*pairing(ROUTES, with_routes(cart=scattered(1.15, 0.01), search=scattered(1, 0.01))))
    assert [(check.metric, check.operation) for check in found.checks if check.verdict != "pass"] == [
        ("cart.p50", "cart")
    ]
    assert headline(found).startswith("target: cart p50 went from 10 ms to 11.5 ms, +15.0%")
    assert "**Why:** target: cart p50" in as_markdown(found)
    assert '<failure message="target: cart p50' in as_junit(found).decode()


def test_a_gate_that_is_slower_overall_goes_on_until_it_can_name_the_route():
    def slower(scatter):
        return compared(*gated(ROUTES, with_routes([11] * 8, cart=scattered(1.2, scatter), search=[10] * 8)))

    assert (slower(0.1).verdict, needing_more_pairs(slower(0.1))) == ("regressed", {"target"})
    assert (needing_more_pairs(slower(0.01)), headline(slower(0.01))[:16]) == (set(), "target: cart p50")


def test_a_noisy_route_is_named_as_not_judged_at_the_end_unless_it_looks_slower():
    def ended(ratio, out_of_budget=True):
        return compared(*gated(ROUTES, with_routes(cart=scattered(ratio, 0.3), search=[10] * 8), out_of_budget))

    assert [ended(1, False).verdict, ended(1).verdict, ended(1.45).verdict] == ["inconclusive", "pass", "inconclusive"]
    assert "cart p50 (-" in headline(ended(1)).partition("Not judged")[2]


def test_a_rare_route_is_named_as_not_judged():
    found = compared(with_routes(requests=4, admin=[10] * 8), with_routes(requests=4, admin=scattered(1, 0.9)))
    assert found.verdict == "pass"
    assert "the p50 of admin, for which a trial needs 10 such requests" in found.not_judged


def test_a_route_that_fails_on_both_sides_leaves_the_others_to_be_judged():
    broken = timed(10, 10, 10, **failing(100))
    found = compared(broken, replace(broken, manifest=replace(broken.manifest, started_at="")))
    assert found.verdict == "pass"
    assert any(each.startswith("put p50, since 100.0% of put requests") for each in found.not_judged)


def test_an_improvement_passes_and_is_named():
    found = compared(STEADY, timed(5, 5.1, 4.9))
    assert (found.verdict, check_of(found, "latency.p50").improved) == ("pass", True)


def test_cpu_is_judged_by_default():
    def costing(cpu_s):
        return timed(10, 10, 10, processes=[ProcessCost("api", cpu_s, 1)])

    found = compared(costing(1.0), costing(1.3))
    assert (found.verdict, check_of(found, "cpu").ratio) == ("regressed", pytest.approx(1.3))


def with_tails(*p99s_ms, **changes):
    tails = [Percentiles(1, 2, p99_ms, 900, 990) for p99_ms in p99s_ms]
    return run_of([bare_trial(repeat=at, latency_ms=tail, **changes) for at, tail in enumerate(tails)])


def test_the_tail_is_judged_by_default():
    found = compared(*gated(with_tails(3, 2.6, 3.4, 3.1, 2.9), with_tails(151, 152, 151, 150.5, 151)))
    assert [check.metric for check in found.checks if check.verdict == "regressed"] == ["latency.p99"]


def test_the_tail_has_a_wide_band_unless_it_is_asked_for():
    base, new = with_tails(20, 20, 20), with_tails(26, 26, 26)
    assert [compared(base, new, tails=tails).verdict for tails in (False, True)] == ["pass", "regressed"]


def test_one_stall_among_the_pairs_neither_fails_the_tail_nor_keeps_it_open():
    assert compared(*gated(with_tails(2, 3, 9, 2, 4, 3, 2), with_tails(3, 2, 2, 80, 3, 7, 2))).verdict == "pass"


def posted_in(*celebrity_ms):
    kinds = [{"ordinary": freshness(12)} | ({"celebrity": freshness(ms)} if ms else {}) for ms in celebrity_ms]
    return run_of([bare_trial(repeat=at, freshness=each) for at, each in enumerate(kinds)])


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ((9, 0, 9, 9), (9, 0, 9, 9), "pass"),
        ((9, 0, 0, 0), (9, 0, 0, 0), "pass"),
        ((9, 0, 0, 0), (7700, 0, 0, 0), "inconclusive"),
        ((9, 0, 9, 9), (7700, 0, 7700, 7700), "regressed"),
        ((9, 9, 9, 9), (9, 0, 9, 9), "inconclusive"),
    ],
)
def test_a_repeat_is_left_out_of_a_metric_only_if_neither_side_has_it(before, after, verdict):
    assert compared(*gated(posted_in(*before), posted_in(*after))).verdict == verdict


def test_a_celebritys_post_that_takes_seconds_is_a_regression_beside_quick_ordinary_ones():
    def posting(*celebrity_ms):
        kinds = [{"ordinary": freshness(12), "celebrity": freshness(each)} for each in celebrity_ms]
        return run_of([bare_trial(repeat=at, freshness=each) for at, each in enumerate(kinds)])

    found = compared(*gated(posting(12, 9, 14, 11, 12), posting(7700, 7500, 8100, 7650, 7800)))
    assert [check.metric for check in found.checks if check.verdict == "regressed"] == ["freshness_celebrity.p99"]


CRASHED = {"verdict": "wrong", "counterexamples": [Counterexample("crash", "the worker process ended with status -9")]}
CRASHED_AS_RELEASED = {"verdict": "invalid", "reasons": ["the worker process ended with status -9"]}


@pytest.mark.parametrize("crashed", [CRASHED, CRASHED_AS_RELEASED])
def test_a_crash_in_half_of_the_trials_is_a_regression(crashed):
    base, new = timed(*[10] * 12), timed(*[10] * 12)
    new.summary.trials[::2] = [replace(each, **crashed) for each in new.summary.trials[::2]]
    found = compared(*gated(base, new))
    assert (found.verdict, headline(found)) == (
        "regressed",
        "target: crash: the new run crashed: the worker process ended with status -9.",
    )
    assert compared(*gated(new, base)).verdict == "invalid"


def test_what_was_not_judged_is_named():
    text = headline(compared(STEADY, timed(10, 10.1, 9.9, checked={"writes": 1}, unchecked=["deletes"])))
    assert "Not judged: CPU, which was not measured; freshness_famous.p99, since no such write was probed" in text
    assert "deletes, which the workload does not exercise" in text


def test_more_metrics_make_a_regression_harder_to_show_and_no_harder_to_rule_out():
    alone, among = (check_of(compared(STEADY, STEADY_AGAIN, tails=tails), "latency.p50") for tails in (False, True))
    assert among.low < alone.low < alone.high == among.high


def test_pairs_cancel_a_drift_that_leaves_separate_runs_inconclusive():
    drift = [5, 10, 20, 8, 14, 6]
    base, new = timed(*drift), timed(*(ms * (1.25 + 0.002 * at) for at, ms in enumerate(drift)))
    assert compared(base, new).verdict == "inconclusive"
    assert compared(*gated(base, new)).verdict == "regressed"


def test_a_pair_with_an_invalid_trial_is_left_out_whole():
    base, new = timed(5, 10, 20, 8, 14, 6), timed(5, 10, 900, 8, 14, 6)
    new.summary.trials[2] = replace(new.summary.trials[2], verdict="invalid", reasons=["the generator lagged"])
    found = compared(*gated(base, new))
    assert (found.verdict, check_of(found, "latency.p50").base_repeats) == ("pass", [5, 10, 8, 14, 6])
    assert "1 of 12 trials (the generator lagged)" in found.warnings[0]


DISTURBED = {"verdict": "invalid", "disturbed": True, "reasons": ["other processes took the cores"]}


def test_a_disturbed_pair_counts_against_neither_side():
    base, new = timed(*[10] * 8), timed(*[10] * 8)
    new.summary.trials[:5] = [replace(each, **failing(50)) for each in new.summary.trials[:5]]
    base.summary.trials[:5] = [replace(each, **DISTURBED) for each in base.summary.trials[:5]]
    assert compared(*gated(base, new)).verdict == "pass"


@pytest.mark.parametrize("quiet", [0, 2])
def test_a_machine_that_never_quietens_is_named_as_the_cause(quiet):
    base, new = timed(*[10] * 6), timed(*[10] * 6)
    new.summary.trials[quiet:] = [replace(each, **DISTURBED) for each in new.summary.trials[quiet:]]
    found = compared(*gated(base, new, out_of_budget=True))
    assert found.verdict == "invalid"
    assert f"nothing can be concluded, because other work on the machine disturbed {6 - quiet} of 12" in headline(found)


def test_two_contenders_of_one_run_are_paired():
    run = run_of(repeats("push", 10, 40, 20) + repeats("pull", 15, 60.2, 30.1))
    found = compared(run, run, matches={"push": "pull"})
    assert (found.kind, found.verdict) == ("paired", "regressed")


def test_a_wrong_answer_is_a_regression_however_fast():
    found = compared(STEADY, timed(1, verdict="wrong", reasons=["a post was lost"]))
    assert found.verdict == "regressed"
    assert "a post was lost" in headline(found)


def test_more_errors_are_a_regression_however_fast_and_the_operation_is_named():
    found = compared(STEADY, timed(1, 1, 1, **failing(5)))
    assert found.verdict == "regressed"
    assert "5% of put requests" in headline(found)


def test_one_stray_error_is_no_regression():
    new = timed(10, 10.1, 9.9)
    new.summary.trials[0] = replace(new.summary.trials[0], **failing(1))
    assert compared(STEADY, new).verdict == "pass"


def test_a_base_that_mostly_fails_is_invalid_and_the_status_is_named():
    broken = timed(1, requests=Requests(1000, 20, 980), operations={}, failures={"status 401": 980})
    found = compared(broken, broken)
    assert found.verdict == "invalid"
    assert "20 of 1,000 requests were ok (mostly: status 401)" in headline(found)


def test_the_cost_of_an_undrained_backlog_is_not_taken_for_thrift():
    base = run_of(repeats("push", 10, 10, 10))
    new = run_of(repeats("push", 10, 10, 10, drain=Drain(False, 60), processes=[ProcessCost("api", 0.1, 1)]))
    assert [compared(*sides).verdict for sides in ((base, new), (new, base), (new, new))] == ["regressed"] + [
        "invalid"
    ] * 2


@pytest.mark.parametrize("new", [timed(10, 10, 10, verdict="invalid"), run_of([])])
def test_a_run_without_a_valid_trial_is_invalid(new):
    assert compared(STEADY, new).verdict == "invalid"


def test_a_run_that_was_cut_short_does_not_pass():
    assert compared(STEADY, run_of(STEADY_AGAIN.summary.trials, complete=False)).verdict == "inconclusive"


def described(run, **changes):
    return replace(run, manifest=replace(run.manifest, **changes))


def test_runs_of_other_requests_or_faults_are_not_compared():
    found = compared(STEADY, described(timed(10, 10, 10, trace_sha256="cd" * 32), workload={"seed": 8}))
    assert found.verdict == "invalid"
    assert "seed (7 against 8)" in headline(found)
    faulted = described(STEADY_AGAIN, workload={"seed": 7, "events": [{"kind": "kill", "at": 1}]})
    assert compared(STEADY, faulted).verdict == "invalid"


def test_other_settings_are_compared_and_named():
    found = compared(STEADY, described(STEADY_AGAIN, workload={"seed": 7, "settings": {"workers": 2}}))
    assert found.verdict == "pass"
    assert "settings.workers" in found.warnings[0]


@pytest.mark.parametrize("new", [STEADY_AGAIN, timed(20, 20, 20)])
def test_timings_of_another_machine_decide_nothing(new):
    found = compared(STEADY, described(new, machine=Machine("Linux", "Other CPU", 2, 1)))
    assert found.verdict == "inconclusive"
    assert "Other CPU" in found.warnings[0]


def test_figures_that_are_not_alike_are_shown_and_not_ranked():
    def reasons(summary, key="get.p99"):
        return {each.unranked_because for each in ranks_of(summary, Metric(key, key, "ms"))}

    other_machine = described(STEADY_AGAIN, machine=Machine("Linux", "Other CPU", 2, 1))
    others = (STEADY_AGAIN, other_machine, timed(5, 5, 5, trace_sha256="cd"))
    joined = [combine({"a": STEADY, "b": other})[0].summary for other in others]
    assert list(map(reasons, joined)) == [{""}, {"different machines"}, {"different traces"}]
    costs = repeats("push", 1, 1, metrics={"cpu": 1, "get.p99": 1})
    partial = run_of(costs, contenders={"push": Profile(cost_is_partial=True)}).summary
    assert (reasons(partial, "cpu"), reasons(partial)) == ({"leaves out your own server"}, {""})


def pyperf_run(path, unit, *names):
    runs = [{"values": [1 + at / 1000]} for at in range(5)]
    benchmarks = [{"metadata": {"name": name}, "runs": runs} for name in names]
    path.write_text(json.dumps({"version": "1.0", "metadata": {"unit": unit}, "benchmarks": benchmarks}))
    return read_pyperf(path)


@pytest.mark.parametrize(
    ("unit", "names", "verdict"),
    [
        ("second", ["parse", "dump", "more"], "pass"),
        ("byte", ["parse", "dump"], "invalid"),
        ("second", ["parse"], "inconclusive"),
        ("second", ["other"], "inconclusive"),
    ],
)
def test_microbenchmarks_need_the_same_unit_and_every_benchmark_of_the_base(unit, names, verdict, tmp_path):
    base = pyperf_run(tmp_path / "base.json", "second", "parse", "dump")
    assert compared(base, pyperf_run(tmp_path / "new.json", unit, *names)).verdict == verdict


def test_an_operation_that_only_the_base_has_leaves_the_question_open():
    found = compared(STEADY, timed(10, 10.1, 9.9, operations={"get": operation(40, 1000)}))
    assert (found.verdict, headline(found)) == ("inconclusive", "target: put: only the base has it.")


def test_a_misspelt_metric_is_refused_with_the_right_one():
    with pytest.raises(InputError, match=r"get\.p99"):
        compared(STEADY, STEADY_AGAIN, metrics=["gte.p99"])


def test_a_metric_that_one_run_lacks_does_not_pass():
    found = compared(STEADY, timed(10, 10, 10, operations={"get": operation(40, 1000)}), metrics=["put.p50"])
    assert found.verdict == "inconclusive"
    assert "the new run has no put.p50" in headline(found)


def limited(misses, of):
    results = [LimitResult("get.p99", 5, 6 if at < misses else 4, at >= misses) for at in range(of)]
    return run_of([bare_trial(repeat=at, limits=[result]) for at, result in enumerate(results)])


@pytest.mark.parametrize(
    ("before", "after", "repeats", "verdict"),
    [(0, 3, 3, "regressed"), (0, 1, 3, "inconclusive"), (0, 1, 6, "pass"), (1, 8, 10, "regressed"), (4, 5, 10, "pass")],
)
def test_a_limit_that_the_base_meets_and_the_new_run_misses_is_a_regression(before, after, repeats, verdict):
    assert compared(limited(before, repeats), limited(after, repeats)).verdict == verdict


def test_a_limit_missed_in_a_gates_only_valid_pair_does_not_end_it():
    assert needing_more_pairs(compared(*gated(limited(0, 1), limited(1, 1)))) == {"target"}
    assert compared(*gated(limited(0, 3), limited(3, 3))).verdict == "regressed"


def test_a_gate_judges_limits_on_the_pairs_that_give_its_other_figures():
    base, new = limited(0, 6), limited(1, 6)
    base.summary.trials[0] = replace(base.summary.trials[0], verdict="invalid")
    assert check_of(compared(*gated(base, new)), "limits.get.p99").new == 4
    assert check_of(compared(*gated(base, new), enforce_limits=True), "limits.get.p99").new == 6


def test_a_limit_that_both_miss_counts_only_when_enforced():
    missed = limited(3, 3)
    assert [compared(missed, missed, enforce_limits=on).verdict for on in (False, True)] == ["pass", "regressed"]
    assert "get.p99 within 5 ms, which both miss" in headline(compared(missed, missed))
    assert compared(STEADY, STEADY_AGAIN, enforce_limits=True).verdict == "inconclusive"


def counted(**work):
    return run_of([trial(work_by_operation={"get": work})], counts_only=True)


def test_one_more_count_is_a_regression_and_one_fewer_is_not():
    verdicts = [compared(counted(store_calls=900), counted(store_calls=calls)).verdict for calls in (899, 900, 901)]
    assert verdicts == ["pass", "pass", "regressed"]


def test_a_new_kind_of_work_is_a_regression_but_more_cache_hits_are_not():
    assert compared(counted(store_calls=9), counted(store_calls=9, entries_read=1)).verdict == "regressed"
    assert compared(counted(store_calls=9), counted(store_calls=9, page_hits=1)).verdict == "pass"


def test_counts_of_different_traces_are_not_compared():
    other = run_of([trial(trace_sha256="cd", work_by_operation={"get": {"store_calls": 1}})], counts_only=True)
    assert compared(counted(store_calls=9), other).verdict == "invalid"


def test_counts_are_not_compared_with_timings():
    with pytest.raises(InputError, match="--counts"):
        compared(counted(store_calls=9), run_of([trial()]))


def test_a_side_that_was_still_warming_up_decides_nothing():
    cold = timed(30, 30.1, 29.9, warm_up=WarmUp(seconds=120, steady=False))
    found = compared(STEADY, cold)
    assert (found.verdict, "raise load.max_warmup" in headline(found)) == ("inconclusive", True)


def test_the_luck_of_an_earlier_releases_only_trace_is_no_regression():
    def with_own_traces(*p50s_ms):
        trials = timed(*p50s_ms).summary.trials
        return run_of([trials[0], *(replace(each, trace_sha256=str(each.repeat)) for each in trials[1:])])

    assert compared(STEADY, with_own_traces(10, *[12, 12.1, 11.9] * 3)).verdict == "inconclusive"
    assert compared(STEADY, with_own_traces(12, *[12, 12.1, 11.9] * 3)).verdict == "regressed"


def test_a_noisy_operation_that_measures_much_slower_does_not_pass():
    def with_put(*p99s_ms):
        operations = [{"get": operation(10, 900), "put": operation(each, 100)} for each in p99s_ms]
        return run_of([bare_trial(repeat=repeat, operations=each) for repeat, each in enumerate(operations)])

    assert compared(with_put(6, 10, 16), with_put(16, 6, 10)).verdict == "pass"
    assert compared(with_put(6, 10, 16), with_put(26, 10, 16)).verdict == "inconclusive"
