"""Holds the advice from the model alone against trials, in twelve scenarios. It takes about twenty minutes.

python benchmarks/advice.py FOLDER [--graph FILE] [--only NAME] [--repeats N] [--minutes N]

In the first round the top account posts, and every strategy is tried on a seed that the advisor never saw. The
cheapest of so many single trials is too cheap by chance, so it only picks the two best rivals. They and the advised
choice then have further repeats under steady load, and costs are compared on those alone. Every trial counts for
the limits. What FOLDER holds is not made again, so use a new one after a change to the model.
"""

import argparse
import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from advice_scenarios import Scenario, scenarios
from fanbench.advisor.advice import Advice, Tried
from fanbench.advisor.experiments import Experiment, with_rare_burst
from fanbench.advisor.finalists import ranked
from fanbench.advisor.forecast import THRESHOLD, Choice, Forecast
from fanbench.advisor.model.candidates import choice_of, hybrid_at, strategy_of
from fanbench.advisor.model.work import HYBRID, STRATEGIES
from fanbench.archive.folder import ADVICE, SUMMARY, is_unfinished, read_document, read_run
from fanbench.cli.running import config_of, run_with_progress
from fanbench.core.summary import Trial
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.runner.attempts import alternating
from fanbench.systems.registry import SYSTEMS
from rig import output_of, print_machine

MOST_EXTRA_COST = 0.15
RIVALS = 2
FIRST_SEED = 100
LOW_THRESHOLD = 20


@dataclass
class Case:
    name: str
    scenario: Scenario
    folder: Path

    def advise(self) -> None:
        if not (self.folder / "advice" / ADVICE).exists() or not self.advice.complete:
            command = [sys.executable, "-m", "fanbench", "advise", "--no-trials", *self.scenario.flags]
            output_of([*command, "--out", self.folder / "advice"], None)

    @property
    def advice(self) -> Advice:
        return read_document(self.folder / "advice" / ADVICE, Advice)

    @property
    def choices(self) -> list[Choice]:
        """What the advice says meets the limits, each other strategy, and a low and a high threshold."""
        advice = self.advice
        found = [each.choice for each in advice.options if each.verdict == "meets"]
        high = max(each.choice.settings[THRESHOLD] for each in advice.model.curve)
        for store in self.scenario.stores:
            named = [each.settings[THRESHOLD] for each in found if strategy_of(each) == (HYBRID, store)]
            # The advice's own threshold stands for the one of the two that is nearer to it.
            nearest = [LOW_THRESHOLD if each < math.sqrt(LOW_THRESHOLD * high) else high for each in named]
            found += [hybrid_at(each, store) for each in (LOW_THRESHOLD, high) if each not in nearest]
            found += [choice_of(impl, store) for impl in STRATEGIES if impl != HYBRID]
        return list({each.label: each for each in [*filter(None, [advice.choice]), *found]}.values())

    @property
    def finalists(self) -> list[Choice]:
        if (advised := self.advice.choice) is None:
            return []
        meeting = [each.choice for each in self._ranked(self.choices, self.trials(0), None) if each.meets_limits]
        return [advised, *[each for each in meeting if each != advised][:RIVALS]]

    def trials(self, number: int) -> list[Trial]:
        out = self.folder / f"round-{number}"
        is_done = (out / SUMMARY).exists() and not is_unfinished(out)
        return [replace(trial, repeat=number) for trial in read_run(out).summary.trials] if is_done else []

    def measure(self, number: int, assignments: Sequence[str]) -> None:
        if self.trials(number) or not (choices := alternating(self.finalists if number else self.choices, number)):
            return
        print(f"{self.name}, round {number}: {', '.join(each.label for each in choices)}", flush=True)
        given = [*self.scenario.assignments, *assignments, f"seed={FIRST_SEED + number}"]
        workload = resolve_workload("feed/steady", SYSTEMS, Adjustments(given))
        experiment = Experiment(workload if number else with_rare_burst(workload), choices)
        out = self.folder / f"round-{number}"
        config = config_of(experiment.repeated(1), out, resumable=True, contenders=experiment.contenders)
        if stopped_by := run_with_progress(config).stopped_by:
            raise stopped_by

    def judged(self, repeats: int) -> tuple[list[Tried], list[Tried]]:
        """Returns every choice as the first round found it, and the finalists as their repeats did."""
        first, steady = self.trials(0), [trial for number in range(repeats) for trial in self.trials(1 + number)]
        return self._ranked(self.choices, first, None), self._ranked(self.finalists, steady, first) if steady else []

    def _ranked(self, choices: list[Choice], steady: list[Trial], bursts: list[Trial] | None) -> list[Tried]:
        return ranked(choices, steady, bursts, self.scenario.memory_limit_bytes, self.scenario.prices)


@dataclass(frozen=True)
class Outcome:
    is_committed: bool
    is_alone: bool
    """The advice names no other choice that may cost as little."""
    contradictions: list[str]
    """Of the limits."""
    extra_cost: float | None
    """Of the advised choice over the best that meets the limits. None without repeats."""
    unjudged: list[str]


def contradiction(forecast: Forecast, causes: Sequence[str]) -> str:
    """A choice that is ruled out by one limit may still be said to meet another."""
    met = [demand.name for demand in forecast.demands if demand.verdict == "meets"]
    failed = ", ".join(cause for cause in causes if forecast.meets_limits or cause in met)
    said = "every limit" if forecast.meets_limits else "that"
    return failed and f"{forecast.choice.label} failed on {failed}, and was said to meet {said}"


def report(case: Case, repeats: int) -> Outcome:
    advice, (first, final) = case.advice, case.judged(repeats)
    said = {each.choice.label: each for each in [*advice.model.curve, *advice.model.leaders]}
    repeated = {each.choice.label: each for each in final}
    print(f"\n{case.name}: {advice.headline}")
    print(f"  {'':<46}{'advice':<11}{'modelled':>9}{'round 0':>9}{'repeats':>9}  failed on")
    found: list[str] = []
    for each in first:
        label, later = each.choice.label, repeated.get(each.choice.label)
        forecast, causes = said.get(label), list(dict.fromkeys(each.causes + (later.causes if later else [])))
        found += filter(None, [forecast and contradiction(forecast, causes)])
        modelled = advice.model.costs.get(label)
        costs = "".join(f"{cost:9.2f}" if cost else " " * 9 for cost in (modelled, each.cost, later and later.cost))
        name = label + " (advised)" * (each.choice == advice.choice)
        print(f"  {name:<46}{forecast.verdict if forecast else '':<11}{costs}  {', '.join(causes)}")
    own = repeated.get(advice.choice.label) if advice.choice else None
    # The first of the finalists is the cheapest that meets the limits, and `ratio` is paired with it by repeat.
    extra_cost = max(0, own.ratio - 1) if own and own.ratio and final[0].meets_limits else None
    unjudged = [each.choice.label for each in first if not each.trials]
    return Outcome(advice.choice is not None, advice.outcome == "recommended", found, extra_cost, unjudged)


def print_table(cases: Sequence[Case], repeats: int) -> bool:
    """Returns whether nothing was contradicted."""
    outcomes = {case.name: report(case, repeats) for case in cases if case.trials(0)}
    print(f"\n{'Scenario':<18}{'Advised':<42}{'Cheapest measured':<42}{'Extra cost':>10}{'Repeats':>9}  Limits")
    for case in (each for each in cases if each.name in outcomes):
        found, (first, final), choice = outcomes[case.name], case.judged(repeats), case.advice.choice
        best = next((each.choice.label for each in final or first if each.meets_limits), "none")
        extra = "" if found.extra_cost is None else f"{found.extra_cost:.1%}"
        made = sum(bool(case.trials(1 + number)) for number in range(repeats))
        limits = "contradicted" if found.contradictions else "held"
        print(f"{case.name:<18}{choice.label if choice else 'none':<42}{best:<42}{extra:>10}{made:>9}  {limits}")
    every = outcomes.values()
    extras = [each.extra_cost for each in every if each.extra_cost is not None]
    dear = {name: extra for name, each in outcomes.items() if (extra := each.extra_cost or 0) > MOST_EXTRA_COST}
    print(f"\nMeasured {len(outcomes)} of {len(cases)} scenarios.")
    print(f"It commits to a choice in {sum(each.is_committed for each in every)}", end="")
    print(f", and in {sum(each.is_alone for each in every)} of them names no other that may cost as little.")
    print(f"What it says meets a limit does in {sum(not each.contradictions for each in every)} of {len(outcomes)}.")
    print(f"Its choice costs within {MOST_EXTRA_COST:.0%} of the best in {len(extras) - len(dear)}", end="")
    print(f" of the {len(extras)} that have repeats.")
    for name, each in outcomes.items():
        for line in each.contradictions:
            print(f"Contradicted, {name}: {line}.")
        if name in dear:
            print(f"Contradicted, {name}: its choice costs {dear[name]:.1%} more than the best.")
        if each.unjudged:
            print(f"No valid trial, {name}: {', '.join(each.unjudged)}.")
    return not dear and not any(each.contradictions for each in every)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--graph", type=Path)
    parser.add_argument("--only", action="append", choices=list(scenarios(None)), metavar="NAME")
    parser.add_argument("--repeats", type=int, default=3, help="after the first round")
    parser.add_argument("--minutes", type=float, default=math.inf, help="begin nothing after so long; 0 only reports")
    parser.add_argument("--set", action="append", default=[], dest="assignments", help="for the trials alone")
    given = parser.parse_args()
    ends_at = time.monotonic() + 60 * given.minutes
    print_machine()
    every = scenarios(given.graph and given.graph.resolve())
    cases = [Case(name, every[name], given.folder / name) for name in given.only or every]
    for number in range(1 + given.repeats):
        for case in cases:
            if time.monotonic() < ends_at and (not number or case.trials(0)):
                case.advise()
                case.measure(number, given.assignments)
    sys.exit(0 if print_table(cases, given.repeats) else 1)


if __name__ == "__main__":
    main()
