"""A run adds repeats until it has decided, on a fake deployer and driver."""

import socket
from collections import Counter
from contextlib import ExitStack
from itertools import count

import pytest

from fanbench.core.machine_load import MachineLoad
from fanbench.runner import attempts
from support.cli import fanbench, summary_of
from support.fakes import Behaviour

NEIGHBOUR = MachineLoad(cores=2, watched_s=1, others_peak_cores=2, delay_s=0.5, worst_delay_s=0.5)
DISTURBED = Behaviour(latency_ms=500, observed={"machine": NEIGHBOUR})
WOBBLE = [1, 1.1, 0.92, 1.06, 0.95, 1.03, 0.9, 1.08, 0.97, 1.01]


@pytest.fixture
def workload(tmp_path):
    path = tmp_path / "site.toml"
    load = '{ rate = 20, duration = "1s", warmup = 0, arrivals = "constant" }'
    path.write_text(f'system = "http"\nload = {load}\n[[requests]]\npath = "/"\n')
    return path


@pytest.fixture
def listening():
    """A run connects to each target before its first trial."""
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        yield [f"http://127.0.0.1:{server.getsockname()[1]}" for server in servers]


@pytest.fixture
def command(fake_trials, listening, workload, tmp_path):
    """Each contender's latency is a function of the repeat."""

    def command(*latencies_ms):
        urls = listening[: len(latencies_ms)]

        def behaviour(spec):
            given = latencies_ms[urls.index(spec.contender.settings["url"].rstrip("/"))](spec.repeat)
            return given if isinstance(given, Behaviour) else Behaviour(latency_ms=given)

        fake_trials.script = behaviour
        return ["run", workload, *(word for url in urls for word in ("--target", url)), "--out", tmp_path / "run"]

    return command


def steady(latency_ms):
    return lambda repeat: latency_ms


def wobbling(latency_ms):
    return lambda repeat: latency_ms * WOBBLE[repeat % len(WOBBLE)]


def repeats_of(summary):
    return list(Counter(trial["contender"] for trial in summary["trials"]).values())


def outcomes(summary):
    return [pair["outcome"] for pair in summary["pairs"] if pair["metric"] == "latency.p50"]


def test_repeats_go_to_the_contenders_that_are_still_undecided(command):
    summary = summary_of(*command(steady(10), wobbling(12.5), steady(100)))
    close, _, far = repeats_of(summary)
    assert (3 < close < 10, far, outcomes(summary)) == (True, 3, ["a_better"] * 3)
    assert (summary["complete"], summary["stopping"]["out_of_budget"]) == (True, [])


def test_what_cannot_be_decided_ends_with_the_budget_and_says_so(command):
    done = fanbench(*command(steady(10), wobbling(10.5)))
    assert done.returncode == 0
    assert "Repeats: 10 of each contender. Some comparisons are still undecided" in done.stdout


@pytest.mark.parametrize(("flags", "repeats"), [(["--repeats", 2], 2), (["--repeats", 4, "--budget", "1ms"], 4)])
def test_a_number_of_repeats_is_exact(flags, repeats, command):
    summary = summary_of(*command(steady(10), wobbling(10.5)), *flags)
    assert (repeats_of(summary), summary["stopping"]) == ([repeats] * 2, None)


@pytest.mark.parametrize(
    ("flags", "repeats"),
    [(["--budget", "1ms"], 1), (["--set", "budget=1ms"], 3), (["--set", "repeats=2", "--budget", "1ms"], 1)],
)
def test_the_flag_is_a_hard_bound_and_the_workloads_budget_leaves_three_repeats(flags, repeats, command):
    assert repeats_of(summary_of(*command(steady(10), wobbling(10.5)), *flags)) == [repeats] * 2


def test_a_contender_that_crashed_gets_no_more_repeats(command):
    summary = summary_of(*command(steady(10), steady(Behaviour(crash="gone"))), status=1)
    assert (repeats_of(summary), outcomes(summary)) == ([3, 1], ["undecided"])


def test_a_stopped_run_resumes_to_the_same_repeats(command):
    tries = count()

    def stopped_once(repeat):
        return Behaviour(interrupts=1) if repeat == 3 and not next(tries) else wobbling(12.5)(repeat)

    arguments = command(steady(10), stopped_once, steady(100))
    assert not summary_of(*arguments, status=130)["complete"]
    summary = summary_of(*arguments)
    close, also_close, far = repeats_of(summary)
    assert (close > 3, also_close, far, outcomes(summary)) == (True, close, 3, ["a_better"] * 3)


def test_a_disturbed_trial_is_made_again_and_a_stall_on_a_quiet_machine_is_not(command, monkeypatch):
    monkeypatch.setattr(attempts, "wait_until_quiet", lambda longest_s: True)
    first = iter([DISTURBED] * 4)
    summary = summary_of(*command(lambda _: next(first, 10), steady(500)), "--repeats", 2)
    assert sorted(trial["latency_ms"]["p99"] for trial in summary["trials"]) == pytest.approx([10, 10, 500, 500], 0.01)
    assert [trial["disturbed"] for trial in summary["discarded"]] == [True] * 4


@pytest.mark.parametrize(("quietens", "trials"), [(False, 3), (True, attempts.MOST_DISTURBED)])
def test_a_machine_that_stays_busy_gives_no_conclusion_and_the_run_can_be_resumed(
    quietens, trials, command, fake_trials, monkeypatch
):
    monkeypatch.setattr(attempts, "wait_until_quiet", lambda longest_s: quietens)
    done = fanbench(*command(steady(DISTURBED), steady(DISTURBED)))
    assert (done.returncode, len(fake_trials.specs)) == (3, trials)
    assert "Machine too busy: Other work on the machine disturbed this run, so nothing can be concluded" in done.stdout
    summary = summary_of(*command(steady(10), steady(20)))
    assert (repeats_of(summary), outcomes(summary), len(summary["discarded"])) == ([3, 3], ["a_better"], trials)


def test_the_demo_takes_the_budget_that_its_result_suggests(fake_trials, tmp_path):
    small = ["--set", "store=memory", "--set", "impls=push,pull", "--set", "dataset.mean_followers=2"]
    assert repeats_of(summary_of("demo", *small, "--budget", "1ms", "--out", tmp_path)) == [1, 1]
