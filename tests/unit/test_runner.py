"""The runner's logic, on a fake deployer and driver."""

import pytest

from fanbench.core.errors import ServiceError
from fanbench.core.history import NoStatus
from fanbench.core.summary import Drain, LoadWorker
from support.cli import fanbench, strict_json, summary_of
from support.fakes import Behaviour

TINY = ["feed/steady", "--store", "memory", "--users", 50, "--rate", 100, "--duration", "1s", "--warmup", 0]
LATE = Behaviour(lag_ms=50)


@pytest.fixture
def run(fake_trials, tmp_path):
    """The first trials behave as given, and the rest well."""

    def run(*behaviours, impl="push", repeats=1, flags=(), status=0):
        fake_trials.play(*behaviours)
        return summary_of("run", *TINY, "--impl", impl, "--repeats", repeats, *flags, "--out", tmp_path, status=status)

    return run


def verdicts(summary):
    """Of the trials that were kept, and of those that were discarded."""
    return [[trial["verdict"] for trial in summary[kind]] for kind in ("trials", "discarded")]


def test_a_trial_takes_its_steps_in_order_and_checks_the_answers_after_the_servers_stop(run, fake_trials):
    [trial] = run()["trials"]
    assert fake_trials.steps == [
        "start servers",
        "start generators",
        "send",
        "drain",
        "record",
        "stop generators",
        "final reads",
        "stop servers",
        "check",
    ]
    assert trial["checked"]["requests"] == trial["requests"]["ok"] > 0


def test_each_repeat_has_one_trace_for_every_contender_and_every_other_repeat_runs_backwards(run):
    trials = run(impl="push,pull", repeats=3)["trials"]
    assert [trial["contender"] for trial in trials] == ["push", "pull", "pull", "push", "push", "pull"]
    assert [trial["repeat"] for trial in trials] == [0, 0, 1, 1, 2, 2]
    hashes = [trial["trace_sha256"] for trial in trials]
    assert hashes[::2] == hashes[1::2]
    assert len(set(hashes)) == 3


def test_a_trial_with_a_late_generator_is_tried_again_and_both_histories_are_kept(run, tmp_path):
    summary = run(LATE)
    assert verdicts(summary) == [["valid"], ["invalid"]]
    assert len(list(tmp_path.glob("trials/*/history.parquet"))) == 2


def test_a_trial_is_tried_again_only_once(run):
    assert verdicts(run(LATE, LATE, status=3)) == [["invalid"], ["invalid"]]


@pytest.mark.parametrize(
    ("behaviour", "verdict", "status"),
    [
        (Behaviour(crash="the api process ended with status 1"), "wrong", 1),
        (Behaviour(crash="the api process ended with status 1", lag_ms=50), "wrong", 1),
        (Behaviour(wrong_answer="an older post came first", lag_ms=50), "wrong", 1),
        (Behaviour(drain=Drain(False, 5, stuck=True)), "wrong", 1),
        (Behaviour(drain=Drain(False, 5)), "invalid", 3),
        (Behaviour(status=NoStatus.generator_behind), "invalid", 3),
    ],
    ids=["crash", "crash and lag", "wrong answer and lag", "stuck backlog", "slow drain", "unreachable rate"],
)
def test_what_a_second_try_could_hide_or_would_only_repeat_is_not_tried_again(behaviour, verdict, status, run):
    assert verdicts(run(behaviour, status=status)) == [[verdict], []]


def test_a_run_goes_on_after_a_crash_and_the_crash_decides_its_exit_status(run):
    summary = run(Behaviour(crash="gone"), LATE, LATE, impl="push,pull,hybrid", status=1)
    assert (verdicts(summary)[0], summary["complete"]) == (["wrong", "invalid", "valid"], True)


@pytest.mark.parametrize(
    ("latency_ms", "flags", "status"), [(500, [], 0), (500, ["--enforce"], 1), (1, ["--enforce"], 0)]
)
def test_a_missed_limit_fails_a_run_only_when_limits_are_enforced(latency_ms, flags, status, run):
    assert verdicts(run(Behaviour(latency_ms=latency_ms), flags=flags, status=status)) == [["valid"], []]


def test_a_lost_load_worker_ends_the_run_with_its_answers_unchecked(run, fake_trials):
    summary = run(Behaviour(observed={"workers": [LoadWorker("b", 0, 0, lost=True)]}), repeats=2, status=3)
    assert (verdicts(summary), summary["complete"]) == ([["invalid"], []], False)
    assert "check" not in fake_trials.steps


@pytest.mark.parametrize(("interrupts", "complete"), [(1, [True, False]), (2, [True])])
def test_the_first_ctrl_c_saves_the_trial_and_a_second_does_not_wait(interrupts, complete, run, fake_trials):
    summary = run(Behaviour(), Behaviour(interrupts=interrupts), repeats=3, status=130)
    assert ([trial["complete"] for trial in summary["trials"]], summary["complete"]) == (complete, False)
    assert (fake_trials.steps.count("stop servers"), fake_trials.steps.count("final reads")) == (2, 1)


def test_a_contender_that_cannot_start_is_one_message_and_the_earlier_trials_are_kept(fake_trials, tmp_path):
    fake_trials.play(Behaviour(), Behaviour(start_error=ServiceError("no room")))
    done = fanbench("run", *TINY, "--impl", "push,pull", "--out", tmp_path)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, "fanbench: no room")
    assert verdicts(strict_json((tmp_path / "summary.json").read_text())) == [["valid"], []]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--repeats", 3], "it has 2 repeats"),
        (["--impl", "pull"], "its contenders are push"),
        (["--counts"], "one of the two has --counts"),
    ],
)
def test_a_stopped_run_is_not_resumed_on_other_terms(change, cause, run, fake_trials, tmp_path):
    run(Behaviour(interrupts=1), repeats=2, status=130)
    done = fanbench("run", *TINY, "--impl", "push", "--repeats", 2, *change, "--out", tmp_path)
    assert (done.returncode, cause in done.stderr, len(fake_trials.specs)) == (2, True, 1), done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--set", "limits={}"], "has no [limits] to search by"),
        (["--precision", "1%"], "--precision must be from"),
        (["--min-rate", 200, "--max-rate", 100], "--min-rate is above --max-rate"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused_before_any_trial(flags, cause, fake_trials, tmp_path):
    done = fanbench("capacity", *TINY, *flags, "--out", tmp_path)
    assert (done.returncode, cause in done.stderr, fake_trials.specs) == (2, True, []), done.stderr
