"""The most feed loads a second that each contender serves on the mix of feed/23k, beside an earlier commit's push.

    python benchmarks/feed_throughput.py [--base COMMIT] [--seconds N] [IMPL@STORE...]

Each side runs whole, with its own generator and checker. The first offer is the full rate. A contender that keeps up
is offered more until it does not. One that does not is offered a little over what it served, since deep overload
wastes work on requests that time out. The base is measured first and last, and its best trial is the yardstick.
"""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fanbench.machine.git import Repository
from fanbench.machine.processes import Supervisor
from fanbench.runner.deploy.checkouts import source_roots
from rig import output_of, print_machine

FULL_RATE = 23_148 + 1_157
_KEPT_UP, _STEP_UP, _NEAR, _MOST_STEPS = 0.98, 1.3, 1.1, 4
# Reads that are served while the fan-out falls further behind than this do not count.
_LONGEST_DRAIN_S = 5


class Side:
    def __init__(self, name: str, command: Sequence[object], supervisor: Supervisor) -> None:
        self.name, self._command, self._supervisor = name, command, supervisor
        self.best = 0.0

    def offer(self, rate: float) -> float:
        """Returns the requests a second that were served."""
        flags = ["--rate", round(rate), "--repeats", 1, "--json", "--out", self._supervisor.new_path("run")]
        trial: dict[str, Any] = json.loads(output_of([*self._command, *flags], None, allowed=(0, 3)))["trials"][0]
        reads, cpu_us = trial["operations"]["read_feed"], Counter[str]()
        for process in [*trial["processes"], trial["generator"]]:
            cpu_us[process["role"]] += round(1e6 * process["cpu_s"] / trial["requests"]["ok"])
        if trial["verdict"] == "valid" and trial["drain"]["seconds"] <= _LONGEST_DRAIN_S:
            self.best = max(self.best, reads["goodput_per_s"])
        all_ok = trial["requests"]["ok"] == trial["requests"]["scheduled"]
        print(
            f"{self.name}: offered {reads['requests']['scheduled'] / trial['duration_s']:,.0f} loads/s, "
            f"served {reads['goodput_per_s']:,.0f}, {trial['verdict']}, "
            + (f"read p99 {reads['latency_ms']['p99']:.1f} ms" if all_ok else "overloaded")
            + f", drained in {trial['drain']['seconds']:.1f} s; µs for an operation: {dict(cpu_us)}",
            *trial["reasons"],
            flush=True,
        )
        return float(trial["goodput_per_s"])

    def search(self) -> float:
        """Returns the last offer."""
        rate = float(FULL_RATE)
        for _ in range(_MOST_STEPS):
            if (served := self.offer(rate)) < _KEPT_UP * rate:
                if served * _NEAR < _KEPT_UP * rate:
                    self.offer(rate := served * _NEAR)
                break
            rate *= _STEP_UP
        return rate


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("contenders", nargs="*", default=["push@redis", "push@memory-log"])
    parser.add_argument("--base", default="77aebcd")
    parser.add_argument("--seconds", type=int, default=15)
    given = parser.parse_args()
    print_machine()
    run = [sys.executable, "-P", "-m", "fanbench", "run", "feed/23k", "--duration", given.seconds, "--warmup", "2s"]
    with Supervisor() as supervisor:
        repository, checkout = Repository(), supervisor.new_path("base")
        repository.check_out(repository.commit(given.base), checkout)
        roots = source_roots(checkout, ["fanbench", "fanbench_impls", "fanbench_dashboards"])
        in_base = ["env", f"PYTHONPATH={os.pathsep.join(map(str, roots))}"]
        base = Side(f"push at {given.base}", [*in_base, *run, "--impl", "push"], supervisor)
        last_offer, sides = base.search(), []
        for impl, store in (each.split("@") for each in given.contenders):
            sides.append(Side(f"{impl} on {store}", [*run, "--impl", impl, "--store", store], supervisor))
            sides[-1].search()
        base.offer(last_offer)
    if not base.best:
        sys.exit("the base had no valid trial")
    for side in [base, *sides]:
        print(f"{side.name:<24}{side.best:>9,.0f} loads/s   {side.best / base.best:.2f} x")


if __name__ == "__main__":
    main()
