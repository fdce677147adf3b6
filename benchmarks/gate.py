"""How often the gate is right, with its defaults. It gates a copy of the code, as a user would.

    python benchmarks/gate.py [identical|cpu|route|stall [GATES]] [--results FILE] [--noise FILE]

identical   feed/gate on unchanged code
cpu         feed/gate with 8% more CPU for each operation, after one gate that calibrates the planted work
route       a service with three routes, one of which does 15% more work in a planted function
stall       feed/gate with 2% of the reads sleeping for 150 ms

With no case it runs them all. Each gate is added to the results file as it ends, and the totals cover that whole file.
"""

import argparse
import json
import math
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import msgspec

from fanbench.analysis.metrics import figure_of
from fanbench.core.summary import Trial
from fanbench.machine.git import Repository, git
from fanbench.machine.processes import Supervisor
from gate_simulation import METRICS
from rig import print_machine

GATES = {"identical": 20, "cpu": 10, "route": 10, "stall": 3}
EXTRA_CPU, EXTRA_IN_ROUTE = 0.08, 0.15
ROUTE, FUNCTION = "checkout", "verify_coupon"

_SERVER = "impls/fanbench_impls/serving/http.py"
_BEFORE_ROUTING = "        try:\n            status, headers, body = await routes("
_TRIAL_STEPS = 1_700
_STALL = """\
        if scope.path == "/v1/feed" and __import__("random").random() < 0.02:
            await __import__("asyncio").sleep(0.15)
"""
_ROUTE_BEGINS = f"def {ROUTE}() -> int:\n"
_SLOWER_ROUTE = f"""\
def {FUNCTION}() -> int:
    total = 0
    for step in range(round({EXTRA_IN_ROUTE} * STEPS)):
        total ^= step
    return total


{_ROUTE_BEGINS}    {FUNCTION}()
"""
_SHOP = """\
system = "http"
load = { duration = "1500ms", warmup = "200ms", rate = 240, arrivals = "constant" }
requests = [
    { name = "search", path = "/search" },
    { name = "product", path = "/product" },
    { name = "checkout", path = "/checkout" },
]
"""


def gate(checkout: Path, out: Path, *arguments: str) -> dict:
    comment = out.with_name(f"{out.name}.md")
    command = [sys.executable, "-m", "fanbench", "gate", *arguments, "--base", "HEAD", "--json", "--out", out]
    began = time.monotonic()
    done = subprocess.run([*command, "--markdown", comment], cwd=checkout, capture_output=True, text=True, timeout=600)
    seconds = time.monotonic() - began
    found = json.loads(done.stdout or sys.exit(done.stderr))
    base, new = (json.loads((out / side / "summary.json").read_text())["trials"] for side in ("base", "new"))
    shutil.rmtree(out)
    text = comment.read_text().replace("\\", "")
    headline = next(line for line in text.splitlines() if line.startswith("**Why:**"))
    deciding = [check["metric"] for check in found["checks"] if check["verdict"] == found["verdict"] != "pass"]
    first_named = [each["name"] for each in (found["profile"] or {}).get("functions", [])[:1]]
    return {
        "verdict": found["verdict"],
        "seconds": round(seconds, 1),
        "repeats": len(new),
        "deciding": deciding,
        "ratios": {check["metric"]: check["ratio"] for check in found["checks"] if check["ratio"]},
        "ruled_out": found["ruled_out"],
        "route_named": found["verdict"] == "regressed" and f"{ROUTE}.p50" in deciding and ROUTE in headline,
        "function_named": FUNCTION in text and first_named == [FUNCTION],
        "valid_pairs": [
            {key: [before.get(key), figure] for key, figure in after.items()}
            for pair in zip(base, new, strict=True)
            if all(trial["verdict"] == "valid" for trial in pair)
            for before, after in [map(figures_of, pair)]
        ],
        "comment": text,
    }


def figures_of(saved: dict) -> dict[str, float]:
    trial = msgspec.convert(saved, Trial)
    keys = [*METRICS, *(f"{name}.p50" for name in sorted(trial.operations))]
    return {key: float(f"{value:.5g}") for key in keys if (value := figure_of(trial, key))}


def commit_all(checkout: Path) -> None:
    identity = ("-c", "user.name=fanbench", "-c", "user.email=fanbench@localhost", "-c", "commit.gpgsign=false")
    for command in (("init", "-q"), ("add", "-A"), (*identity, "commit", "-qm", "base")):
        git(*command, folder=checkout)


def plant(checkout: Path, name: str, old: str, new: str) -> None:
    """Replaces whatever was planted before."""
    git("checkout", "-q", "--", name, folder=checkout)
    source = (checkout / name).read_text()
    assert source.count(old) == 1
    (checkout / name).write_text(source.replace(old, new))


def plant_work(checkout: Path, steps: int) -> None:
    """It is work and not a wait, so it slows with the machine, as the rest does."""
    plant(checkout, _SERVER, _BEFORE_ROUTING, f"        sum(range({steps}))\n{_BEFORE_ROUTING}")


def prepare(case: str, supervisor: Supervisor) -> Callable[[], dict]:
    """Makes a repository with the case's change, and returns a function that gates it."""
    checkout, arguments = supervisor.new_path("checkout"), ["feed/gate"]
    if case == "route":
        checkout.mkdir()
        shutil.copy(Path(__file__).with_name("gate_service.py"), checkout / "app.py")
        (checkout / "shop.toml").write_text(_SHOP)
        arguments = ["shop.toml", "--serve", shlex.join([sys.executable, "app.py"])]
    else:
        Repository().copy_working_tree(checkout)
    commit_all(checkout)
    if case == "route":
        plant(checkout, "app.py", _ROUTE_BEGINS, _SLOWER_ROUTE)
    elif case == "stall":
        plant(checkout, _SERVER, _BEFORE_ROUTING, _STALL + _BEFORE_ROUTING)
    elif case == "cpu":
        plant_work(checkout, _TRIAL_STEPS)
        # With the band at the expected change, the gate stays undecided and goes on measuring.
        flags = ["--metric", "cpu", "--noise", str(EXTRA_CPU), "--budget", "90s"]
        found = gate(checkout, supervisor.new_path("gate"), *arguments, *flags)
        extra = statistics.median(new / base for base, new in (pair["cpu"] for pair in found["valid_pairs"])) - 1
        plant_work(checkout, steps := round(_TRIAL_STEPS * EXTRA_CPU / extra))
        print(
            f"{_TRIAL_STEPS:,} steps cost {extra:.1%} over {found['repeats']} repeats; planting {steps:,}", flush=True
        )
    return lambda: {"case": case} | gate(checkout, supervisor.new_path("gate"), *arguments)


def watched(case: str) -> str:
    return f"{ROUTE}.p50" if case == "route" else "cpu"


def describe_gate(each: dict) -> str:
    key = watched(each["case"])
    text = f"{each['verdict']:<13}{each['seconds']:4.0f} s, {len(each['valid_pairs'])} valid pairs of {each['repeats']}"
    text += f", {key} x {each['ratios'].get(key, math.nan):.3f}"
    if each["ruled_out"] is not None:
        text += f", over {each['ruled_out']:.1%} ruled out"
    named = [what for what in ("route", "function") if each[f"{what}_named"]]
    return "  ".join(filter(None, [text, ", ".join(each["deciding"]), ", ".join(f"{what} named" for what in named)]))


def describe_case(case: str, gates: list[dict]) -> str:
    def spread(values: list[float], form: str) -> str:
        return (
            f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})" if values else "none"
        )

    key = watched(case)
    text = (
        f"{case}: {dict(Counter(each['verdict'] for each in gates))}; {spread([g['seconds'] for g in gates], '.0f')} s"
    )
    text += f"; {key} x {spread([each['ratios'][key] for each in gates if key in each['ratios']], '.3f')}"
    if case == "identical":
        text += f"; ruled out {spread([g['ruled_out'] for g in gates if g['ruled_out'] is not None], '.1%')}"
    if case == "route":
        text += "".join(f"; {what} named in {sum(g[f'{what}_named'] for g in gates)}" for what in ("route", "function"))
    return text


def noise_of(gates: list[dict]) -> dict:
    """Returns the base's and the new figure of each metric, for each valid pair that has them all."""
    pairs = [pair for each in gates for pair in each["valid_pairs"]]
    keys = list(dict.fromkeys([*METRICS, *(key for pair in pairs for key in pair)]))
    rows = [[pair[key] for key in keys] for pair in pairs if all(key in pair and all(pair[key]) for key in keys)]
    return {"repeats": sum(each["repeats"] for each in gates), "metrics": keys, "valid_pairs": rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", nargs="?", choices=GATES)
    parser.add_argument("gates", nargs="?", type=int)
    parser.add_argument("--results", type=Path, help="a JSON file to add the gates to")
    parser.add_argument("--noise", type=Path, help="where to save the pairs of identical code")
    options = parser.parse_args()
    print_machine()
    results = json.loads(options.results.read_text()) if options.results and options.results.exists() else []
    with Supervisor() as supervisor:
        for case in [options.case] if options.case else GATES:
            one_gate = prepare(case, supervisor)
            for _ in range(options.gates or GATES[case]):
                results.append(one_gate())
                print(f"  {describe_gate(results[-1])}", flush=True)
                gates = [each for each in results if each["case"] == case]
                if options.results:
                    options.results.write_text(json.dumps(results, indent=1) + "\n")
                if options.noise and case == "identical":
                    options.noise.write_text(json.dumps(noise_of(gates)) + "\n")
            print(describe_case(case, gates), flush=True)


if __name__ == "__main__":
    main()
