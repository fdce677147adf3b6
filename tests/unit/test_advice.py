import shlex

import msgspec
import pytest

from fanbench.advisor.advice import Confirmation
from fanbench.advisor.answer import advice_of
from fanbench.advisor.finalists import ranked
from fanbench.advisor.forecast import CPU_RATIO, MEMORY_FIGURE, Accuracy, ModelError
from fanbench.advisor.margins import POSTS, Variations
from fanbench.advisor.model.candidates import Candidates, choice_of
from fanbench.advisor.model.costs import Calibration, reference
from fanbench.advisor.model.work import STRATEGIES
from fanbench.advisor.prices import Prices
from fanbench.cli.workload_flags import WorkloadFlags
from fanbench.core.summary import Counterexample, Drain
from support.asking import question_of
from support.cli import fanbench, strict_json, summary_of
from support.summaries import trial

SMALL = {"users": "1000", "reads": "300", "posts": "15", "store": "redis"}
LARGE = {"users": "2M", "celebrity": "800k", "reads": "3000", "posts": "100", "store_rtt": "0.5ms", "store": None}
UNDRAINED = {"verdict": "invalid", "unverified": True, "drain": Drain(False, 60)}
CRASHED = {"verdict": "wrong", "counterexamples": [Counterexample("crash", "a worker exited")]}


def repeats(label, *cpus_ms, p99_ms=10, memory_mb=100, **changes):
    changes = {"drain": Drain(True, 0)} | changes
    return [
        trial(label, p99_ms, repeat, metrics={"cpu": cpu_ms, "memory": memory_mb}, **changes)
        for repeat, cpu_ms in enumerate(cpus_ms)
    ]


def asked(*assignments, impls=STRATEGIES, prices=None, calibration=reference, **flags):
    question = question_of(*assignments, **SMALL | flags).for_advice(prices or Prices())
    calibrations = {store: calibration(store) for store in question.stores}
    return question, Candidates(question.scenario, impls, calibrations, question.prices, question.to_size)


def advised(question, candidates, trials=None, command="", complete=False):
    return advice_of(question, candidates, reference().accuracy, command, trials=trials, complete=complete)


def by_cpu(choices, trials):
    return ranked(choices, trials, None, None, Prices(gb=0))


def reason(advice, topic):
    return next(each.text for each in advice.reasons if each.topic == topic)


def test_trials_overrule_the_model():
    question, candidates = asked()
    favourite, other = (each.choice for each in (candidates.leaders[0], candidates.leaders[-1]))
    tried = by_cpu([favourite, other], repeats(favourite.label, 2, 2, 2) + repeats(other.label, 1, 1.01, 1))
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
    _, candidates = asked("timeline_cache=0", impls=["push", "pull"], prices=Prices(gb=0), users="5000", posts="3")
    winner, scenario = candidates.winners[0].choice, candidates.scenario

    def winners(posts_per_s):
        return [each.choice for each in candidates.at(scenario.at_rates(scenario.reads_per_s, posts_per_s)).winners]

    posts = next(margin for margin in Variations(candidates).margins(winner) if margin.input == POSTS)
    assert (winner.impl, posts.winner_above) == ("push", "pull")
    assert winner in winners(0.95 * posts.high)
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
    command = ["advise", "--histogram", histogram, "--reads", "20k", "--posts", "1", "--no-trials", "--out", out]
    command += ["--impl", "push,pull,hybrid", "--set", "delivery_cap=2000", "--freshness", "1s", "--gb-price", "0"]
    advice = summary_of(*command)
    assert (advice["basis"], advice["trials"], advice["complete"]) == ("modelled", None, True)
    assert {reason["figures"] for reason in advice["reasons"]} == {"modelled"}
    assert figures_in(advice | {"prices": None}) == []
    assert advice["choice"]["impl"] != "push"
    assert len({cell["winners"][0]["impl"] for cell in advice["model"]["map"] if cell["winners"]}) > 1
    assert strict_json((out / "advice.json").read_text()) == advice

    page = (out / "dashboard.html").read_text()
    assert "by threshold (modelled)" in page
    assert "(measured)" not in page
    assert fanbench("report", out, "--out", tmp_path / "again.html").returncode == 0
    assert (tmp_path / "again.html").read_text() == page
    assert fanbench(*command).returncode == 2


def advised_after(trials_of):
    """`trials_of` is given the labels of the model's three best."""
    question, candidates = asked(impls=["push", "pull", "grouped"])
    choices = [each.choice for each in candidates.leaders]
    tried = by_cpu(choices, trials_of(*(each.label for each in choices)))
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
    assert f"{choices[1].label} costs 0.83 to 2.41 times" in reason(advice, "Undecided").lower()


def test_a_finalist_that_crashed_is_said_to_have_crashed():
    choices, advice = advised_after(
        lambda a, b, c: repeats(a, 1, 1) + repeats(a, 1, **CRASHED) + repeats(b, 2, 2, 2) + repeats(c, 9, 9, 9)
    )
    assert (advice.basis, advice.choice, advice.binds) == ("measured", choices[1], "crash")
    assert advice.warnings == [f"{choices[0].label} failed a trial: it crashed. Its run has the details."]


def test_finalists_that_never_drain_are_measured_to_fail():
    _, advice = advised_after(lambda *labels: [each for label in labels for each in repeats(label, 1, 1, **UNDRAINED)])
    assert (advice.basis, advice.outcome, advice.binds) == ("measured", "nothing", "backlog")


def test_grouped_is_advised_without_fair_scheduling_only_where_a_limit_needs_that():
    def leader(*assignments):
        capped = ("delivery_cap=2000", "workers=4", "group_size=50", "limits={}", *assignments)
        _, candidates = asked(*capped, impls=["grouped"], users="4000", posts="20")
        return candidates, candidates.leaders[0].choice

    candidates, choice = leader("limits.freshness_celebrity.max=1min")
    assert choice == choice_of("grouped")
    fair_ms, unfair_ms = (each.demands[-1].high for each in candidates.forecasts)
    _, choice = leader(f"limits.freshness_celebrity.max={(fair_ms + unfair_ms) / 2:.0f}ms")
    assert choice.settings == {"fair_scheduling": False}


def freshness_of(forecast):
    return next(each for each in forecast.demands if each.name == "freshness.p99")


def test_a_limit_within_the_models_error_is_not_called_met_and_the_trial_that_settles_it_is_a_valid_run():
    flags = LARGE | {"store": "redis", "impls": ["push"]}
    likely_ms = freshness_of(asked(**flags)[1]["push"]).value
    advice = advised(*asked(**flags, freshness=f"{1.01 * likely_ms:.0f}ms"))
    assert (advice.outcome, advice.choice, advice.deployment) == ("nothing", None, None)
    assert advice.headline.startswith("Nothing is known to meet")
    assert [each.verdict for each in advice.options] == ["too_close"]
    (call,) = advice.close_calls
    assert (call.choice.impl, call.limit) == ("push", "freshness.p99")
    _, verb, name, *words = shlex.split(call.command)
    assignments = [value for flag, value in zip(words[::2], words[1::2], strict=True) if flag == "--set"]
    workload = WorkloadFlags(assignments=assignments).resolve(name, has_targets=False)
    assert (verb, workload.dataset["celebrities"], workload.store.rtt_s) == ("run", [800_000], 0.0005)
    assert workload.limits["freshness.p99"] == pytest.approx(1.01 * likely_ms / 1000, abs=0.001)

    assert advised(*asked(**flags, freshness=f"{3 * likely_ms:.0f}ms")).choice.impl == "push"
    missed = advised(*asked(**flags, freshness=f"{likely_ms / 3:.0f}ms"))
    assert (missed.close_calls, missed.binds) == ([], "freshness.p99")


def test_where_the_feed_fits_this_machine_the_same_question_with_trials_settles_a_close_call():
    memory_mb = asked(impls=["pull"])[1]["pull"].memory_mb
    command = "fanbench advise --users 1000 --no-trials --markdown a.md --json"
    advice = advised(*asked(impls=["pull"], memory=f"{memory_mb:.0f}MB"), command=command)
    assert [(each.limit, each.command) for each in advice.close_calls] == [
        ("memory", "fanbench advise --users 1000 --json")
    ]


def test_a_gap_within_the_models_error_is_a_tie_that_still_commits_to_the_cheaper():
    def outcome(error):
        def calibration(store):
            errors = [ModelError(figure, 20, error, error) for figure in (CPU_RATIO, MEMORY_FIGURE)]
            return Calibration(reference(store).costs, Accuracy("", "", errors))

        question, candidates = asked(impls=["push", "pull"], calibration=calibration, posts="300", prices=Prices(gb=0))
        advice = advised(question, candidates)
        return (
            advice.outcome,
            advice.choice.impl,
            candidates.cost(candidates["push"]) / candidates.cost(candidates["pull"]),
        )

    gap = outcome(0)[2] - 1
    assert outcome(0.9 * gap)[:2] == ("recommended", "pull")
    assert outcome(1.1 * gap)[:2] == ("tie", "pull")


def test_near_ties_go_to_headroom_then_memory_then_simplicity():
    _, candidates = asked(impls=["push", "grouped"], prices=Prices(gb=0))

    def choice(push_mb=100, push_high_ms=100):
        def change(each):
            is_push = each.choice.impl == "push"
            demand = msgspec.structs.replace(freshness_of(each), high=push_high_ms if is_push else 100)
            figures = {"cores": {"api": 1.02 if is_push else 1}, "memory_mb": push_mb if is_push else 100}
            return msgspec.structs.replace(each, demands=[demand], **figures)

        return candidates.revised(change).leaders[0].choice.label

    assert choice() == "push"
    assert choice(push_mb=150) == "grouped"
    assert choice(push_mb=50, push_high_ms=4900) == "grouped"


def test_prices_decide_between_cpu_and_memory_and_both_ends_are_unbeaten():
    flags = LARGE | {"store": "redis", "impls": ["pull", "hybrid"], "posts": "10", "reads": "30k"}
    by_cores, by_memory = (advised(*asked(**flags, prices=each)) for each in (Prices(gb=0), Prices(0.001, 10)))
    assert (by_cores.choice.impl, by_memory.choice.impl) == ("hybrid", "pull")
    assert [each.is_unbeaten for each in by_cores.options] == [True, True]
    assert reason(by_cores, "Least memory").startswith("Pull meets the limits in")


def test_a_deployment_has_headroom_and_the_workers_that_freshness_needs_are_paid_for():
    flags = LARGE | {"store": "redis", "impls": ["grouped"]}
    slow, quick = (advised(*asked("delivery_cap=20k", **flags, freshness=limit)) for limit in ("10min", "3s"))
    for each in (slow.deployment, quick.deployment):
        assert each.cores == each.api_processes + each.workers + each.shards >= 2 * each.used_cores
        assert each.memory_bytes > 1.25 * each.used_memory_bytes
        assert each.monthly_cost == pytest.approx(25 * each.cores + 3.5 * each.memory_bytes / 1e9)
    needed = 800_000 / 20_000 / 3
    assert slow.deployment.workers < needed < quick.deployment.workers < 4 * needed
    assert quick.deployment.used_cost > slow.deployment.used_cost + 10 * (needed - slow.deployment.workers)
    fixed = advised(*asked("delivery_cap=20k", "workers=4", **flags, freshness="3s"))
    assert (fixed.outcome, fixed.options[0].deployment.workers) == ("nothing", 4)


@pytest.mark.parametrize(
    ("assignments", "store", "stores"),
    [
        ([], None, ("redis", "memory-log")),
        ([], "redis", ("redis",)),
        (["store=redis"], None, ("redis",)),
        (["store.shards=3"], None, ("redis",)),
        ([], "memory-log", ("memory-log",)),
    ],
)
def test_memory_log_is_a_candidate_unless_the_store_was_given(assignments, store, stores):
    assert question_of(*assignments, **LARGE | {"store": store}).stores == stores


def test_the_advice_says_what_was_assumed_and_what_memory_log_means():
    advice = advised(*asked(**LARGE | {"store": "memory-log"}))
    assert {"2,000,000 users", "0.5 ms to the store"} <= set(advice.given)
    assert {"200 followers on average", "3 days of posts kept", "freshness p99 under 5 s"} <= set(advice.assumptions)
    assert "each API process holds all the data" in reason(advice, "Store")
    other = advised(*asked("dataset.mean_followers=50", **LARGE | {"store_rtt": None}, freshness="5s"))
    assert "50 followers on average" in other.given
    assert "no network delay to the store" in other.assumptions
    assert not any("followers" in each or "freshness" in each for each in other.assumptions)


def test_the_map_has_the_answer_at_the_given_inputs_and_its_quick_search_agrees_there():
    question, candidates = asked(**LARGE)
    advice = advised(question, candidates, complete=True)
    (cell,) = [each for each in advice.model.map if each.is_given]
    assert (cell.reads_per_post, cell.celebrity_followers, cell.winners[0]) == (30, 800_000, advice.choice)
    quick = candidates.at(question.scenario, [advice.deployment.threshold_followers or 1])
    assert quick.winners[0].choice == advice.choice
    assert all(each.low <= each.given <= each.high for each in advice.model.margins)


@pytest.mark.parametrize("flags", [["--core-price", "0"], ["--gb-price", "-1"], ["--store-rtt", "soon"]])
def test_bad_prices_and_round_trips_are_refused(flags, tmp_path):
    refused = fanbench("advise", "--no-trials", "--out", tmp_path / "advice", *flags)
    assert (refused.returncode, flags[0] in refused.stderr) == (2, True)
