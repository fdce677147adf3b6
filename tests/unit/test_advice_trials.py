"""The advisor adds repeats until its finalists are decided. These trials start no servers."""

import time

import pytest
from msgspec.structs import replace

from fanbench.advisor import answer, experiments
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.costs import reference
from fanbench.runner import attempts, fitting
from support.asking import question_of
from support.cli import fanbench, strict_json, summary_of
from support.fakes import Behaviour

pytestmark = pytest.mark.usefixtures("redis_service")

ON_BOTH = ["advise", "--users", "200", "--reads", "30", "--posts", "60", "--duration", "300ms", "--warmup", "0"]
ON_BOTH += ["--set", "limits={}", "--set", "audit.lag=5s"]
ADVISE = [*ON_BOTH, "--impl", "push,pull,grouped", "--store", "redis"]


@pytest.fixture
def measured(fake_trials, monkeypatch):
    """Takes a function from a trial to its CPU, or to None for a trial that was disturbed."""
    run_trial = attempts.run_trial
    monkeypatch.setattr(answer, "_varied", lambda _: ([], []))
    monkeypatch.setattr(experiments, "finalists", lambda candidates: [each.choice for each in candidates.leaders])
    monkeypatch.setattr(attempts, "wait_until_quiet", lambda _: False)

    def use(cpu_ms):
        def with_cpu(*arguments):
            trial = run_trial(*arguments)
            if (cost := cpu_ms(trial)) is None:
                return replace(trial, verdict="invalid", disturbed=True)
            return replace(trial, metrics=trial.metrics | {"cpu": cost})

        monkeypatch.setattr(attempts, "run_trial", with_cpu)

    return use


def steady_trials(folder):
    return strict_json((folder / "final/summary.json").read_text())["trials"]


def test_repeats_are_added_for_undecided_finalists_alone_and_go_on_after_a_stop(measured, fake_trials, tmp_path):
    def cpu_ms(trial):
        return {"push": 1, "grouped": 1.2 + 0.03 * (-1) ** trial.repeat, "pull": 9}[trial.impl]

    measured(cpu_ms)
    fake_trials.script = lambda spec: Behaviour(interrupts=int(spec.repeat == 3 and spec.label == "push"))
    assert fanbench(*ADVISE, "--out", tmp_path).returncode == 130
    kept = [each for each in steady_trials(tmp_path) if each["complete"]]
    fake_trials.script = lambda spec: Behaviour()

    advice = summary_of(*ADVISE, "--out", tmp_path)
    assert (advice["outcome"], advice["choice"]["label"], advice["basis"]) == ("recommended", "push", "measured")
    trials = steady_trials(tmp_path)
    labels = [each["contender"] for each in trials]
    assert trials[: len(kept)] == kept
    assert labels.count("push") == labels.count("grouped") == advice["trials"]["repeats"] > labels.count("pull") == 3
    assert len({each["trace_sha256"] for each in trials}) == advice["trials"]["repeats"]


@pytest.mark.slow
def test_a_budget_that_was_given_ends_the_trials_undecided(measured, fake_trials, monkeypatch, tmp_path):
    now = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 3600 * sum(each.repeat == 1 for each in fake_trials.specs))
    measured(lambda trial: 1 + 0.3 * (trial.impl == "push") * (-1) ** trial.repeat)
    advice = summary_of(*ADVISE, "--budget", "1h", "--out", tmp_path)
    assert (advice["outcome"], advice["trials"]["repeats"]) == ("undecided", 2)
    assert "The budget ended before the usual trials were made." in advice["warnings"]


def test_nothing_is_advised_on_a_machine_that_stays_busy(measured, tmp_path):
    measured(lambda trial: None)
    advice = summary_of(*ADVISE, "--out", tmp_path, status=3)
    assert (advice["outcome"], advice["choice"], advice["complete"]) == ("untrusted", None, False)
    assert advice["headline"].startswith("Nothing can be concluded")


def test_finalists_on_both_stores_are_calibrated_and_tried_at_the_given_round_trip(measured, fake_trials, tmp_path):
    measured(lambda trial: 1 if (trial.impl, trial.store) == ("pull", "memory-log") else 3)
    advice = summary_of(*ON_BOTH, "--impl", "pull", "--store-rtt", "500us", "--repeats", "2", "--out", tmp_path)
    assert (advice["basis"], advice["choice"]["label"]) == ("measured", "pull on memory-log")
    steps = {(spec.folder.relative_to(tmp_path).parts[0], spec.contender.store) for spec in fake_trials.specs}
    on_both = {(step, store) for step in ("final-burst", "final") for store in ("redis", "memory-log")}
    assert steps == {("calibration", "redis"), ("calibration-memory-log", "memory-log"), *on_both}
    assert {spec.workload.store.rtt_s for spec in fake_trials.specs} == {0.0005}


def modelled(*assignments, impls, **flags):
    question = question_of(*assignments, store="redis", **flags).with_rare_burst()
    return Candidates(question.scenario, impls, {"redis": reference()}, to_size=question.to_size)


def test_a_cheaper_choice_that_is_too_close_to_call_is_the_first_finalist():
    def with_limit(freshness):
        capped = ("delivery_cap=1000", "post_cache=0", "timeline_cache=0")
        feed = {"users": "3000", "celebrity": "2000", "reads": "2000", "posts": "1"}
        return modelled(*capped, impls=["push", "pull"], freshness=freshness, **feed)

    candidates = with_limit(f"{with_limit('1m')['push'].slowest_post_ms:.0f}ms")
    assert (candidates.leaders[0].choice.label, candidates["push"].verdict) == ("pull", "too_close")
    assert [each.label for each in experiments.finalists(candidates)] == ["push", "pull"]


@pytest.fixture(scope="module")
def too_large():
    """The arguments for a feed that cannot be run, with the limit on freshness at what the model expects of push."""
    feed = {"users": "2M", "celebrity": "100k", "reads": "30", "posts": "1"}
    assignments = ("dataset.mean_followers=5", "delivery_cap=50000", "audit.lag=5s")
    limit_ms = modelled(*assignments, impls=["push"], freshness="1m", **feed)["push"].slowest_post_ms
    feed |= {"freshness": f"{limit_ms:.0f}ms", "impl": "push", "store": "redis", "store-rtt": "500us"}
    feed |= {"duration": "300ms", "warmup": "0", "repeats": "2"}
    flags = [word for name, value in feed.items() for word in (f"--{name}", value)]
    return ["advise", *flags, *(word for each in assignments for word in ("--set", each))]


@pytest.mark.parametrize(("delay_ms", "outcome"), [(1, "recommended"), (4000, "nothing")])
def test_the_top_accounts_real_post_settles_a_close_call(measured, fake_trials, too_large, tmp_path, delay_ms, outcome):
    measured(lambda trial: 1)
    fake_trials.script = lambda spec: Behaviour(latency_ms=delay_ms if spec.workload.events else 1)
    advice = summary_of(*too_large, "--out", tmp_path)
    [post], workload = advice["trials"]["top_posts"], fake_trials.specs[-1].workload
    assert (advice["outcome"], bool(advice["close_calls"])) == (outcome, outcome == "nothing")
    assert (post["followers"], workload.dataset["celebrities"]) == (100_000, [100_000])
    assert (workload.settings["delivery_cap"], workload.dataset["users"]) == (50_000, 10_000)
    assert {spec.workload.store.rtt_s for spec in fake_trials.specs} == {0.0005}
    assert "A real post to 100,000 followers" in advice["reasons"][-1]["text"]


@pytest.mark.slow
@pytest.mark.parametrize("lacking", ["budget", "machine"])
def test_a_post_that_does_not_fit_is_left_too_close_to_call(measured, too_large, monkeypatch, tmp_path, lacking):
    measured(lambda trial: 1)
    if lacking == "machine":
        sizes = iter([1e12, 1e12])
        monkeypatch.setattr(fitting, "available_memory_bytes", lambda: next(sizes, 0))
    advice = summary_of(*too_large, *["--set", "budget=1s"] * (lacking == "budget"), "--out", tmp_path)
    assert (advice["outcome"], advice["trials"]["top_posts"]) == ("nothing", [])
    assert any("post was not measured" in each and lacking in each for each in advice["warnings"])
