"""Measures how often `trend` finds a planted step, and how often it finds one in a flat history.

python benchmarks/change_points.py [HISTORIES]

The histories are seeded and nothing is timed, so every machine prints the same rates.
"""

import math
import random
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from blank_trial import BLANK_TRIAL
from fanbench.analysis.trend_changes import TrendChange
from fanbench.analysis.trends import trends_of
from fanbench.core.manifest import Machine, Manifest
from fanbench.core.summary import Metric, Run, Summary

RUNS, STEP, NOISE, WITHIN = 60, 1.1, 0.03, 2
PAGES = {"1 series": (1, 1), "4 contenders and 5 metrics": (4, 5)}

Noise = Callable[[random.Random], float]

_MANIFEST = Manifest(started_at="", command="", workload={}, versions={}, machine=Machine("", "", 0, 0), placement="")


def normal(deviation: float) -> Noise:
    return lambda dice: math.exp(dice.gauss(0, deviation))


def with_outliers(dice: random.Random) -> float:
    """One value in twenty is 1.5 to 5 times too high."""
    return normal(NOISE)(dice) * (dice.uniform(1.5, 5) if dice.random() < 0.05 else 1)


def changes_of(dice: random.Random, noise: Noise, page: tuple[int, int], step_at: int = RUNS) -> list[TrendChange]:
    """Makes a history with one trial for each run and contender. The step is in the first series alone."""
    contenders = [f"c{number}" for number in range(page[0])]
    metrics = [Metric(f"m{number}", "a timing", "ms") for number in range(page[1])]
    keys, runs = [metric.key for metric in metrics], []
    for at in range(RUNS):
        trials = [
            replace(BLANK_TRIAL, contender=each, metrics={key: noise(dice) for key in keys}) for each in contenders
        ]
        trials[0].metrics["m0"] *= STEP if at >= step_at else 1
        committed = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=at)
        manifest = replace(_MANIFEST, commit=f"{at:08x}", committed_at=committed.isoformat())
        runs.append((str(at), Run(manifest, Summary(name="history", complete=True, metrics=metrics, trials=trials))))
    (trend,) = trends_of(runs, keys)
    return trend.changes


def planted(histories: int, noise: Noise, page: tuple[int, int], places: Sequence[int]) -> tuple[int, int, int]:
    """Counts the steps found within two commits, those at the very commit, and those inside the range that is named."""
    dice, near, exact, covered = random.Random(1), 0, 0, 0
    for _ in range(histories):
        at = dice.choice(places)
        own = [each for each in changes_of(dice, noise, page, at) if (each.contender, each.metric.key) == ("c0", "m0")]
        near += any(abs(each.at - at) <= WITHIN for each in own)
        exact += any(each.at == at for each in own)
        covered += any(each.earliest <= at <= each.latest for each in own)
    return near, exact, covered


def flat(histories: int, noise: Noise, page: tuple[int, int]) -> int:
    """Counts the flat histories in which no change point is found."""
    dice = random.Random(2)
    return sum(not changes_of(dice, noise, page) for _ in range(histories))


def main(histories: int) -> None:
    usual, inner = normal(NOISE), range(5, RUNS - 4)
    steps = {
        "5 or more commits from either end": (usual, inner),
        "the same, with outliers": (with_outliers, inner),
        "in the last 3 commits alone": (usual, [RUNS - 3]),
    }
    flats = {"3% noise": usual, "20% noise": normal(0.2), "3% noise with outliers": with_outliers}
    print(f"{histories:,} histories of {RUNS} runs for each line.")
    for name, page in PAGES.items():
        print(f"A page of {name}")
        for label, (noise, places) in steps.items():
            near, exact, covered = (count / histories for count in planted(histories, noise, page, places))
            rates = f"{near:.1%} within {WITHIN} commits, {exact:.1%} at the commit, {covered:.1%} in the named range"
            print(f"  10% step, 3% noise, {label}: {rates}", flush=True)
        for label, noise in flats.items():
            print(f"  flat, {label}: no change point in {flat(histories, noise, page) / histories:.1%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
