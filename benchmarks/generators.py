"""fanbench beside wrk, hey, k6 and Locust: each on one core, against nginx on another.

    python benchmarks/generators.py [SECONDS [ROUNDS]] [--against PYTHON] [--only-wrk]

It prints each tool's highest rate, and then the CPU that fanbench's generator takes at the feed's full rate.
nginx, wrk and hey come from Debian. k6 (conda-forge) and Locust (PyPI) are fetched into fanbench's cache.
"""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fanbench.machine.idle_spinning import idle_spinners
from fanbench.machine.processes import Supervisor
from rig import (
    CLIENT_CORE,
    CONNECTIONS,
    SERVER_CORE,
    fanbench,
    interleaved,
    k6,
    k6_program,
    nginx,
    output_of,
    print_machine,
    print_rates,
    program,
    wrk,
)

_K6_SCRIPT = """
import http from 'k6/http';
export const options = {discardResponseBodies: true};
export default function () { http.get('%s'); }
"""
_LOCUSTFILE = """
from locust import FastHttpUser, task

class Reader(FastHttpUser):
    @task
    def get(self):
        self.client.get("/")
"""
_FEED_RATE = 23_148


def hey(url: str, seconds: int) -> float:
    output = output_of([program("hey", "hey"), "-z", f"{seconds}s", "-c", CONNECTIONS, "-cpus", 1, url], CLIENT_CORE)
    return int(re.findall(r"\[200\]\s+(\d+)", output)[0]) / float(re.findall(r"Total:\s+([\d.]+)", output)[0])


def locust(path: Path, supervisor: Supervisor, url: str, seconds: int) -> float:
    script = supervisor.new_path("locustfile.py")
    script.write_text(_LOCUSTFILE)
    load = ["--users", CONNECTIONS, "--spawn-rate", CONNECTIONS, "--run-time", f"{seconds}s"]
    command = [path, "-f", script, "--headless", "--json", "--host", url.rstrip("/"), *load]
    [stats] = json.loads(output_of(command, CLIENT_CORE))
    return float(stats["num_requests"] / (stats["last_request_timestamp"] - stats["start_time"]))


def flat_out(supervisor: Supervisor, url: str, seconds: int, offered_per_s: int) -> float:
    """Offered more than it can send, the open loop becomes the closed one that the others run."""
    flags = ["--rate", offered_per_s, "--duration", seconds, "--connections", CONNECTIONS, "--timeout", "1m"]
    return float(fanbench(supervisor, "load", url, *flags, "--set", "audit.lag=1h")["trials"][0]["goodput_per_s"])


def cpu_us_at(supervisor: Supervisor, url: str, per_s: int, seconds: int, name: str, python: str) -> float:
    """Returns the generator's CPU time for each request, with Poisson arrivals and replies of a feed page's size."""
    flags = ["--rate", per_s, "--duration", seconds, "--arrivals", "poisson"]
    summary = fanbench(supervisor, "load", f"{url}page", *flags, python=python)
    for trial in summary["discarded"] + summary["trials"]:
        requests, latency, lag = trial["requests"], trial["latency_ms"], trial["lag_ms"]
        cpu_us = 1e6 * trial["generator"]["cpu_s"] / requests["ok"]
        print(
            f"{name} at {per_s:,}/s: {trial['verdict']}, {requests['ok']:,} of {requests['scheduled']:,} ok, "
            f"latency p50 {latency['p50']} ms, p99 {latency['p99']} ms, lag p99 {lag['p99']} ms, {cpu_us:.1f} µs each",
            flush=True,
        )
    return float(cpu_us)


def other_tools(supervisor: Supervisor, url: str, seconds: int) -> dict[str, Callable[[], float]]:
    locust_path = Path(sys.executable).with_name("locust")
    print(
        output_of([k6_program(supervisor), "version"], None).strip(),
        output_of([locust_path, "-V"], None).split(" from")[0],
    )
    return {
        "hey": lambda: hey(url, seconds),
        "k6": lambda: k6(supervisor, _K6_SCRIPT % url, seconds),
        "Locust": lambda: locust(locust_path, supervisor, url, seconds),
    }


def compare_rates(supervisor: Supervisor, url: str, seconds: int, rounds: int, only_wrk: bool) -> float:
    """Returns wrk's median rate."""
    others = {} if only_wrk else other_tools(supervisor, url, seconds)
    wrk_rates = [wrk(url, 2), wrk(url, 2)]

    def measure_wrk() -> float:
        wrk_rates.append(wrk(url, seconds))
        return wrk_rates[-1]

    # By wrk's best so far, so that a slow start cannot cap fanbench's rate.
    measures = {
        "wrk": measure_wrk,
        "fanbench": lambda: flat_out(supervisor, url, seconds, round(1.25 * max(wrk_rates))),
    }
    rates = interleaved(measures | others, rounds)
    medians = print_rates(rates)
    own = medians.pop("fanbench")
    print("By medians, fanbench is", ", ".join(f"{own / rate:.2f} x {name}" for name, rate in medians.items()))
    print(f"Best run against best run, fanbench is {max(rates['fanbench']) / max(rates['wrk']):.2f} x wrk", flush=True)
    return medians["wrk"]


def compare_cpu(supervisor: Supervisor, url: str, seconds: int, rounds: int, against: str | None) -> None:
    pythons = {"this": sys.executable} | ({"the other": against} if against else {})
    measures = {name: partial(cpu_us_at, supervisor, url, _FEED_RATE, seconds, name, pythons[name]) for name in pythons}
    cpu_us = {name: statistics.median(each) for name, each in interleaved(measures, rounds).items()}
    for name, each in cpu_us.items():
        cores = each * _FEED_RATE / 1e6
        print(f"At {_FEED_RATE:,}/s, {name} generator takes {each:.1f} µs of CPU a request, or {cores:.2f} cores")
    if against:
        print(f"This generator takes {cpu_us['this'] / cpu_us['the other']:.2f} x the other's CPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seconds", nargs="?", type=int, default=5)
    parser.add_argument("rounds", nargs="?", type=int, default=3)
    parser.add_argument("--against", metavar="PYTHON", help="the Python of another checkout, to compare CPU with")
    parser.add_argument("--only-wrk", action="store_true", help="leave out hey, k6 and Locust")
    options = parser.parse_args()
    if options.against and not Path(options.against).is_file():
        parser.error(f"{options.against} is not a file")
    print_machine()
    with Supervisor() as supervisor, nginx(supervisor) as url, idle_spinners((CLIENT_CORE, SERVER_CORE), supervisor):
        wrk_per_s = compare_rates(supervisor, url, options.seconds, options.rounds, options.only_wrk)
        compare_cpu(supervisor, url, 2 * options.seconds, options.rounds, options.against)
        for _ in range(options.rounds):
            cpu_us_at(supervisor, url, int(round(wrk_per_s / 2, -3)), options.seconds, "this", sys.executable)


if __name__ == "__main__":
    main()
