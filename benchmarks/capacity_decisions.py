"""Simulates searches for the capacities of two contenders, and counts what they conclude. It sends no load.

python benchmarks/capacity_decisions.py [--searches N]

In each trial, the capacity is off by a random factor. Each repeat's trace moves both capacities alike by as much.
"""

import argparse
import random
import statistics
from collections import Counter

from msgspec.structs import replace

from fanbench.analysis.capacity.next_trials import next_trials
from fanbench.analysis.capacity.pairs import pairs_of
from fanbench.analysis.capacity.rate_search import searches_of
from fanbench.core.capacity import Scope
from fanbench.core.summary import LimitResult, Pair, Percentiles, Requests, Stopping, Summary, Sweep, SweepPoint, Trial
from fanbench.runner.budget import MOST_REPEATS_BY_DEFAULT

SCOPE = Scope(start_per_s=1000.0, least_per_s=62.5, most_per_s=256_000.0, precision=0.1, repeats=3)
CASES = [(1.0, 0.01), (1.0, 0.05), (1.0, 0.15), (1.2, 0.05), (1.5, 0.15)]


def trial_of(label: str, repeat: int, met: bool) -> Trial:
    return Trial(
        contender=label,
        impl="",
        store="",
        repeat=repeat,
        trace_sha256="",
        duration_s=1,
        offered_per_s=1,
        sent_per_s=1,
        goodput_per_s=1,
        requests=Requests(1, 1),
        latency_ms=Percentiles(),
        service_ms=Percentiles(),
        lag_ms=Percentiles(),
        limits=[LimitResult("latency.p99", 1, 1, met)],
    )


def search(ratio: float, noise: float, chance: random.Random) -> tuple[Pair, int]:
    capacities = {"slow": (slow := 2000 * 2 ** chance.random()), "fast": ratio * slow}
    luck = [chance.lognormvariate(0, noise) for _ in range(MOST_REPEATS_BY_DEFAULT)]
    points = {SCOPE.start_per_s: {f"{name} {SCOPE.start_per_s}": name for name in capacities}}
    trials: list[Trial] = []
    while True:
        sweep = Sweep("rate", [SweepPoint(str(rate), rate, series) for rate, series in points.items()])
        summary = Summary(name="", sweep=sweep, trials=trials, stopping=Stopping(0))
        wanted = next_trials(summary, SCOPE)
        if any(each.repeat == MOST_REPEATS_BY_DEFAULT for each in wanted):
            summary, wanted = replace(summary, stopping=Stopping(0, list(capacities))), []
        if not wanted:
            return pairs_of(summary, searches_of(summary, SCOPE))[0], len(trials)
        for name, rate, repeat, _ in wanted:
            points.setdefault(rate, {})[label := f"{name} {rate}"] = name
            capacity = capacities[name] * luck[repeat] * chance.lognormvariate(0, noise)
            trials.append(trial_of(label, repeat, rate <= capacity))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--searches", type=int, default=100)
    searches = parser.parse_args().searches
    for ratio, noise in CASES:
        chance = random.Random(1)
        results = [search(ratio, noise, chance) for _ in range(searches)]
        pairs = [pair for pair, _ in results]
        outcomes = Counter(f"{pair.a} wins" if pair.outcome == "a_better" else pair.outcome for pair in pairs)
        covered = sum((p.low or 0) <= (ratio if p.a == "fast" else 1 / ratio) <= (p.high or 1e9) for p in pairs)
        trials = statistics.median(count / 2 for _, count in results)
        print(f"ratio {ratio}, noise {noise:.0%}: {dict(outcomes)}; {covered} cover it; {trials:g} trials each")


if __name__ == "__main__":
    main()
