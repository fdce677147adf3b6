"""The test for a steady state, on series whose truth is known."""

import math

import numpy as np
import pytest

from fanbench.analysis.steady_state import SteadyState, Window

SEEDS = range(10)
CAP_S = 118


def warmed(cost_s, seed, noise=0.1, has_cpu=True, cap_s=CAP_S):
    """Runs a closed loop against a server whose requests take `cost_s(t)`, and returns when it ended."""
    random, state, now_s = np.random.default_rng(seed), SteadyState(), 0.0
    while not state.is_steady and now_s < cap_s:
        length_s = min(1.0, max(0.1, 20 * cost_s(now_s)))
        cost = cost_s(now_s := now_s + length_s)
        latency, cpu = cost * random.lognormal(0, [noise, noise / 2])
        state.add(Window(now_s, max(1, round(length_s / cost)), 4 * latency, cpu * has_cpu))
    return now_s, state


def test_a_quick_server_that_is_steady_at_once_is_warmed_for_about_a_second_and_only_once():
    runs = [warmed(lambda _: 0.0003, seed) for seed in range(200)]
    seconds = [ended_s for ended_s, _ in runs]
    assert np.median(seconds) < 1
    assert max(seconds) < 4
    assert all(state.verdict() for _, state in runs)
    assert sum(state.was_cold() for _, state in runs) <= 4


@pytest.mark.parametrize("cost_s", [0.05, 5.0])
def test_a_server_that_will_never_be_quick_does_not_sit_out_the_cap(cost_s):
    seconds = [warmed(lambda _: cost_s, seed)[0] for seed in SEEDS]
    assert np.median(seconds) < 12
    assert max(seconds) < 40


@pytest.mark.parametrize("has_cpu", [True, False])
@pytest.mark.parametrize(
    "cost_s",
    [lambda t: 0.005 * (1 + 4 * math.exp(-t / 15)), lambda t: 0.005 * max(1, (60 / (t + 0.1)) ** 0.6)],
    ids=["exponential", "power"],
)
def test_a_server_that_improves_for_a_minute_is_warmed_until_it_is_near_its_best(cost_s, has_cpu):
    runs = [warmed(cost_s, seed, noise=0.05, has_cpu=has_cpu) for seed in SEEDS]
    assert all(cost_s(ended_s) < 1.1 * 0.005 and ended_s < CAP_S for ended_s, _ in runs)
    assert all(state.verdict() and state.was_cold() for _, state in runs)


def test_a_step_down_is_followed_by_a_stretch_without_one():
    for seed in SEEDS:
        ended_s, state = warmed(lambda t: 0.02 if t < 8 else 0.005, seed)
        assert 13 < ended_s < 45
        assert (state.verdict(), state.was_cold()) == (True, True)


def test_a_pause_in_the_improvement_is_not_taken_for_its_end():
    def cost_s(t):
        return 0.04 if t < 5 else 0.02 if t < 40 else 0.01

    assert all(55 < warmed(cost_s, seed)[0] < 90 for seed in SEEDS)


def test_a_neighbour_that_slows_the_first_replies_does_not_make_a_server_look_cold():
    state, tenths = SteadyState(), 0
    while not state.is_steady:
        tenths += 1
        state.add(Window(tenths / 10, 100, 0.02 if tenths < 14 else 0.004, 0.001))
    assert (tenths < 50, state.was_cold()) == (True, False)


def test_a_server_that_gets_slower_is_not_waited_for():
    assert all(warmed(lambda t: 0.0003 * (1 + t), seed)[0] < 2 for seed in SEEDS)


def test_a_server_that_is_still_improving_at_the_cap_is_not_steady():
    states = [warmed(lambda t: 0.1 * math.exp(-t / 40), seed, cap_s=60)[1] for seed in SEEDS]
    assert [state.verdict() for state in states] == [False] * len(SEEDS)


def test_a_warm_up_that_is_too_short_to_tell_gives_no_verdict():
    _, state = warmed(lambda _: 0.05, 0, cap_s=3)
    assert (state.verdict(), state.was_cold()) == (None, True)


def test_a_plain_fall_shows_even_in_a_warm_up_that_is_too_short_for_the_usual_test():
    _, state = warmed(lambda t: 0.05 - 0.008 * t, 0, cap_s=5)
    assert state.verdict() is False
