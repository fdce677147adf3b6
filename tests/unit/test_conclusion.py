import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from fanbench.analysis.conclusion.conclude import conclusion_of
from fanbench.analysis.conclusion.shown import stated_load
from fanbench.analysis.names import plain_names
from fanbench.analysis.questions import headline_pairs
from fanbench.core.summary import InjectedFault, Metric, Note, Profile, Requests, Run, Timeline
from fanbench.core.units import format_range
from fanbench_dashboards.linked_pages import render_linked
from support import results
from support.results import INVALID, SCATTERED, STEADY, WRONG, design, overloaded_design, rivals, swept


def concluded(*designs, **changes):
    return conclusion_of(rivals(*designs, **changes))


def test_a_winner_comes_with_its_margin_its_price_and_its_basis():
    found = conclusion_of(results.decided())
    assert (found.outcome, found.use, found.metric) == ("winner", ["hybrid"], "freshness_famous.p99")
    assert found.text == (
        "Use hybrid. It beats push on famous post visible (p99): 12 ms against 3 s. "
        "It beats pull on get p99: 10 ms against 30 ms. push misses the 2 s limit on freshness p99. "
        "The price is peak memory: 100 MB against 80 MB for push. Measured in 9 valid trials."
    )


def test_the_fastest_is_not_advised_if_it_misses_a_limit():
    found = concluded(design("push", 1, 3000, 0.1), design("pull", 40, 1900, 5))
    assert (found.outcome, found.use) == ("winner", ["pull"])
    assert "The price is CPU per operation: 5 ms against 0.1 ms for push." in found.text


def test_a_limit_missed_once_decides_nothing():
    found = concluded(design("a", 30), design("b", 30, scatter=SCATTERED))
    assert (found.outcome, found.use) == ("undecided", ["a"])
    assert "b misses the 50 ms limit on get p99 in 1 of 3 repeats." in found.text


def test_nothing_is_advised_if_every_design_misses_a_limit():
    found = concluded(design("a", 60), design("b", 600))
    assert (found.outcome, found.use) == ("undecided", [])
    assert found.text.startswith("No design can be recommended. Every design misses the 50 ms limit on get p99.")


def test_a_trade_off_gives_both_sides():
    found = concluded(design("a", 10, cpu_ms=2), design("b", 30))
    assert (found.outcome, found.use) == ("trade-off", ["a", "b"])
    assert found.text.startswith("Use a for get p99: 10 ms against 30 ms. Use b for CPU per operation: 1 ms against 2")


def test_a_small_price_for_a_large_gain_is_advised():
    found = concluded(design("a", 12, 10), design("b", 10, 1000))
    assert (found.outcome, found.use) == ("trade-off", ["a"])
    assert "The price is get p99: 12 ms against 10 ms for b." in found.text


def test_twins_are_equivalent_and_memory_only_orders_them():
    found = concluded(design("a", memory_mb=300), design("b"))
    assert (found.outcome, found.use) == ("equivalent", ["b", "a"])
    assert "b needs less memory than a: 100 MB against 300 MB." in found.text


@pytest.mark.parametrize("scatter", [SCATTERED, (1,)])
def test_scatter_or_one_repeat_is_undecided(scatter):
    found = concluded(design("a", scatter=STEADY[: len(scatter)]), design("b", 20, scatter=scatter))
    assert (found.outcome, found.use) == ("undecided", [])
    assert found.text.startswith(
        "No design is shown to be better: it is undecided between a and b. The widest gap is in get"
    )


def test_a_wrong_design_is_ruled_out_first_however_fast():
    found = concluded(design("cheat", 1, 1, 0.1, **WRONG), design("a"), design("b", 20))
    assert (found.outcome, found.use) == ("winner", ["a"])
    assert found.text.startswith("Ruled out: cheat gave a wrong answer. Use a.")
    assert found.text.endswith("in 6 valid trials of 9.")


FAILING = {"requests": Requests(1000, 400, 600), "failures": {"HTTP 503": 600}}


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (results.wrong(), "mine gave a wrong answer. Duplicate: post 7 came twice."),
        (rivals(design("a", **FAILING)), "a had 60% of its requests not ok (mostly HTTP 503)"),
        (rivals(design("a"), design("b", 40, **INVALID)), "b has no valid trial (the generator was late)"),
        (rivals(design("a"), design("b", 40), complete=False), "cut short after 6 trials"),
        (rivals(design("a", disturbed=True, **INVALID)), "other work on the machine"),
        (rivals(design("a"), design("b", 40), unranked_because="different traces"), "different traces"),
        (rivals(), "no trial finished"),
    ],
)
def test_what_cannot_be_trusted_advises_nothing(run, cause):
    found = conclusion_of(run)
    assert (found.outcome, found.use) == ("untrusted", [])
    assert cause in found.text


def test_redirects_alone_are_no_result():
    run = rivals(design("target", statuses={"302": 1000}))
    trials = [
        replace(t, operations={"get": replace(t.operations["get"], statuses=t.statuses)}) for t in run.summary.trials
    ]
    found = conclusion_of(Run(replace(run.manifest, workload={"system": "http"}), replace(run.summary, trials=trials)))
    assert (found.outcome, "no reply was a 2xx" in found.text) == ("untrusted", True)


def test_two_rivals_that_lose_on_one_figure_share_a_sentence():
    text = concluded(design("a", 10), design("b", 20), design("c", 30)).text
    assert text.startswith("Use a. It beats c and b on get p99: 10 ms against 30 ms and 20 ms.")


def test_overload_comes_first():
    found = conclusion_of(results.overloaded())
    assert (found.outcome, found.use) == ("overloaded", [])
    assert found.text.startswith(
        "Overloaded: no design can keep up with 500 requests a second. push served the most: 240"
    )
    found = concluded(overloaded_design("pull"), design("a"), design("b", 20))
    assert (found.outcome, found.use) == ("overloaded", ["a"])
    assert found.text.startswith("Overloaded: pull served 200 of the 500 requests a second offered. Use a.")


def test_designs_that_served_the_same_rate_have_no_lead_over_each_other():
    text = concluded(overloaded_design("push", 240), overloaded_design("grouped", 240), overloaded_design("pull")).text
    assert "push and grouped served the most: 240 a second each." in text
    assert "lead" not in text


def test_a_design_that_caught_up_by_the_end_is_ranked_with_the_overloaded():
    timeline = Timeline(offered_per_s=[500] * 2, goodput_per_s=[400, 500], p50_ms=[2, 1], p99_ms=[120, 5])
    requests = Requests(1000, 900, timed_out=100)
    late = design("nearly", 60, scatter=(1,), requests=requests, goodput_per_s=450, timeline=timeline)
    found = concluded(overloaded_design("pull"), late)
    assert found.text.startswith("Overloaded: no design can meet the limits at 500 requests a second. nearly served")


def test_a_design_that_left_a_tenth_unanswered_to_the_end_is_overloaded():
    late = design("nearly", 60, scatter=(1,), requests=Requests(1000, 900, timed_out=100), goodput_per_s=450)
    found = concluded(overloaded_design("pull"), late)
    assert found.text.startswith("Overloaded: no design can keep up with 500 requests a second. nearly served the most")


def test_a_design_that_did_not_recover_from_a_fault_is_no_winner():
    def after_a_fault(recovered_s):
        fault = InjectedFault(label="kill", at_s=0.5, until_s=1, hit=1, recovered_s=recovered_s)
        return concluded(design("a", faults=[fault], lost=0))

    assert "After the faults, it recovered within 2 s, and no loss was found." in after_a_fault(2).text
    assert (after_a_fault(2).outcome, after_a_fault(None).outcome) == ("winner", "undecided")


def test_warnings_and_the_scale_are_part_of_the_basis():
    found = concluded(design("a"), notes=[Note("Look out.", "warning")], scale={"users": 2000})
    assert found.text.endswith(
        "It meets the limits. Measured with 2,000 active users in 3 valid trials; see 1 warning."
    )


def test_a_sweep_concludes_with_a_range_and_its_trade():
    found = conclusion_of(results.threshold_sweep())
    assert found.outcome == "trade-off"
    assert found.use == ["hybrid (celebrity_threshold=300)", "hybrid (celebrity_threshold=3,000)"]
    assert found.text == (
        "Use hybrid with threshold 300 to 3,000 followers. With 50, CPU per operation is 2 ms against 1 ms. "
        "With 20,000 it misses the 2 s limit on freshness p99. "
        "The price is famous post visible (p99): 400 ms with 3,000, 20 ms with 50. Measured in 12 valid trials."
    )


def test_a_range_leaves_out_values_that_are_worse_for_nothing():
    def advised(figures):
        by_value = {at: {"hybrid": {"cpu_ms": cpu_ms, "get_ms": get_ms}} for at, (cpu_ms, get_ms) in figures.items()}
        return conclusion_of(swept("workers", by_value)).text.partition(". ")[0]

    assert advised({1: (1, 2), 2: (2, 2), 3: (1, 40), 4: (1, 40)}) == "Use hybrid with workers 1"
    assert advised({1: (2, 2), 2: (1, 2), 3: (1, 40)}) == "Use hybrid with workers 2"


def test_a_sweep_of_a_setting_of_several_designs_names_the_best_value():
    by_value = {at: {"a": {"cpu_ms": ms}, "b": {"cpu_ms": 2 * ms}} for at, ms in {1: 9, 2: 1, 3: 3}.items()}
    found = conclusion_of(swept("workers", by_value))
    assert (found.outcome, found.use) == ("winner", ["a (workers=2)"])
    assert found.text.startswith("Use a with workers 2. It beats b, workers 2 on CPU per operation: 1 ms against 2 ms.")


def test_a_design_that_is_wrong_at_one_delay_is_ruled_out_at_all():
    run = swept("rtt", {at: {"push": WRONG if at == 1 else {}, "pull": {"get_ms": 20}} for at in range(3)})
    found = conclusion_of(run)
    assert found.use == ["pull"]
    assert found.text.startswith(
        "Ruled out: push gave a wrong answer. pull meets the limits at store round trip 0 to 2."
    )
    assert "not ranked <small>10 ms</small> <small>gave a wrong answer" in " ".join(
        render_linked([("a", run)])["index.html"].split()
    )


def test_a_site_takes_runs_that_were_stopped():
    run = swept("rtt", {at: {"push": {}} for at in range(3)})
    stopped = Run(run.manifest, replace(run.summary, complete=False, trials=run.summary.trials[:4]))
    index = render_linked([("a", stopped), ("b", rivals(name="empty"))])["index.html"]
    assert ("store round trip 1" in index, "no trial finished" in index) == (True, True)


def test_a_loss_in_quality_is_never_outweighed():
    def scored(trials, recall):
        return [replace(each, metrics=each.metrics | {"recall": recall}) for each in trials]

    run = rivals(scored(design("a", 2, cpu_ms=1.4), 75), scored(design("b", 20), 99))
    metrics = [*run.summary.metrics, Metric("recall", "recall", "%", "higher", "quality", headline=True)]
    found = conclusion_of(Run(run.manifest, replace(run.summary, metrics=metrics)))
    assert found.use == ["a", "b"]
    assert "Use b for recall: 99 % against 75 %." in found.text


def test_a_store_inside_the_process_wins_nothing():
    profiles = {"real": Profile(), "memory": Profile(timings_comparable=False)}
    found = concluded(design("real", 60), design("memory", 1), contenders=profiles)
    assert (found.outcome, found.use) == ("undecided", [])
    assert "Not judged: memory ran without a real store." in found.text


def test_a_figure_that_one_design_lacks_decides_nothing():
    lacking = [replace(each, metrics={k: v for k, v in each.metrics.items() if k != "cpu"}) for each in design("a")]
    assert concluded(lacking, design("b", cpu_ms=5)).outcome == "equivalent"


def test_values_with_gaps_are_listed_as_ranges():
    by_value = {at: {"push": {"get_ms": 60 if at == 2 else 5}} for at in range(1, 6)}
    assert conclusion_of(swept("rtt", by_value)).text.startswith(
        "push meets the limits at store round trip 1 and 3 to 5."
    )


def test_a_networks_delay_is_a_condition_and_never_a_choice():
    found = conclusion_of(swept("rtt", {at: {"push": {"get_ms": ms}} for at, ms in {0: 5, 1: 20, 2: 80}.items()}))
    assert found.text.startswith("push meets the limits at store round trip 0 to 1. At store round trip 2 it misses")


def test_a_sweep_of_several_designs_says_where_each_wins():
    by_value = {at: {"push": {"get_ms": ms}, "pull": {"get_ms": 20}} for at, ms in {0: 5, 1: 10, 2: 40}.items()}
    found = conclusion_of(swept("rtt", by_value))
    assert found.outcome == "trade-off"
    assert found.text.startswith("Use push at store round trip 0 to 1. Use pull at store round trip 2.")
    del by_value[2]
    assert conclusion_of(swept("rtt", by_value)).use == ["push"]


def test_contenders_are_named_by_what_differs():
    def names(key, by_value):
        return sorted(plain_names(swept(key, by_value).summary).values())

    assert names("counters", {"sharded": {"pull": {}}}) == ["pull", "sharded counters"]
    assert names("workers", {1000: {"a": {}, "b": {}}}) == ["a", "a, workers 1,000", "b", "b, workers 1,000"]


def test_the_stated_load_has_its_bursts():
    assert stated_load(rivals(facts={"Load": "5 a second"}).summary) == "5 a second; at 0.5 s, the rush for 1 s"


def test_a_range_never_runs_backwards():
    assert (format_range(99, 97, "%"), format_range(1500, 900, "ms")) == ("97 to 99 %", "900 ms to 1.5 s")


FIGURES = st.tuples(*map(st.sampled_from, [(10, 20, 60), (20, 200, 3000), (1, 2), (90, 300), (STEADY, SCATTERED)]))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(FIGURES, min_size=1, max_size=6), st.sampled_from([1, 4, 70]), st.booleans())
def test_it_is_short_and_never_against_the_pairs_or_the_limits(figures, name_words, first_is_wrong):
    names = [" ".join([f"d{at}"] * name_words) for at in range(len(figures))]
    faults = [WRONG if first_is_wrong and not at else {} for at in range(len(figures))]
    run = rivals(*(design(name, *own, **fault) for name, own, fault in zip(names, figures, faults, strict=True)))
    found = conclusion_of(run)
    assert len(found.text.split()) <= 60
    bad = {t.contender for t in run.summary.trials if t.verdict != "valid" or not all(each.met for each in t.limits)}
    assert not bad & set(found.use)
    if found.outcome in ("winner", "equivalent"):
        for pair in headline_pairs(run.summary):
            better, worse = {"a_better": (pair.a, pair.b), "b_better": (pair.b, pair.a)}.get(pair.outcome, (None, None))
            assert worse != found.use[0] or better in bad or pair.metric == "latency.p50"
