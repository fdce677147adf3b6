"""Shows that a noisy neighbour changes no conclusion, that a real stall is kept, and what the spinners cost.

python benchmarks/neighbour.py [demo] [--runs 5] [--quiet RUN]   about 4 minutes for each run and for the quiet one
python benchmarks/neighbour.py stall                             about half a minute
python benchmarks/neighbour.py spinners [--runs 5]               about 25 seconds for each run

It needs an otherwise idle machine. `--set KEY=VALUE` is passed on to fanbench.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fanbench.machine.kernel import own_cores
from fanbench.machine.ports import free_port
from fanbench.machine.processes import Supervisor
from rig import fanbench, print_machine, wait_for

Summary = dict[str, Any]

BURST_S, MEAN_GAP_S, STALL_S = 1.0, 15.0, 1.4
_DECIDED = ("a_better", "b_better")
_BURN = "import time\nuntil = time.monotonic() + {seconds}\nwhile time.monotonic() < until: pass"
# It answers one request at a time, and stalls once, at its 400th.
_STALLING_SERVER = """
import asyncio, itertools, sys, time
port, how, seconds, served = int(sys.argv[1]), sys.argv[2], float(sys.argv[3]), itertools.count()

class Replies(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        until = time.monotonic() + seconds * (next(served) == 400)
        while time.monotonic() < until:
            if how == "sleeps":
                time.sleep(seconds)
        self.transport.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: 0\\r\\n\\r\\n")

async def serve():
    await (await asyncio.get_running_loop().create_server(Replies, "127.0.0.1", port, backlog=4096)).serve_forever()

asyncio.run(serve())
"""


@contextmanager
def neighbour(seed: int, threads: int) -> Iterator[None]:
    """Takes every core for a second now and then, as a compiler started from another terminal would."""
    ending, gaps = threading.Event(), random.Random(seed)
    command = [sys.executable, "-I", "-S", "-c", _BURN.format(seconds=BURST_S)]

    def disturb() -> None:
        while not ending.wait(gaps.uniform(0, 2 * (MEAN_GAP_S - BURST_S))):
            for process in [subprocess.Popen(command, start_new_session=True) for _ in range(threads)]:
                process.wait()

    (thread := threading.Thread(target=disturb)).start()
    try:
        yield
    finally:
        ending.set()
        thread.join()


def outcomes(summary: Summary) -> dict[tuple[str, str, str], str]:
    """Returns the better contender, `equivalent` or `undecided`, for each metric and pair."""
    return {
        (pair["metric"], min(pair["a"], pair["b"]), max(pair["a"], pair["b"])): (
            pair[pair["outcome"][0]] if pair["outcome"] in _DECIDED else pair["outcome"]
        )
        for pair in summary["pairs"]
    }


def misses(summary: Summary) -> set[tuple[str, str]]:
    """Returns each limit that a contender missed in any valid trial."""
    valid = [trial for trial in summary["trials"] if trial["verdict"] == "valid"]
    return {(trial["contender"], limit["name"]) for trial in valid for limit in trial["limits"] if not limit["met"]}


def report(name: str, summary: Summary, quiet: Summary, took_s: float | None) -> int:
    """Returns how many of its conclusions contradict those of the quiet run."""
    found, truth = outcomes(summary), outcomes(quiet)
    decided = {key: better for key, better in truth.items() if better in key[1:]}
    faults = {
        "false misses": sorted(misses(summary) - misses(quiet)),
        "false ties": [key for key in decided if found.get(key) == "equivalent"],
        "reversed": [key for key, better in decided.items() if found.get(key) in key[1:] and found[key] != better],
    }
    kinds = ["decided" if outcome in key[1:] else outcome for key, outcome in found.items()]
    valid = [trial for trial in summary["trials"] if trial["verdict"] == "valid"]
    aside = [trial for trial in summary["discarded"] + summary["trials"] if trial["disturbed"]]
    worst_ms = max((trial["latency_ms"]["p99"] for trial in valid), default=float("nan"))
    print(f"{name}: {len(valid)} valid trials, {len(aside)} set aside" + (f", {took_s:.0f} s" if took_s else ""))
    print(f"  highest p99 of a valid trial: {worst_ms:.1f} ms; limits missed: {sorted(misses(summary)) or 'none'}")
    print("  pairs: " + ", ".join(f"{kinds.count(kind)} {kind}" for kind in ("decided", "equivalent", "undecided")))
    print("  " + "; ".join(f"{kind}: {each or 'none'}" for kind, each in faults.items()), flush=True)
    return sum(map(len, faults.values()))


def demo(supervisor: Supervisor, runs: int, threads: int, saved: Path | None, flags: Sequence[str]) -> bool:
    def timed() -> tuple[Summary, float]:
        began = time.monotonic()
        return fanbench(supervisor, "demo", *flags, core=None), time.monotonic() - began

    quiet, quiet_s = (json.loads((saved / "summary.json").read_text()), None) if saved else timed()
    report("quiet", quiet, quiet, quiet_s)
    faults = 0
    for seed in range(1, runs + 1):
        with neighbour(seed, threads):
            summary, took_s = timed()
        faults += report(f"beside neighbour {seed}", summary, quiet, took_s)
    print(f"{faults} false misses, false ties or reversed pairs in {runs} runs")
    return not faults


def stall(supervisor: Supervisor, flags: Sequence[str]) -> bool:
    is_kept = []
    for how in ("sleeps", "burns CPU"):
        port = free_port()
        command = [sys.executable, "-c", _STALLING_SERVER, str(port), how, str(STALL_S)]
        with supervisor.start("server", command) as server:
            wait_for(server, port)
            load = ["--rate", 200, "--duration", "6s", "--warmup", 0, *flags]
            summary = fanbench(supervisor, "load", f"http://127.0.0.1:{port}/", *load, core=None)
        trial = (summary["discarded"] + summary["trials"])[0]
        longest_ms = trial["latency_ms"]["max"]
        print(f"A server that {how} for {STALL_S} s: {trial['verdict']}, max {longest_ms:,.0f} ms", *trial["reasons"])
        is_kept.append(trial["verdict"] == "valid" and longest_ms >= STALL_S * 1000 * 0.99)
    return all(is_kept)


def spinners(supervisor: Supervisor, runs: int, flags: Sequence[str]) -> bool:
    """Offers push more than it can serve. The pool is fixed, so that the generator's own cost stays small."""
    load = ["feed/steady", "--impl", "push", "--users", 2_000, "--rate", 12_000, "--duration", "5s", "--repeats", 1]
    load += ["--warmup", "0.5s", "--set", "load.connections=64", "--set", "audit.lag=1h", *flags]
    trials: dict[str, list[Summary]] = {"1": [], "0": []}
    for number in range(runs):
        for choice in sorted(trials, reverse=bool(number % 2)):
            os.environ["FANBENCH_KEEP_AWAKE"] = choice
            trials[choice] += fanbench(supervisor, "run", *load, core=None)["trials"]
    for choice, name in (("1", "with spinners"), ("0", "without")):
        cores = [
            sum(process["cpu_s"] for process in trial["processes"]) / trial["machine"]["watched_s"]
            for trial in trials[choice]
        ]
        lag_ms = statistics.median(trial["lag_ms"]["p99"] for trial in trials[choice])
        spread = f"{min(cores):.2f} to {max(cores):.2f}"
        print(f"{name:<15}the servers got {statistics.median(cores):.2f} cores ({spread}); lag p99 {lag_ms:.2f} ms")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", nargs="?", choices=["demo", "stall", "spinners"], default="demo")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--threads", type=int, default=len(own_cores()), help="how many busy processes a burst has")
    parser.add_argument("--quiet", type=Path, metavar="RUN", help="the folder of a demo made on the quiet machine")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    flags = [f"--set={each}" for each in options.set]
    print_machine()
    with Supervisor() as supervisor:
        if options.mode == "demo":
            passed = demo(supervisor, options.runs, options.threads, options.quiet, flags)
        else:
            passed = stall(supervisor, flags) if options.mode == "stall" else spinners(supervisor, options.runs, flags)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
