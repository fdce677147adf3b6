"""Calibrates the feed's model on one set of runs and checks it on another. It takes about half an hour.

python benchmarks/model_accuracy.py FOLDER [--seed N] [--write]

Runs that FOLDER holds are not made again. `--write` makes the result the costs that come with fanbench.
"""

import argparse
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from fanbench.advisor.forecast import COMPLETION, CPU, MEMORY_FIGURE, Accuracy, Choice
from fanbench.advisor.model import costs as costs_module
from fanbench.advisor.model.calibration import UNKNOWN, calibrated
from fanbench.advisor.model.checking import compared, error_from, model_errors
from fanbench.advisor.model.costs import Calibration, Costs, reference_file
from fanbench.advisor.model.evidence import extent_of
from fanbench.advisor.model.forecasting import forecast
from fanbench.advisor.model.observations import Observation, observations_of
from fanbench.advisor.model.work import WorkModel
from fanbench.analysis.combining import describe_machine
from fanbench.archive.folder import as_json, read_run, write_whole
from model_trials import CALIBRATION, HELD_OUT, STORES, made
from rig import print_machine

# The fit starts from these. Microseconds are orders of magnitude, and bytes are counted from the layouts.
# No trial has shards or a snapshot, so those prices only follow the scale of their role.
_LISTS = {"list_reads": 3, "list_lookups": 0.2, "lists_opened": 0.4, "listed_entries": 0.2}
_GENERATOR = {"requests": 20, "api_wakings": 50, "cold_reads": 400, "reads": 30, "api_seconds": 5_000}
_LISTS_HELD = {"lists": 300, "listed_entries": 130}
GUESSES = {
    "redis": Costs(
        store="redis",
        cpu_us={
            "api": {"reads": 30, "posts": 50, "posts_heard": 5, "api_wakings": 50, "api_seconds": 2_000}
            | {"cold_reads": 150, "cold_posts": 100, "posts_among_reads": 100}
            | {"threshold_checks": 20, "inbox_reads": 5, "posts_read": 0.3, "posts_fetched": 0.5, "further_trips": 20}
            | {"pulls": 5, "merges": 20, "sources": 0.05, "looks": 0.2, "timelines": 1.5, "merged_entries": 0.2}
            | {"timelines_cached": 4, "intersected": 0.02, "other_shards": 8, **_LISTS},
            "store": {"reads": 8, "posts": 40, "store_wakings": 25, "api_seconds": 2_000, "threshold_checks": 10}
            | {"inbox_reads": 15, "posts_fetched": 0.4, "further_trips": 10, "pulls": 3, "list_reads": 5}
            | {"looks": 0.2, "timelines": 3, "other_shards": 4, "cold_jobs": 100, "jobs": 30, "batches": 20}
            | {"cold_reads": 30, "posts_among_reads": 50, "jobs_among_reads": 50}
            | {"deliveries": 0.8, "deliveries_to_active": 0.4, "cold_deliveries": 0.3, "shard_writes": 8},
            "worker": {"worker_seconds": 500, "cold_jobs": 300, "jobs_among_reads": 150, "jobs": 150, "splits": 30}
            | {"batches": 60, "deliveries": 0.3, "shard_writes": 15},
            "generator": _GENERATOR,
        },
        memory_bytes={
            "api": {"processes": 3.1e7, "timeline_caches": 1.5e7, "cached_bytes": 1, **_LISTS_HELD},
            "store": {"processes": 1.3e7, "users": 90, "posts": 400, "follows": 5, "pushed_follows": 6}
            | {"indexed_follows": 8, "pulled_follows": 5, "inboxes": 300, "inbox_entries": 19}
            | {"passive_users": 90, "passive_follows": 5, "passive_inboxes": 155, "passive_entries": 19},
            "worker": {"processes": 3.1e7},
        },
    ),
    "memory-log": Costs(
        store="memory-log",
        cpu_us={
            "api": {"reads": 25, "posts": 80, "posts_heard": 30, "api_wakings": 50, "api_seconds": 5_000}
            | {"cold_reads": 150, "cold_posts": 100, "posts_among_reads": 100, "jobs_among_reads": 80}
            | {"store_wakings": 60, "inbox_reads": 3, "posts_read": 0.3, "pulls": 3, "merges": 20, "sources": 0.05}
            | {"timelines": 2, "intersected": 0.01, **_LISTS, "list_reads": 10}
            | {"posts_queued": 40, "jobs": 15, "splits": 10, "batches": 15}
            | {"deliveries": 0.03, "deliveries_to_active": 0.04, "cold_deliveries": 0.03}
            | {"saved_objects": 0.5, "saved_cells": 0.002},
            "store": {"posts": 30, "posts_heard": 20, "store_wakings": 30, "posts_among_reads": 80}
            | {"api_seconds": 4_000, "saved_objects": 0.1, "saved_cells": 0.001},
            "generator": _GENERATOR,
        },
        memory_bytes={
            "api": {"processes": 5e7, "users": 200, "posts": 500, "follows": 5, "pushed_follows": 5, **_LISTS_HELD}
            | {"indexed_follows": 1, "pulled_follows": 4, "inboxes": 200, "inbox_entries": 6}
            | {"passive_users": 45, "passive_follows": 4, "passive_cells": 4},
            "store": {"processes": 1.3e7, "posts": 200, "follows": 4, "pushed_follows": 4, "inboxes": 10}
            | {"inbox_entries": 4, "pulled_follows": 4, "passive_follows": 4},
        },
    ),
}


def observed(runs: Iterable[Path]) -> list[Observation]:
    observations = []
    for folder in runs:
        run = read_run(folder)
        observations += (own := observations_of(run, folder.name))
        if unusable := len(run.summary.trials) - len(own):
            print(f"{folder}: {unusable} of its trials are not valid, and are left out")
    return observations


def cross_validate(guess: Costs, observations: Sequence[Observation]) -> None:
    """Each run is predicted from the others. Terms are chosen by this, and never by the held-out runs."""
    ratios: dict[str, list[float]] = {CPU: [], MEMORY_FIGURE: [], COMPLETION: []}
    for name in dict.fromkeys(seen.run for seen in observations):
        costs = calibrated(guess, [seen for seen in observations if seen.run != name], UNKNOWN)
        for seen in (seen for seen in observations if seen.run == name):
            for figure, modelled, measured in compared(costs, seen):
                ratios.get(figure, []).append(modelled / measured)
    for figure, own in ratios.items():
        error = error_from(figure, own)
        print(f"cross-validated {figure}: median {error.median:.1%}, worst {error.worst:.1%}")


def outside_the_bounds(calibration: Calibration, seen: Observation) -> Iterator[str]:
    """Yields each delay of the trial that contradicts the bounds on which a verdict would rest."""
    trial = seen.trial
    most = {name: each.latency_ms for name, each in trial.operations.items()}
    least = most | {f"freshness_{kind}": each.earliest_ms for kind, each in trial.freshness.items()}
    most |= {f"freshness_{kind}": each.delay_ms for kind, each in trial.freshness.items()}
    limits = {f"{subject}.{part}": 1.0 for subject in most for part in msgspec.structs.asdict(most[subject])}
    model = WorkModel(replace(seen.scenario, limits_s=limits))
    for demand in forecast(model, Choice(trial.contender, trial.impl), calibration).demands:
        if demand.name in limits:
            subject, _, part = demand.name.rpartition(".")
            # A probe knows only that the post came between two polls.
            earliest, latest = getattr(least[subject], part), getattr(most[subject], part)
            if latest and (demand.low is None or latest < demand.low or (earliest or 0) > (demand.high or 1e12)):
                yield f"{seen.run}, {trial.contender}: {demand.name} is {latest} ms, not {demand.low} to {demand.high}"


def described(observations: Sequence[Observation]) -> str:
    extents = [extent_of(seen.scenario) for seen in observations]
    users, followers = (max(each[name] for each in extents) for name in ("users", "celebrity_followers"))
    return f"with up to {users:,} active users and {followers:,} followers"


def calibration_of(
    store: str, fitted: Sequence[Observation], checked: Sequence[Observation], machine: str
) -> Calibration:
    costs = calibrated(GUESSES[store], fitted, UNKNOWN)
    extents = [costs.largest, *(extent_of(seen.scenario) for seen in checked)]
    costs = msgspec.structs.replace(costs, largest={name: max(each[name] for each in extents) for name in extents[0]})
    accuracy = Accuracy(
        f"{len(fitted)} trials on {store}, {described(fitted)}, on {machine}",
        f"{len(checked)} other trials on that machine, {described(checked)}",
        model_errors(costs, checked),
    )
    return Calibration(costs, accuracy)


def report(calibration: Calibration, fitted: Sequence[Observation], checked: Sequence[Observation]) -> None:
    for seen in checked:
        for figure, modelled, measured in compared(calibration.costs, seen):
            if figure == COMPLETION:
                name = f"{seen.run}, {seen.trial.impl}"
                print(
                    f"{name:<36}modelled {modelled:5.2f} s, measured {measured:5.2f} s: {modelled / measured - 1:+.0%}"
                )
    for error in calibration.accuracy.misses:
        print(f"{error.figure:<36}{error.trials:>3} trials: median {error.median:.1%}, worst {error.worst:.1%}")
    outside = [text for seen in itertools.chain(fitted, checked) for text in outside_the_bounds(calibration, seen)]
    print(*outside, f"{len(outside)} delays of {len(fitted) + len(checked)} trials lie outside their bounds", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    print_machine()
    for store in STORES:
        runs = list(made(CALIBRATION[store], store, given.folder / "calibration", 1))
        fitted = observed(runs)
        checked = observed(made(HELD_OUT[store], store, given.folder / f"held-out-{given.seed}", given.seed))
        print(f"\n{store}")
        cross_validate(GUESSES[store], fitted)
        calibration = calibration_of(store, fitted, checked, describe_machine(read_run(runs[0]).manifest.machine))
        report(calibration, fitted, checked)
        if given.write:
            write_whole(Path(costs_module.__file__).with_name(reference_file(store)), as_json(calibration))


if __name__ == "__main__":
    main()
