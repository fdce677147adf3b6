"""Advice as CSV: a row for each choice that was modelled, then one for each that was measured."""

from fanbench.advisor.advice import Advice
from fanbench.advisor.forecast import THRESHOLD, Choice
from fanbench.exports.spreadsheet import csv_text

_COLUMNS = ("workload", "choice", "impl", "store", "figures", "threshold_followers", "advised", "limits", "trials")
_FIGURES = ("cpu_ms", "memory_mb", "monthly_cost_of_use")


def advice_as_csv(advice: Advice) -> bytes:
    def named(choice: Choice, figures: str) -> list[object]:
        threshold = choice.settings.get(THRESHOLD)
        return [advice.name, choice.label, choice.impl, choice.store, figures, threshold, choice == advice.choice]

    lines: list[list[object]] = [[*_COLUMNS, *_FIGURES]]
    for label, each in {each.choice.label: each for each in [*advice.model.leaders, *advice.model.curve]}.items():
        figures = [each.cpu_ms, each.memory_mb, advice.model.costs.get(label)]
        lines.append([*named(each.choice, "modelled"), each.verdict, None, *figures])
    basis = "measured on a stand-in" if advice.trials and advice.trials.stand_in else "measured"
    for tried in advice.trials.tried if advice.trials else ():
        verdict = "wrong" if tried.wrong else "meets" if tried.meets_limits else "misses" if tried.causes else None
        lines.append([*named(tried.choice, basis), verdict, tried.trials, tried.cpu_ms, tried.memory_mb, tried.cost])
    return csv_text(lines).encode()
