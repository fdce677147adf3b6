import pytest

from fanbench.advisor.advice import Confirmation
from fanbench.advisor.answer import advice_of
from fanbench.advisor.experiments import with_enough_posts
from fanbench.advisor.finalists import ranked, still_undecided
from fanbench.advisor.forecast import Choice
from fanbench.advisor.margins import margins_of
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.costs import reference
from fanbench.advisor.model.work import STRATEGIES
from fanbench.core.summary import Counterexample, Drain, Stopping
from fanbench.core.warm_up import WarmUp
from support.asking import question_of
from support.cli import fanbench, strict_json, summary_of
from support.summaries import trial

A, B = Choice("a", "push"), Choice("b", "pull")
SMALL = {"users": "1000", "reads": "300", "posts": "15"}
UNDRAINED = {"verdict": "invalid", "unverified": True, "drain": Drain(False, 60)}
CRASHED = {"verdict": "wrong", "counterexamples": [Counterexample("crash", "a worker exited")]}


def repeats(label, *cpus_ms, p99_ms=10, memory_mb=100, **changes):
    changes = {"drain": Drain(True, 0)} | changes
    return [
        trial(label, p99_ms, repeat, metrics={"cpu": cpu_ms, "memory": memory_mb}, **changes)
        for repeat, cpu_ms in enumerate(cpus_ms)
    ]


@pytest.mark.parametrize(
    ("other", "outcome"),
    [((1.2, 2.41, 4.79), "worse"), ((1.03, 2.061, 4.119), "equivalent"), ((1.2, 1.9, 4.1), "undecided")],
)
def test_finalists_are_compared_repeat_by_repeat(other, outcome):
    tried = ranked([B, A], repeats("a", 1, 2, 4) + repeats("b", *other), [], None)
    assert [(each.choice, each.outcome) for each in tried] == [(A, None), (B, outcome)]
    assert still_undecided(tried) == (["a", "b"] if outcome == "undecided" else [])


def test_an_interval_allows_for_repeats_that_were_added_while_it_was_watched():
    trials = repeats("a", 1, 1, 1) + repeats("b", 1.17, 1.2, 1.23)
    stoppings = [None, Stopping(900), Stopping(900, ["a", "b"])]
    assert [ranked([A, B], trials, [], None, each)[1].outcome for each in stoppings] == ["worse", "undecided", "worse"]


def test_a_finalist_that_was_settled_on_light_traces_does_not_overtake_the_leader():
    first, second = ranked([B, A], repeats("a", 1, 1, 1, 9, 9) + repeats("b", 2, 2, 2), [], None)
    assert (first.choice, second.outcome) == (A, "worse")


def test_a_finalist_that_was_still_warming_up_is_not_found_worse_or_to_miss_a_limit():
    cold = {"warm_up": WarmUp(seconds=60, steady=False)}
    tried = ranked([A, B], repeats("a", 1, 1, 1) + repeats("b", 2, 2, 2, **cold), [], None)
    assert (tried[1].outcome, still_undecided(tried)) == ("undecided", [])
    _, slow = ranked([A, B], repeats("a", 1, 1, 1) + repeats("b", 2, 2, 2, p99_ms=400, **cold), [], None)
    assert (slow.trials, slow.causes) == (0, [])


@pytest.mark.parametrize(
    ("steady", "bursts", "cause"),
    [
        (repeats("a", 1, 1, 1, p99_ms=400), [], "get.p99"),
        (repeats("a", 1, 1, 1), repeats("a", 1, p99_ms=400), "get.p99"),
        (repeats("a", 1, 1, 1, memory_mb=900), [], "memory"),
        (repeats("a", 1, 1, 1, drain=Drain(False, 60)), [], "backlog"),
        (repeats("a", 1, 1, 1, **UNDRAINED), [], "backlog"),
        (repeats("a", 1, 1, 1), repeats("a", 1, **UNDRAINED), "backlog"),
        (repeats("a", 1, 1) + repeats("a", 1, **CRASHED), [], "crash"),
    ],
)
def test_the_cheapest_does_not_win_if_it_misses_a_limit(steady, bursts, cause):
    first, second = ranked([A, B], steady + repeats("b", 2, 2, 2), bursts, 500_000_000)
    assert (first.choice, first.meets_limits, second.meets_limits, second.causes) == (B, True, False, [cause])


def test_one_wrong_answer_rules_a_finalist_out_and_an_invalid_trial_counts_for_nothing():
    wrong = [*repeats("a", 1, 1), *repeats("a", 1, verdict="wrong")]
    first, second = ranked([A, B], wrong + repeats("b", 2, 2) + repeats("b", 50, verdict="invalid"), [], None)
    assert (first.choice, first.trials, first.cpu_ms, second.wrong, second.meets_limits) == (B, 2, 2, True, False)


def asked(*assignments, impls=STRATEGIES, **flags):
    question = question_of(*assignments, **SMALL | flags).with_rare_burst()
    return question, Candidates(question.scenario, impls, reference().costs)


def advised(question, candidates, trials=None):
    return advice_of(question, candidates, reference().accuracy, "", trials=trials, complete=False)


def test_trials_overrule_the_model():
    question, candidates = asked()
    favourite, other = (each.choice for each in (candidates.leaders[0], candidates.leaders[-1]))
    tried = ranked([favourite, other], repeats(favourite.label, 2, 2, 2) + repeats(other.label, 1, 1.01, 1), [], None)
    advice = advised(question, candidates, Confirmation(seeds=[2, 3, 4], machine="", tried=tried))
    assert (advice.outcome, advice.basis, advice.choice, advice.runner_up) == (
        "recommended",
        "measured",
        other,
        favourite,
    )
    assert "overrule the model" in advice.reasons[-1].text

    stand_in = advised(question, candidates, Confirmation(seeds=[2, 3, 4], machine="", stand_in="a toy", tried=tried))
    assert (stand_in.basis, stand_in.choice) == ("modelled", favourite)


@pytest.mark.parametrize(("limit", "binds"), [({"memory": "2MB"}, "memory"), ({"latency": "1us"}, "read_feed.p99")])
def test_that_nothing_meets_the_limits_is_an_answer(limit, binds):
    advice = advised(*asked(**limit))
    assert (advice.outcome, advice.choice, advice.binds, advice.model.threshold_range) == ("nothing", None, binds, None)


def test_strategies_that_do_the_same_work_tie():
    advice = advised(*asked(impls=["push", "grouped"]))
    assert (advice.outcome, {each.impl for each in [advice.choice, *advice.tied]}) == ("tie", {"push", "grouped"})


def test_freshness_bounds_the_threshold_by_what_one_capped_worker_delivers_in_time():
    question, candidates = asked("delivery_cap=2000", "workers=16", impls=["push", "hybrid"], freshness="200ms")
    advice = advised(question, candidates)
    low, high = advice.model.threshold_range
    assert advice.choice.impl == "hybrid"
    assert low <= advice.choice.settings["celebrity_threshold"] <= high <= 500
    assert candidates["push"].tightest.name == "freshness.p99"
    assert not candidates["push"].meets_limits


def test_the_winner_holds_inside_each_margin_and_not_beyond_it():
    # With the cache, pull wins at every rate on so small a feed, and there would be no edge to find.
    _, candidates = asked("timeline_cache=0", impls=["push", "pull"])
    winner, scenario = candidates.winners[0].choice.impl, candidates.scenario

    def winners(posts_per_s):
        others = candidates.at(scenario.at_rates(scenario.reads_per_s, posts_per_s))
        return [each.choice.impl for each in others.winners]

    posts = next(margin for margin in margins_of(candidates, winner) if margin.input == "posts a second")
    assert (winner, posts.winner_above) == ("push", "pull")
    assert winner in winners(0.99 * posts.high)
    assert winner not in winners(1.15 * posts.high)


def figures_in(value, marked=False):
    """Every number that no object around it says the basis of."""
    if isinstance(value, dict):
        marked = value.get("figures") in ("modelled", "measured") or marked
        return [number for each in value.values() for number in figures_in(each, marked)]
    if isinstance(value, list):
        return [number for each in value for number in figures_in(each, marked)]
    return [value] if isinstance(value, float) and not marked else []


def test_advice_for_a_histogram_too_large_to_run_is_marked_as_modelled_and_is_drawn_again(tmp_path):
    (histogram := tmp_path / "followers.csv").write_text("followers,accounts\n5,2M\n20k,1\n")
    out = tmp_path / "advice"
    command = ["advise", "--histogram", histogram, "--reads", "200", "--posts", "1", "--no-trials", "--out", out]
    command += ["--impl", "push,pull,hybrid", "--set", "delivery_cap=2000", "--freshness", "1s"]
    advice = summary_of(*command)
    assert (advice["basis"], advice["trials"], advice["complete"]) == ("modelled", None, True)
    assert {reason["figures"] for reason in advice["reasons"]} == {"modelled"}
    assert figures_in(advice) == []
    assert advice["choice"]["impl"] != "push"
    assert len({cell["winners"][0]["impl"] for cell in advice["model"]["map"] if cell["winners"]}) > 1
    assert strict_json((out / "advice.json").read_text()) == advice

    page = (out / "dashboard.html").read_text()
    assert "CPU per operation by threshold (modelled)" in page
    assert "(measured)" not in page
    assert fanbench("report", out, "--out", tmp_path / "again.html").returncode == 0
    assert (tmp_path / "again.html").read_text() == page
    assert fanbench(*command).returncode == 2


def advised_after(trials_of):
    """`trials_of` is given the labels of the model's three best."""
    question, candidates = asked(impls=["push", "pull", "grouped"])
    choices = [each.choice for each in candidates.leaders]
    tried = ranked(choices, trials_of(*(each.label for each in choices)), [], None)
    return choices, advised(question, candidates, Confirmation(seeds=[2, 3, 4], machine="", tried=tried))


def test_a_dearer_choice_that_wins_names_the_limit_that_the_cheaper_missed():
    choices, advice = advised_after(
        lambda a, b, c: repeats(a, 1, 1, 1, p99_ms=400) + repeats(b, 1.1, 1.1, 1.1, p99_ms=400) + repeats(c, 2, 2, 2)
    )
    assert (advice.choice, advice.binds) == (choices[2], "get.p99")


def test_a_contender_with_no_valid_trial_is_not_measured_to_fail_and_one_that_failed_is_not_advised():
    choices, advice = advised_after(
        lambda a, b, c: (
            repeats(a, 1, 1, 1, p99_ms=400) + repeats(b, 1, 1, verdict="invalid") + repeats(c, 2, 2, p99_ms=400)
        )
    )
    assert (advice.basis, advice.choice, advice.tied, advice.runner_up) == ("modelled", choices[1], [], None)


def test_undecided_advice_is_no_tie_and_says_how_wide_the_gap_may_be():
    choices, advice = advised_after(
        lambda a, b, c: repeats(a, 1, 1, 1) + repeats(b, 1.2, 1.3, 1.8) + repeats(c, 1.01, 1.02, 1.01)
    )
    assert (advice.outcome, advice.undecided, advice.tied) == ("undecided", [choices[1]], [choices[2]])
    assert f"{choices[1].label} takes 0.83 to 2.41 times" in advice.reasons[1].text


def test_a_finalist_that_crashed_is_said_to_have_crashed():
    choices, advice = advised_after(
        lambda a, b, c: repeats(a, 1, 1) + repeats(a, 1, **CRASHED) + repeats(b, 2, 2, 2) + repeats(c, 9, 9, 9)
    )
    assert (advice.basis, advice.choice, advice.binds) == ("measured", choices[1], "crash")
    assert advice.warnings == [f"{choices[0].label} failed a trial: it crashed. Its run has the details."]


def test_finalists_that_never_drain_are_measured_to_fail():
    _, advice = advised_after(lambda *labels: [each for label in labels for each in repeats(label, 1, 1, **UNDRAINED)])
    assert (advice.basis, advice.outcome, advice.binds) == ("measured", "nothing", "backlog")


def test_a_finalist_is_not_measured_to_meet_the_limits_without_a_valid_trial_of_the_top_accounts_post():
    bursts = repeats("a", 1, verdict="invalid") + repeats("b", 2)
    first, second = ranked([A, B], repeats("a", 1, 1, 1) + repeats("b", 2, 2, 2), bursts, None)
    assert (first.choice, second.meets_limits, second.trials) == (B, False, 0)


@pytest.mark.parametrize(("posts", "duration_s"), [("15", 5), ("1", 17), ("0.01", 60)])
def test_finalists_trials_are_lengthened_to_hold_fifty_posts(posts, duration_s):
    workload = question_of(**SMALL | {"posts": posts, "duration": "5s"}).workload
    assert with_enough_posts(workload, 3).load.duration_s == duration_s


def test_grouped_is_advised_without_fair_scheduling_only_where_a_limit_needs_that():
    def leader(*assignments):
        capped = ("delivery_cap=2000", "workers=4", "group_size=50", "limits={}", *assignments)
        _, candidates = asked(*capped, impls=["grouped"], users="4000", posts="20")
        return candidates, candidates.leaders[0].choice

    candidates, choice = leader()
    assert choice == Choice("grouped", "grouped")
    fair_ms, unfair_ms = (each.slowest_post_ms for each in candidates.forecasts)
    _, choice = leader(f"limits.freshness_celebrity.max={(fair_ms + unfair_ms) / 2:.0f}ms")
    assert choice.settings == {"fair_scheduling": False}
