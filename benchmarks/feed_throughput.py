"""The feed loads a second that each contender serves on the mix of feed/23k, beside an earlier commit's push.

    python benchmarks/feed_throughput.py [--base COMMIT] [--seconds N] [--rounds N] [IMPL@STORE...]

Each side runs whole, with its own warm-up, generator and checker, and every other round is in reverse order. All are
offered the full rate, or more if they keep up with that. Overload wastes some of the base's work, so at the end it is
also offered only a little more than it served.
"""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from fanbench.machine.git import Repository
from fanbench.machine.processes import Supervisor
from fanbench.runner.deploy.checkouts import source_roots
from rig import interleaved, output_of, print_machine, print_rates

LOADS_PER_S, POSTS_PER_S = 23_148, 1_157
_KEPT_UP, _STEP_UP, _NEAR, _MOST_STEPS = 0.98, 1.3, 1.1, 4
# Reads that are served while the fan-out falls further behind than this do not count.
_LONGEST_DRAIN_S = 5


def served(name: str, command: Sequence[object], supervisor: Supervisor, loads_per_s: float) -> float:
    rate = round(loads_per_s * (1 + POSTS_PER_S / LOADS_PER_S))
    flags = ["--rate", rate, "--repeats", 1, "--json", "--out", supervisor.new_path("run")]
    trial: dict[str, Any] = json.loads(output_of([*command, *flags], None))["trials"][0]
    if (drain_s := trial["drain"]["seconds"]) > _LONGEST_DRAIN_S:
        sys.exit(f"{name} left {drain_s:.0f} s of fan-out for afterwards")
    reads, cpu_us = trial["operations"]["read_feed"], Counter[str]()
    for process in [*trial["processes"], trial["generator"]]:
        cpu_us[process["role"]] += round(1e6 * process["cpu_s"] / trial["requests"]["ok"])
    all_ok = trial["requests"]["ok"] == trial["requests"]["scheduled"]
    print(
        f"{name}: offered {loads_per_s:,.0f} loads/s, served {reads['goodput_per_s']:,.0f}, "
        + (f"read p99 {reads['latency_ms']['p99']:.1f} ms" if all_ok else "overloaded")
        + f"; µs for an operation: {', '.join(f'{role} {each}' for role, each in cpu_us.items())}",
        flush=True,
    )
    return float(reads["goodput_per_s"])


def most_served(name: str, command: Sequence[object], supervisor: Supervisor) -> float:
    most = 0.0
    for offered in (LOADS_PER_S * _STEP_UP**step for step in range(_MOST_STEPS)):
        if (most := max(most, served(name, command, supervisor, offered))) < _KEPT_UP * offered:
            break
    return most


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("contenders", nargs="*", default=["push@redis", "push@memory-log"])
    parser.add_argument("--base", default="77aebcd")
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    print_machine()
    run = [sys.executable, "-P", "-m", "fanbench", "run", "feed/23k", "--duration", given.seconds]
    with Supervisor() as supervisor:
        repository, checkout, base = Repository(), supervisor.new_path("base"), f"push at {given.base}"
        repository.check_out(repository.commit(given.base), checkout)
        roots = source_roots(checkout, ["fanbench", "fanbench_impls", "fanbench_dashboards"])
        commands = {base: ["env", f"PYTHONPATH={os.pathsep.join(map(str, roots))}", *run, "--impl", "push"]}
        for impl, store in (each.split("@") for each in given.contenders):
            commands[f"{impl} on {store}"] = [*run, "--impl", impl, "--store", store, "--set", "find_sustained=false"]
        measures = {name: partial(most_served, name, command, supervisor) for name, command in commands.items()}
        rates = print_rates(interleaved(measures, given.rounds))
        at_full_rate = rates.pop(base)
        near_its_limit = served(base, commands[base], supervisor, _NEAR * at_full_rate)
    for name, rate in rates.items():
        print(f"{name}: {rate / at_full_rate:.2f} x the base, and {rate / near_its_limit:.2f} x its last trial")


if __name__ == "__main__":
    main()
