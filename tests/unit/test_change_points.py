import numpy as np
import pytest

from change_points import NOISE, RUNS, flat, normal, planted
from fanbench.analysis.change_points import change_points


def noisy(*levels, noise=0.02):
    """Each level is its value and its length."""
    values = np.repeat(*zip(*levels, strict=True))
    return list(values * np.exp(np.random.default_rng(1).normal(0, noise, len(values))))


def places(values):
    return [each.at for each in change_points(values, 0.002, 0.05)]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([(10, 60)], []),
        ([(10, 20), (13, 20), (8, 20)], [20, 40]),
        ([(10, 500), (13, 4), (10, 496)], [500, 504]),
        ([(10, 57), (13, 3)], [57]),
        ([(10, 4), (20, 4)], [4]),
        ([(10, 100), (10.3, 100)], []),
        ([(10, 30), (100, 1), (10, 29)], []),
        ([(10, 30), (100, 2), (10, 28)], []),
        ([(10, 59), (100, 1)], []),
        ([(10, 10), (1000, 1), (10, 19), (12, 30)], [30]),
    ],
)
def test_steps_are_found_and_outliers_and_small_steps_are_not(levels, expected):
    assert places(noisy(*levels)) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0] * 9, []),
        ([0] * 5 + [2] * 5, [5]),
        ([0.1] * 5 + [0.3] * 5 + [0] * 5, [5, 10]),
        ([7] * 5 + [9, 7, 7, 7], []),
    ],
)
def test_a_series_may_have_zeros_and_no_noise(values, expected):
    assert places(values) == expected


def test_a_value_between_the_levels_widens_the_range():
    values = noisy((10, 30), (12.1, 30))
    (found,) = change_points([*values[:30], 11, *values[30:]], 0.002, 0.05)
    assert (found.earliest, found.latest, found.gradual) == (30, 31, False)


def test_a_drift_is_not_taken_for_a_step():
    found = change_points(noisy(*((10 + at / 30, 1) for at in range(60)), noise=0.005), 0.002, 0.05)
    assert {each.gradual for each in found} == {True}


def test_a_planted_step_is_found_and_flat_histories_are_left_alone():
    assert planted(20, normal(NOISE), (1, 1), range(5, RUNS - 4))[0] >= 19
    assert flat(20, normal(NOISE), (1, 1)) >= 19


@pytest.mark.slow
def test_the_series_of_a_page_share_the_risk_of_a_false_alarm():
    assert flat(100, normal(0.2), (4, 5)) >= 95
