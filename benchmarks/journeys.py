"""A journey of three steps and two extractions, in fanbench and in k6: each on one core, against nginx on another.

    python benchmarks/journeys.py [SECONDS [ROUNDS]]

It prints the highest rate that k6 reaches, and the highest at which fanbench's trial is valid with every request ok.
"""

import sys

from fanbench.machine.idle_spinning import idle_spinners
from fanbench.machine.processes import Supervisor
from rig import CLIENT_CORE, SERVER_CORE, fanbench, interleaved, k6, nginx, print_machine, print_rates

STEPS = 3
WORKLOAD = """
system = "http"
repeats = 1
load.warmup = "1s"
variables.n.uniform = [1, 1_000_000]

[[journeys]]
name = "buy"

[[journeys.steps]]
name = "order"
method = "POST"
path = "/orders"
body = '{"item": ${n}}'
extract.id = { json = "order.id" }

[[journeys.steps]]
name = "read"
path = "/orders/${id}"
extract.receipt = { json = "link", regex = "([^/]+)$" }

[[journeys.steps]]
name = "receipt"
path = "/receipts/${receipt}"
expect = { status = 200, contains = "receipt ${receipt}" }
"""
# The names keep k6 from making a time series for each id, which would slow it.
_K6_SCRIPT = """
import http from 'k6/http';
import { check } from 'k6';
const url = '%s';
export default function () {
  const item = 1 + Math.floor(Math.random() * 1e6);
  const json = { headers: { 'Content-Type': 'application/json' }, tags: { name: 'order' } };
  const id = http.post(`${url}orders`, `{"item": ${item}}`, json).json('order.id');
  const receipt = http.get(`${url}orders/${id}`, { tags: { name: 'read' } }).json('link').match(/([^/]+)$/)[1];
  const last = http.get(`${url}receipts/${receipt}`, { tags: { name: 'receipt' } });
  check(last, { ok: (reply) => reply.status === 200 && reply.body.includes(`receipt ${receipt}`) });
}
"""
_RATES_PER_S = range(15_000, 60_000, 3_000)


def highest_valid_rate(supervisor: Supervisor, url: str, seconds: int) -> float:
    """Raises the rate until a trial is invalid or has a request that is not ok."""
    workload, highest = supervisor.new_path("journey.toml"), 0.0
    workload.write_text(WORKLOAD)
    for per_s in _RATES_PER_S:
        flags = ["--target", url, "--rate", per_s // STEPS, "--duration", seconds]
        trial = fanbench(supervisor, "run", workload, *flags)["trials"][0]
        requests, cpu_s = trial["requests"], trial["generator"]["cpu_s"] * seconds / (seconds + 1)
        print(
            f"  {per_s:,}/s: {trial['verdict']}, {requests['ok']:,} of {requests['scheduled']:,} ok, journey p50 "
            f"{trial['operations']['buy']['latency_ms']['p50']} ms, lag p99 {trial['lag_ms']['p99']} ms, "
            f"{1e6 * cpu_s / requests['scheduled']:.1f} µs of CPU a request",
            flush=True,
        )
        if trial["verdict"] != "valid" or requests["ok"] < requests["scheduled"] or trial["overloaded"]:
            break
        highest = trial["goodput_per_s"]
    return highest


def main(seconds: int = 5, rounds: int = 3) -> None:
    print_machine()
    with Supervisor() as supervisor, nginx(supervisor) as url, idle_spinners((CLIENT_CORE, SERVER_CORE), supervisor):
        measures = {
            "k6": lambda: k6(supervisor, _K6_SCRIPT % url, seconds),
            "fanbench": lambda: highest_valid_rate(supervisor, url, seconds),
        }
        medians = print_rates(interleaved(measures, rounds))
    print(f"By medians, fanbench is {medians['fanbench'] / medians['k6']:.2f} x k6")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
