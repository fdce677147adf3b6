"""Calibrates the feed's model on one set of runs and checks it on another. It takes up to half an hour.

python benchmarks/model_accuracy.py FOLDER [--graph FILE] [--seed N] [--write]

Runs that FOLDER holds are not made again. `--write` makes the result the costs that come with fanbench.
"""

import argparse
import sys
from pathlib import Path

from fanbench.advisor.forecast import Accuracy
from fanbench.advisor.model import costs as costs_module
from fanbench.advisor.model.calibration import UNKNOWN, calibrated, compared, model_errors
from fanbench.advisor.model.costs import REFERENCE_FILE, Calibration, Costs
from fanbench.advisor.model.observations import Observation, observations_of
from fanbench.analysis.combining import describe_machine
from fanbench.archive.folder import as_json, is_unfinished, read_run, write_whole
from rig import output_of, print_machine

ALL = "--impl push,pull,hybrid,grouped,adaptive"
SHORT = "--duration 5s --warmup 1s --repeats 1"
BURST = "feed/million-followers --impl push,grouped --duration 10s --warmup 1s"
CAPPED = "feed/threshold-sweep --set celebrity_threshold=1000 --duration 8s --warmup 1s --repeats 1"


def mix(reads: int, posts: int) -> str:
    return f"--set load.per_second.read_feed={reads} --set load.per_second.publish={posts}"


CALIBRATION = {
    "steady": f"feed/steady {ALL} {SHORT}",
    # As at full scale, where the API processes' caches hold next to nothing.
    "uncached": f"feed/steady {ALL} {SHORT} --set post_cache=0 --set timeline_cache=0",
    "thresholds": f"feed/steady --impl hybrid {SHORT} --set sweep.celebrity_threshold=[40,100,300]",
    "write-heavy": f"feed/steady {ALL} {SHORT} {mix(300, 300)}",
    "thin-and-fast": f"feed/steady {ALL} {SHORT} {mix(2000, 400)} --users 5k --set dataset.mean_followers=20",
    "slow": f"feed/steady --impl push,pull,hybrid {SHORT} {mix(200, 20)} --users 2k",
    "burst-100k": f"{BURST} --users 100k --repeats 1",
    "burst-300k": f"{BURST} --users 300k --repeats 2",
}
HELD_OUT = {
    "other-mix": f"feed/steady {ALL} {SHORT} {mix(700, 140)} --users 40k --set dataset.mean_followers=80",
    "capped": f"{CAPPED} --impl push,grouped,hybrid --set fair_scheduling=off",
    "capped-fair": f"{CAPPED} --impl grouped --set fair_scheduling=on --set group_tiers=on --set group_size=1000",
    "burst-500k": f"{BURST} --users 500k --repeats 1",
    "burst-1M": f"{BURST} --repeats 2",
}

# Orders of magnitude, from which the fit starts.
_READING = {"looks": 0.3, "timelines": 3, "further_trips": 20, "pulls": 5, "inbox_reads": 10, "list_reads": 5}
_DELIVERING = {"deliveries": 1, "jobs": 50, "worker_calls": 20}
GUESS = Costs(
    store="redis",
    cpu_us={
        "api": {"reads": 50, "posts": 60, "wakings": 100, "threshold_checks": 30, "posts_read": 1}
        | {"entries_read": 0.3, "list_lookups": 0.5, **_READING},
        "store": {"reads": 10, "posts": 50, "wakings": 50, "threshold_checks": 10, "posts_fetched": 0.5}
        | {"intersected": 0.05, "cold_deliveries": 1, **_READING, **_DELIVERING},
        "worker": _DELIVERING | {"deliveries": 0.5},
        "generator": {"requests": 40, "wakings": 100},
    },
    memory_bytes={"api_processes": 4e7, "workers": 3e7, "stores": 1e7, "users": 100, "inboxes": 300, "posts": 400}
    | {"follows": 4, "indexed_follows": 8, "inbox_entries": 25, "listed_entries": 150, "cached_bytes": 1},
    latency_factors={"p50": 1, "p99": 1},
)


def cases_from(runs: dict[str, str], folder: Path, *flags: object) -> list[Observation]:
    observations = []
    for name, command in runs.items():
        out = folder / name
        if not out.exists() or is_unfinished(out):
            print(f"running {name}", flush=True)
            output_of([sys.executable, "-m", "fanbench", "run", *command.split(), *flags, "--out", out], None, (0, 3))
        observations += observations_of(read_run(out), name)
    return observations


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--graph", type=Path)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    print_machine()
    held_out = HELD_OUT | ({"graph": f"feed/steady {ALL} {SHORT} --graph {given.graph}"} if given.graph else {})
    fitted = cases_from(CALIBRATION, given.folder / "calibration")
    checked = cases_from(held_out, given.folder / f"held-out-{given.seed}", "--seed", given.seed)
    costs = calibrated(GUESS, fitted, UNKNOWN)
    for seen in checked:
        for figure, modelled, measured in compared(costs, seen):
            if figure == "fan-out completion":
                name = f"{seen.trial.impl}, {seen.scenario.population.celebrity_followers:,} followers"
                print(
                    f"{name:<32}modelled {modelled:5.2f} s, measured {measured:5.2f} s: {modelled / measured - 1:+.0%}"
                )
    found = model_errors(costs, checked)
    for error in found:
        print(f"{error.figure:<32}{error.trials:>3} trials: median {error.median:.1%}, worst {error.worst:.1%}")
    if given.write:
        machine = describe_machine(read_run(given.folder / "calibration/steady").manifest.machine)
        accuracy = Accuracy(
            f"{len(fitted)} trials on Redis, with up to 300,000 followers, on {machine}",
            f"{len(checked)} other trials on that machine, with other graphs and up to 1,000,000 followers",
            found,
        )
        write_whole(Path(costs_module.__file__).with_name(REFERENCE_FILE), as_json(Calibration(costs, accuracy)))


if __name__ == "__main__":
    main()
