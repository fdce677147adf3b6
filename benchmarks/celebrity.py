"""Delivers one post to a celebrity's followers with push and with grouped, and checks their feeds.

python benchmarks/celebrity.py [--followers 10M] [--all] [--memory 12GB] [--impl push,grouped] [--store redis]

It runs feed/ten-million-followers once for each strategy, with the celebrity at the given size. The memory is the
resident memory of this process and all its descendants together, sampled ten times a second. A run that passes
--memory is stopped.
"""

import argparse
import os
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from fanbench.core.errors import FanbenchError
from fanbench.core.units import format_size, parse_count, parse_size
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.runner.config import RunConfig
from fanbench.runner.run import execute
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.registry import PROVIDERS
from rig import print_machine

WORKLOAD = "feed/ten-million-followers"


class Phases:
    """Takes a run's progress, and adds up the seconds of each phase of its trial."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self._phase, self._since = "", time.monotonic()

    def show(self, what: str, fraction: float = 0) -> None:
        now = time.monotonic()
        self.seconds[self._phase] += now - self._since
        self._phase, self._since = what.rpartition(": ")[2], now

    def finished(self, trial, to_be_repeated: bool) -> None:
        self.show("")
        if to_be_repeated:
            print(f"  trying again: {'; '.join(trial.reasons)}", flush=True)
            self.seconds.clear()

    def announce(self, text: str) -> None:
        pass

    def planned(self, *_: object) -> None:
        pass


class MemoryCap(threading.Thread):
    def __init__(self, most_bytes: float) -> None:
        super().__init__(daemon=True)
        self.most_bytes, self.peak_bytes = most_bytes, 0
        self.done = threading.Event()

    def run(self) -> None:
        me = psutil.Process()
        while not self.done.wait(0.1):
            resident = {}
            for process in (me, *me.children(recursive=True)):
                with suppress(psutil.Error):
                    resident[process] = process.memory_info().rss
            self.peak_bytes = max(self.peak_bytes, sum(resident.values()))
            if self.peak_bytes > self.most_bytes:
                print(f"  stopped at {format_size(self.peak_bytes)} of memory", flush=True)
                os.kill(me.pid, signal.SIGINT)
                if (largest := max(resident, key=resident.get)) != me:
                    largest.kill()
                return


def measure(impl: str, options: argparse.Namespace) -> bool:
    followers = int(options.followers)
    assignments = [f"impls={impl}", f"store={options.store}", "repeats=1", f"dataset.celebrities=[{followers}]"]
    # The celebrity keeps a quarter of all users, so that the active ones have the same graph at any size.
    users = resolve_workload(WORKLOAD, SYSTEMS).dataset["users"]
    assignments += [f"dataset.passive_users={max(1, 4 * followers - users)}"]
    assignments += ["dataset.followers_checked=all"] * options.all + options.set
    workload = resolve_workload(WORKLOAD, SYSTEMS, Adjustments(assignments))
    print(f"{impl} on {options.store}, {followers:,} followers", flush=True)
    phases, cap, began = Phases(), MemoryCap(options.memory), time.monotonic()
    cap.start()
    with tempfile.TemporaryDirectory() as folder:
        config = RunConfig(
            workload=workload, system=SYSTEMS["feed"], provider=PROVIDERS["feed"], command="", out=Path(folder) / "run"
        )
        result = execute(config, phases)
    cap.done.set()
    if result.stopped_by is not None:
        raise result.stopped_by
    [trial] = result.run.summary.trials
    last_ms, writes = trial.metrics.get("last_delivery"), trial.work.get("inbox_writes", 0)
    passive, active = (trial.checked.get(name, 0) for name in ("passive_feeds", "final_feeds"))
    rows = {
        "verdict": "; ".join([trial.verdict, *trial.reasons]),
        "seeding and starting": f"{phases.seconds['seeding'] + phases.seconds['starting']:.1f} s",
        "last delivery": "not measured" if last_ms is None else f"{last_ms / 1000:.1f} s",
        "inbox writes": f"{writes:,}, with those of ordinary posts",
        "feeds verified": f"{passive:,} of passive followers and {active:,} others, "
        f"in {phases.seconds['final reads'] + phases.seconds['checking']:.1f} s",
        "peak memory": format_size(cap.peak_bytes),
        "the whole run": f"{time.monotonic() - began:.0f} s",
    }
    print("".join(f"  {name:<22}{value}\n" for name, value in rows.items()), end="", flush=True)
    return trial.verdict == "valid" and writes >= followers


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--followers", type=parse_count, default="10M")
    parser.add_argument("--all", action="store_true", help="read every follower's feed, and not a sample")
    parser.add_argument("--memory", type=parse_size, default="12GB")
    parser.add_argument("--impl", default="push,grouped")
    parser.add_argument("--store", default="redis")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    print_machine()
    try:
        sound = [measure(impl, arguments) for impl in arguments.impl.split(",")]
    except (FanbenchError, KeyboardInterrupt) as error:
        sys.exit(str(error) or "stopped")
    sys.exit(0 if all(sound) else "a trial was not valid, or did not write to every inbox")
