"""How often the gate is right, on identical code and with 25% more CPU for each request.

    python benchmarks/gate.py [IDENTICAL_RUNS [PLANTED_RUNS [NOISE_FILE]]]

It gates a copy of this checkout, as a user would, and then replays the noise that it met through the gate's rule.
"""

import json
import math
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from fanbench.services.git import Repository, git
from fanbench.services.processes import Nursery
from gate_simulation import report_simulation
from rig import print_machine

EXTRA_CPU = 0.25
_SERVER = "impls/fanbench_impls/serving/http.py"
_BEFORE_ROUTING = "        try:\n            status, headers, body = await routes("


def gate(checkout: Path, out: Path) -> dict:
    command = [sys.executable, "-m", "fanbench", "gate", "feed/gate", "--base", "HEAD", "--json", "--out", out]
    began = time.monotonic()
    done = subprocess.run(command, cwd=checkout, capture_output=True, text=True, timeout=600)
    found = json.loads(done.stdout or sys.exit(done.stderr))
    found["seconds"] = time.monotonic() - began
    found["by_metric"] = {check["metric"]: check for check in found["checks"]}
    trials = [
        trial for side in ("base", "new") for trial in json.loads((out / side / "summary.json").read_text())["trials"]
    ]
    found["repeats"] = len(trials) // 2
    cpu = found["by_metric"].get("cpu", {}).get("ratio") or math.nan
    print(f"  {found['verdict']:<13}{found['seconds']:4.0f} s, {found['repeats']} repeats, CPU x {cpu:.3f}", flush=True)
    return found


def plant(checkout: Path, cpu_ms: float) -> None:
    """Work, not a wait: it slows with the machine, as the rest does."""
    costs_s = []
    for _ in range(2_000):
        began = time.thread_time()
        sum(range(5_000))
        costs_s.append(time.thread_time() - began)
        time.sleep(0.001)
    steps = round(5_000 * EXTRA_CPU * cpu_ms / 1000 / statistics.fmean(costs_s))
    source = (checkout / _SERVER).read_text()
    assert source.count(_BEFORE_ROUTING) == 1
    (checkout / _SERVER).write_text(source.replace(_BEFORE_ROUTING, f"        sum(range({steps}))\n{_BEFORE_ROUTING}"))


def tell(title: str, gates: list[dict]) -> None:
    seconds = [each["seconds"] for each in gates]
    ratios = [ratio for each in gates if (ratio := each["by_metric"].get("cpu", {}).get("ratio"))]
    print(
        f"{title}: {dict(Counter(each['verdict'] for each in gates))}; median {statistics.median(seconds):.0f} s, "
        f"longest {max(seconds):.0f} s; CPU x {statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
    )


def noise_of(gates: list[dict]) -> dict:
    """The logarithm of new over base, of median latency and of CPU, for each valid pair."""
    pairs = []
    for each in gates:
        checks = [each["by_metric"][key] for key in ("latency.p50", "cpu") if key in each["by_metric"]]
        columns = [zip(check["base_repeats"], check["new_repeats"], strict=True) for check in checks]
        pairs += [[round(math.log(new / base), 4) for base, new in row] for row in zip(*columns, strict=True)]
    return {"repeats": sum(each["repeats"] for each in gates), "valid_pairs": pairs}


def main(identical_runs: int = 20, planted_runs: int = 10, noise_file: str | None = None) -> None:
    print_machine()
    with Nursery() as nursery:
        Repository().copy_working_tree(checkout := nursery.scratch / "checkout")
        identity = ("-c", "user.name=fanbench", "-c", "user.email=fanbench@localhost", "-c", "commit.gpgsign=false")
        for command in (("init", "-q"), ("add", "-A"), (*identity, "commit", "-qm", "base")):
            git(*command, folder=checkout)
        identical = [gate(checkout, nursery.new_path("gate")) for _ in range(identical_runs)]
        tell("identical", identical)
        noise = noise_of(identical)
        if noise_file:
            Path(noise_file).write_text(json.dumps(noise) + "\n")
        plant(
            checkout,
            statistics.median(each["by_metric"]["cpu"]["base"] for each in identical if "cpu" in each["by_metric"]),
        )
        tell("planted", [gate(checkout, nursery.new_path("gate")) for _ in range(planted_runs)])
    report_simulation(noise)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])
