import pytest

from fanbench.advisor.experiments import with_enough_posts
from fanbench.advisor.finalists import ranked, still_undecided
from fanbench.advisor.forecast import Choice
from fanbench.advisor.prices import Prices
from fanbench.analysis.findings import findings
from fanbench.core.summary import NO_SAMPLES, Counterexample, Drain, LimitResult, Requests, Stopping
from fanbench.core.warm_up import WarmUp
from support.asking import question_of
from support.summaries import run_of, trial

A, B = Choice("a", "push"), Choice("b", "pull")
CPU_ALONE = Prices(gb=0)
UNDRAINED = {"verdict": "invalid", "unverified": True, "drain": Drain(False, 60)}
COLD = {"warm_up": WarmUp(seconds=60, steady=False)}
UNSAMPLED = {"limits": [LimitResult("freshness.p99", 2000, None, False, f"freshness {NO_SAMPLES}")]}
CRASHED = {"verdict": "wrong", "counterexamples": [Counterexample("crash", "a worker exited")]}


def repeats(label, *cpus_ms, p99_ms=10, memory_mb=100, **changes):
    changes = {"drain": Drain(True, 0)} | changes
    return [
        trial(label, p99_ms, repeat, metrics={"cpu": cpu_ms, "memory": memory_mb}, **changes)
        for repeat, cpu_ms in enumerate(cpus_ms)
    ]


def rank(choices, steady, bursts=None, memory_limit_bytes=None, prices=CPU_ALONE, stopping=None):
    return ranked(choices, steady, bursts, memory_limit_bytes, prices, stopping)


@pytest.mark.parametrize(
    ("other", "outcome"),
    [((1.2, 2.41, 4.79), "worse"), ((1.03, 2.061, 4.119), "equivalent"), ((1.2, 1.9, 4.1), "undecided")],
)
def test_finalists_are_compared_repeat_by_repeat(other, outcome):
    tried = rank([B, A], repeats("a", 1, 2, 4) + repeats("b", *other))
    assert [(each.choice, each.outcome) for each in tried] == [(A, None), (B, outcome)]
    assert still_undecided(tried) == (["a", "b"] if outcome == "undecided" else [])


def test_an_interval_allows_for_repeats_that_were_added_while_it_was_watched():
    trials = repeats("a", 1, 1, 1) + repeats("b", 1.17, 1.2, 1.23)
    stoppings = [None, Stopping(900), Stopping(900, ["a", "b"])]
    assert [rank([A, B], trials, stopping=each)[1].outcome for each in stoppings] == ["worse", "undecided", "worse"]


def test_a_finalist_that_was_settled_on_light_traces_does_not_overtake_the_leader():
    first, second = rank([B, A], repeats("a", 1, 1, 1, 9, 9) + repeats("b", 2, 2, 2))
    assert (first.choice, second.outcome) == (A, "worse")


def test_a_finalist_that_was_still_warming_up_is_not_found_worse_or_to_miss_a_limit():
    tried = rank([A, B], repeats("a", 1, 1, 1) + repeats("b", 2, 2, 2, **COLD))
    assert (tried[1].trials, tried[1].outcome, still_undecided(tried)) == (0, None, [])
    _, slow = rank([A, B], repeats("a", 1, 1, 1) + repeats("b", 2, 2, 2, p99_ms=400, **COLD))
    assert (slow.trials, slow.causes) == (0, [])


@pytest.mark.parametrize(
    ("steady", "bursts", "cause"),
    [
        (repeats("a", 1, 1, 1, p99_ms=400), None, "get.p99"),
        (repeats("a", 1, 1) + repeats("a", 1, p99_ms=400), None, "get.p99"),
        (repeats("a", 1, 1, 1, overloaded=True), None, "overloaded"),
        (repeats("a", 1, 1, 1, requests=Requests(1000, 900)), None, "errors"),
        (repeats("a", 1, 1, 1), repeats("a", 1, p99_ms=400), "get.p99"),
        (repeats("a", 1, 1, 1, memory_mb=900), None, "memory"),
        (repeats("a", 1, 1, 1, drain=Drain(False, 60)), None, "backlog"),
        (repeats("a", 1, 1, 1, **UNDRAINED), None, "backlog"),
        (repeats("a", 1, 1, 1), repeats("a", 1, **UNDRAINED), "backlog"),
        (repeats("a", 1, 1) + repeats("a", 1, **CRASHED), None, "crash"),
    ],
)
def test_the_cheapest_does_not_win_if_it_misses_a_limit(steady, bursts, cause):
    bursts = bursts and bursts + repeats("b", 2)
    first, second = rank([A, B], steady + repeats("b", 2, 2, 2), bursts, 500_000_000)
    assert (first.choice, first.meets_limits, second.meets_limits, second.causes) == (B, True, False, [cause])


def test_one_wrong_answer_rules_a_finalist_out_and_an_invalid_trial_counts_for_nothing():
    wrong = [*repeats("a", 1, 1), *repeats("a", 1, verdict="wrong")]
    first, second = rank([A, B], wrong + repeats("b", 2, 2) + repeats("b", 50, verdict="invalid"))
    assert (first.choice, first.trials, first.cpu_ms, second.wrong, second.meets_limits) == (B, 2, 2, True, False)


@pytest.mark.parametrize("own", [[], repeats("a", 1, verdict="invalid"), repeats("a", 1, **COLD)])
def test_a_finalist_is_not_measured_to_meet_the_limits_without_a_valid_trial_of_the_top_accounts_post(own):
    bursts = own + repeats("b", 2)
    first, second = rank([A, B], repeats("a", 1, 1, 1) + repeats("b", 2, 2, 2), bursts)
    assert (first.choice, second.meets_limits, second.trials) == (B, False, 0)


@pytest.mark.parametrize(("posts", "duration_s"), [("15", 5), ("1", 17), ("0.01", 60)])
def test_finalists_trials_are_lengthened_to_hold_fifty_posts(posts, duration_s):
    workload = question_of(users="1000", reads="300", posts=posts, duration="5s").workload
    assert with_enough_posts(workload, 3).load.duration_s == duration_s


@pytest.mark.parametrize(
    ("trials", "meets"),
    [
        (repeats("a", 1, 1, 1), True),
        (repeats("a", 1, 1, 1, 1) + repeats("a", 1, p99_ms=51), False),
        (repeats("a", 1, 1) + repeats("a", 1, p99_ms=400, verdict="invalid"), True),
        (repeats("a", 1, 1) + repeats("a", 1, p99_ms=400, **COLD), True),
        (repeats("a", 1, 1, **COLD), False),
        (repeats("a", 1, 1, **UNSAMPLED), False),
    ],
)
def test_a_finalist_meets_the_limits_exactly_when_a_run_says_so(trials, meets):
    [limits] = [each.text for each in findings(run_of(trials + repeats("b", 1)).summary) if each.topic == "Limits"]
    assert (rank([A], trials)[0].meets_limits, limits.startswith("a and b meet every limit")) == (meets, meets)


def test_a_limit_that_only_the_burst_has_samples_for_is_judged_there():
    [tried] = rank([A], repeats("a", 1, 1, **UNSAMPLED), repeats("a", 1))
    assert (tried.meets_limits, tried.limited_ms["freshness.p99"]) == (True, 800)


@pytest.mark.parametrize(("gb_price", "winner", "cost"), [(1, A, 12.5 + 2), (10, B, 15 + 1)])
def test_the_prices_decide_between_less_cpu_and_less_memory(gb_price, winner, cost):
    trials = repeats("a", 1, 1, 1, memory_mb=2000) + repeats("b", 1.2, 1.2, 1.2, memory_mb=100)
    first, second = rank([A, B], trials, prices=Prices(25, gb_price))
    assert (first.choice, first.cost, second.ratio) == (winner, cost, pytest.approx(second.cost / cost, abs=1e-4))
