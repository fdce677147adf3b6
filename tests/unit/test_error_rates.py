"""How often the intervals, and the gate that rests on them, are wrong."""

import json
import math
import random

import pytest

from fanbench.analysis import ratios
from gate_simulation import CASES, MEASURED_NOISE, simulate


def test_intervals_agree_with_scipy():
    from scipy import stats

    base, new = [10, 11, 9.5, 10.4], [12, 12.9, 11, 14]
    logs = [list(map(math.log, side)) for side in (new, base)]
    for ours, theirs in (
        (ratios.unpaired, stats.ttest_ind(*logs, equal_var=False)),
        (ratios.paired, stats.ttest_rel(*logs)),
    ):
        assert ours(base, new, 0.05)[1:] == pytest.approx(list(map(math.exp, theirs.confidence_interval(0.95))))


@pytest.mark.slow
def test_looking_after_every_pair_breaks_a_plain_interval_and_not_the_sequential_one():
    def share_ever_wrong(estimator):
        dice, wrong = random.Random(1), 0
        for _ in range(300):
            new = [dice.lognormvariate(0, 0.1) for _ in range(20)]
            looks = (estimator([1] * count, new[:count], 0.05) for count in range(3, 21))
            wrong += any(look.low is not None and not look.low <= 1 <= look.high for look in looks)
        return wrong / 300

    assert share_ever_wrong(ratios.sequential_trimmed) <= 0.05
    assert share_ever_wrong(ratios.paired) > 0.15


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "outcome", "least", "most"),
    [
        # The p50 of a rare operation scatters so much that a few gates in a hundred cannot clear it.
        ("identical", "pass", 190, 200),
        ("identical", "regressed", 0, 0),
        ("identical, five times the noise", "regressed", 0, 2),
        ("identical, three routes and a noisy one", "pass", 185, 200),
        # At the edge of the band 10 are expected, and chance adds up to three standard deviations.
        ("everything 5% slower", "regressed", 0, 19),
        ("8% more CPU", "regressed", 180, 200),
        ("15% more in one route of three", "named", 180, 200),
    ],
)
def test_the_gate_is_right_on_measured_noise(case, outcome, least, most):
    counts, _ = simulate(json.loads(MEASURED_NOISE.read_text()), 200, CASES[case])
    assert least <= counts[outcome] <= most
