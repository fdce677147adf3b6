"""Replays measured noise through the gate's own comparison and stopping rule.

python benchmarks/gate_simulation.py [GATES [NOISE_FILE]]
"""

import json
import math
import random
import statistics
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from blank_trial import BLANK_TRIAL
from fanbench.analysis.regression.stopping import needing_more_pairs
from fanbench.analysis.regression.verdict import compare
from fanbench.core.comparison import Comparison, Criteria
from fanbench.core.manifest import Machine, Manifest
from fanbench.core.summary import Freshness, OperationSummary, Percentiles, Requests, Run, Stopping, Summary, Trial
from fanbench.core.workload import LEAST_REPEATS

MEASURED_NOISE = Path(__file__).with_name("gate_noise.json")
REPEATS_IN_BUDGET = 17
METRICS = ("latency.p50", "cpu", "latency.p99", "freshness_ordinary.p99")
"""The first columns of the noise file. The p50 of each operation follows them."""

_MANIFEST = Manifest(
    started_at="", command="", workload={}, versions={}, machine=Machine("", "", 0, 0), placement="", gate="x"
)
_PROBED = Freshness(
    delay_ms=Percentiles(), earliest_ms=Percentiles(), resolution_ms=Percentiles(), posts=1, samples=1, never_seen=0
)
_TRIAL = replace(BLANK_TRIAL, contender="one", impl="one", freshness={"ordinary": _PROBED})
_OPERATION = OperationSummary(
    requests=Requests(100, 100), goodput_per_s=0, latency_ms=Percentiles(), service_ms=Percentiles()
)


@dataclass(frozen=True)
class Case:
    slower: dict[str, float] = field(default_factory=dict)
    """The true ratio of each metric that changed."""
    scale: float = 1
    """Multiplies all the noise."""
    band: float | None = None
    routes: dict[str, float] = field(default_factory=dict)
    """Operations in place of the measured ones, each with so many times the scatter of the overall p50."""


_ROUTES = {"a": 3, "b": 3, "c": 3}
CASES = {
    "identical": Case(),
    "identical, five times the noise": Case(scale=5),
    "identical, no band": Case(band=0),
    "identical, three routes and a noisy one": Case(routes=_ROUTES | {"rare": 40}),
    "everything 5% slower": Case(
        dict.fromkeys(("latency.p50", "cpu", "a.p50", "b.p50", "c.p50"), 1.05), routes=_ROUTES
    ),
    "8% more CPU": Case({"cpu": 1.08}),
    "8% more CPU, twice the noise": Case({"cpu": 1.08}, scale=2),
    "15% more CPU, five times the noise": Case({"cpu": 1.15}, scale=5),
    "15% more in one route of three": Case({"a.p50": 1.15, "cpu": 1.05}, routes=_ROUTES),
}


def _draw(noise: dict, dice: random.Random, case: Case) -> list[dict[str, float]]:
    """Returns the base's and the new figures of one pair."""
    figures = dict(zip(noise["metrics"], dice.choice(noise["valid_pairs"]), strict=True))
    if case.routes:
        figures = {key: figures[key] for key in METRICS}
    # Which side is the base is arbitrary on identical code.
    order = dice.choice((1, -1))
    figures = {key: pair[::order] for key, pair in figures.items()}
    for name, scale in case.routes.items():
        base, new = dice.choice(noise["valid_pairs"])[0][:: dice.choice((1, -1))]
        figures[f"{name}.p50"] = base, base * (new / base) ** scale
    after = {key: case.slower.get(key, 1) * base * (new / base) ** case.scale for key, (base, new) in figures.items()}
    return [{key: base for key, (base, _) in figures.items()}, after]


def one_gate(noise: dict, dice: random.Random, case: Case) -> tuple[Comparison, int]:
    """Returns the last comparison, and the number of repeats that it took."""
    sides: tuple[list[Trial], list[Trial]] = [], []
    names = case.routes or [key.removesuffix(".p50") for key in noise["metrics"][len(METRICS) :]]
    trial = replace(_TRIAL, operations=dict.fromkeys(names, _OPERATION))

    def compared(*out_of_budget: str) -> Comparison:
        stopping = Stopping(0, list(out_of_budget))
        runs = (Run(_MANIFEST, Summary(name="", complete=True, trials=side, stopping=stopping)) for side in sides)
        return compare(*runs, Criteria(noise=case.band))

    for repeat in range(REPEATS_IN_BUDGET):
        if dice.random() < len(noise["valid_pairs"]) / noise["repeats"]:
            for side, metrics in zip(sides, _draw(noise, dice, case), strict=True):
                side.append(replace(trial, repeat=repeat, metrics=metrics))
            if len(sides[0]) >= LEAST_REPEATS and not needing_more_pairs(so_far := compared()):
                return so_far, repeat + 1
    return compared(trial.contender), REPEATS_IN_BUDGET


def simulate(noise: dict, gates: int, case: Case) -> tuple[Counter[str], float]:
    """Returns the count of each verdict, and the mean repeats. `named` counts gates that blamed the right route."""
    dice = random.Random(1)
    results = [one_gate(noise, dice, case) for _ in range(gates)]
    counts = Counter(comparison.verdict for comparison, _ in results)
    if len(slower := [name for name in case.routes if f"{name}.p50" in case.slower]) == 1:
        for comparison, _ in results:
            counts["named"] += slower == [
                c.operation for c in comparison.checks if c.operation and c.verdict == "regressed"
            ]
    return counts, statistics.fmean(repeats for _, repeats in results)


def main(gates: int = 500, noise_file: Path | str = MEASURED_NOISE) -> None:
    noise = json.loads(Path(noise_file).read_text())
    print(f"{len(noise['valid_pairs'])} valid pairs of {noise['repeats']}")
    for key, column in zip(noise["metrics"], zip(*noise["valid_pairs"], strict=True), strict=True):
        print(f"A pair's ratio of {key} scatters by {statistics.stdev(math.log(b / a) for a, b in column):.1%}")
    for title, case in CASES.items():
        counts, repeats = simulate(noise, gates, case)
        shares = ", ".join(f"{verdict} {count / gates:.2%}" for verdict, count in sorted(counts.items()))
        print(f"{title:<41}{repeats:4.1f} repeats: {shares}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
