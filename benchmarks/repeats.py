"""Replays measured pairs of identical contenders through the rule by which `run` adds repeats and decides.

python benchmarks/repeats.py [RUNS]             simulates, from run_noise.json
python benchmarks/repeats.py measure [PAIRS]    measures that file again, which needs a quiet machine
"""

import json
import math
import random
import statistics
import sys
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from blank_trial import BLANK_TRIAL
from fanbench.analysis.questions import headline_pairs, to_repeat
from fanbench.core.summary import Metric, Stopping, Summary
from fanbench.core.workload import Workload
from fanbench.machine.processes import Supervisor
from fanbench.runner.budget import budget_of
from rig import fanbench

NOISE = Path(__file__).with_name("run_noise.json")
# Hybrid does not read group_size, so the two points of this sweep are twins.
TWINS = ["run", "feed/gate", "--set", "sweep.group_size=[100,101]"]
KEYS = ("latency.p50", "cpu", "read_feed.p99")
LABELS = ["a", "b"]
TRIAL_NOISE, GAP = 0.05, 1.2
# A trial of feed/steady, with its start, warm-up and checks.
TRIAL_S = 40


def measure(pairs: int) -> None:
    by_repeat: dict[int, dict[str, list[float]]] = {}
    with Supervisor() as supervisor:
        trials = fanbench(supervisor, *TWINS, "--repeats", pairs, core=None)["trials"]
    for trial in trials:
        if trial["verdict"] == "valid":
            figures = trial["metrics"] | {"latency.p50": trial["latency_ms"]["p50"]}
            by_repeat.setdefault(trial["repeat"], {})[trial["contender"]] = [figures[key] for key in KEYS]
    whole = [[pair[label] for label in sorted(pair)] for pair in by_repeat.values() if len(pair) == len(LABELS)]
    NOISE.write_text(json.dumps({"metrics": KEYS, "pairs": whole}) + "\n")


def one_run(changes: list[dict[str, float]], gap: float, rounds: int, dice: random.Random) -> tuple[list[str], int]:
    """Each change is the logarithm of one measured pair's ratios. Returns the outcomes, and the repeats made."""
    metrics = [Metric(key, key, "ms", headline=True) for key in changes[0]]
    summary = Summary(name="", metrics=metrics, stopping=Stopping(0))
    for repeat in range(rounds + 1):
        if not (labels := to_repeat(summary, LABELS, repeat, None)):
            break
        if repeat == rounds:
            summary = replace(summary, stopping=Stopping(0, labels))
            break
        # Which twin is which is arbitrary.
        sign, drawn = dice.choice((1, -1)), dice.choice(changes)
        figures = dict.fromkeys(drawn, 1.0), {key: gap * math.exp(sign * change) for key, change in drawn.items()}
        new = [
            replace(BLANK_TRIAL, contender=c, repeat=repeat, metrics=m) for c, m in zip(LABELS, figures, strict=True)
        ]
        summary = replace(summary, trials=[*summary.trials, *new])
    return [pair.outcome for pair in headline_pairs(summary)], repeat


def simulate(runs: int) -> None:
    noise = json.loads(NOISE.read_text())
    measured = [{key: math.log(b / a) for key, a, b in zip(KEYS, *pair, strict=True)} for pair in noise["pairs"]]
    scatter = {key: statistics.pstdev([each[key] for each in measured], 0) for key in KEYS}
    print(f"{len(measured)} pairs, whose ratios scatter by", ", ".join(f"{v:.1%} in {k}" for k, v in scatter.items()))
    # Two trials that each scatter by 5% give a ratio that scatters by 7.1%.
    scaled = [{KEYS[0]: each[KEYS[0]] * TRIAL_NOISE * math.sqrt(2) / scatter[KEYS[0]]} for each in measured]
    budget = budget_of(Workload(system=""), None)
    for contenders in (2, 4):
        rounds = min(budget.most_rounds, int(budget.seconds / (contenders * TRIAL_S)))
        print(f"The default budget gives {contenders} contenders {rounds} repeats of {TRIAL_S} s")
        for title, changes, gap in (
            ("a gap of 20% at 5% noise", scaled, GAP),
            ("twins at 5% noise", scaled, 1),
            ("twins as measured, on any metric", measured, 1),
        ):
            dice = random.Random(1)
            results = [one_run(changes, gap, rounds, dice) for _ in range(runs)]
            told = Counter(next((each for each in found if each.endswith("_better")), None) for found, _ in results)
            shares = ", ".join(f"{outcome} {told[outcome] / runs:.2%}" for outcome in ("a_better", "b_better"))
            print(f"  {title:<34}{shares}; {statistics.fmean(made for _, made in results):.1f} repeats")


if __name__ == "__main__":
    if sys.argv[1:2] == ["measure"]:
        measure(int(sys.argv[2]) if sys.argv[2:] else 40)
    else:
        simulate(int(sys.argv[1]) if sys.argv[1:] else 10_000)
