"""The advisor's answer as a page. Every figure on it says whether it was measured or modelled."""

from collections.abc import Sequence

from fanbench.advisor.advice import Advice, Confirmation, Tried
from fanbench.advisor.forecast import KNOWN_TRACE, Accuracy, Forecast
from fanbench.analysis.findings import Finding
from fanbench.core.units import format_number, format_size
from fanbench_dashboards.charts.advice import cpu_curve, freshness_curve, winners_map
from fanbench_dashboards.rendering import render
from fanbench_dashboards.sections import section_of
from fanbench_dashboards.tables.table import EMPTY, Cell, Table, headings
from fanbench_dashboards.wording import TIMES, between, figure


def render_advice(advice: Advice) -> str:
    model, trials = advice.model, advice.trials
    curves = [cpu_curve(advice), freshness_curve(advice)]
    by_threshold = _forecasts_table("Hybrid, threshold by threshold (modelled)", model.curve, folded=True)
    leaders = _forecasts_table("The best of each strategy (modelled)", model.leaders)
    sections = [
        section_of("threshold", "The threshold", "", curves, [by_threshold]),
        section_of("map", "If your inputs were different", "", [winners_map(model)], []),
        section_of("strategies", "The strategies", "", [], [_trials_table(trials) if trials else None, leaders]),
        section_of("error", "How far the model can be trusted", "", [], [_misses_table(model.accuracy)]),
    ]
    method = {"Costs": f"Calibrated on {model.accuracy.calibrated_on}"}
    if trials:
        method |= {"Seeds": ", ".join(map(str, trials.seeds)), "Machine": trials.machine}
        method |= {"Stand-in": trials.stand_in} if trials.stand_in else {}
    return render(
        "answer.html",
        f"Advice: {advice.name}",
        sections,
        kind=f"advice · {advice.basis}",
        name=advice.name,
        description="The fan-out strategy that meets the limits on the least CPU per operation.",
        headline=advice.headline,
        findings=[Finding(f"{reason.topic} ({reason.figures})", reason.text) for reason in advice.reasons],
        warnings=advice.all_warnings,
        cards={"What was asked": advice.inputs, "How it was answered": method},
        command=advice.command,
    )


def _forecasts_table(title: str, forecasts: Sequence[Forecast], folded: bool = False) -> Table | None:
    rows = [
        [
            Cell(each.choice.label),
            Cell("met", tone="good") if each.meets_limits else Cell("missed", [each.tightest.name], "bad"),
            Cell(figure(each.cpu_ms, "ms")),
            *(
                Cell(figure(ms, "ms") if ms is not None else "unbounded")
                for ms in (each.read_p99_ms, each.slowest_post_ms)
            ),
            Cell(format_size(each.memory_mb * 1e6)),
            Cell(f"{each.pulled_share:.1%}"),
            Cell(format_number(each.work_per_s.get("inbox_writes", 0))),
        ]
        for each in forecasts
    ]
    figures = ("CPU per operation", "Read p99", "Slowest post", "Memory", "Follows pulled", "Inbox writes/s")
    return Table(title, headings("Modelled", "Limits", *figures), rows, folded=folded) if rows else None


def _trials_table(trials: Confirmation) -> Table:
    limits = list(dict.fromkeys(name for each in trials.tried for name in each.limited_ms))
    rows = [
        [
            Cell(each.choice.label, ["wrong answers"] * each.wrong, "bad" if each.wrong else "plain"),
            Cell(f"{each.passed} of {each.trials}", each.causes, "good" if each.meets_limits else "bad"),
            Cell(figure(each.cpu_ms, "ms"), [between(*each.cpu_interval_ms, "ms")] if each.cpu_interval_ms else []),
            EMPTY if each is trials.tried[0] else _ratio_cell(each),
            *(Cell(figure(each.limited_ms.get(name), "ms")) for name in limits),
            Cell(format_size(each.memory_mb * 1e6)) if each.memory_mb else EMPTY,
        ]
        for each in trials.tried
    ]
    head = headings("Measured", "Trials passed", "CPU per operation", "Against the first", *limits, "Memory")
    reading = "Intervals are 95%. Contenders get the same requests in a repeat, so ratios are paired."
    return Table(f"Trials on {'a stand-in' if trials.stand_in else 'your feed'} (measured)", head, rows, reading)


def _ratio_cell(each: Tried) -> Cell:
    interval = ["{:.2f} to {:.2f}".format(*each.ratio_interval)] if each.ratio_interval else []
    details = [*interval, each.outcome] if each.outcome else interval
    return EMPTY if each.ratio is None else Cell(f"{each.ratio:.2f}{TIMES}", details)


def _misses_table(accuracy: Accuracy) -> Table | None:
    rows = [
        [Cell(miss.figure), Cell(str(miss.trials)), Cell(f"{miss.median:.1%}"), Cell(f"{miss.worst:.1%}")]
        for miss in accuracy.misses
    ]
    head = headings("Figure", "Trials", "Median error", "Worst error")
    reading = f"On {accuracy.checked_on}. The costs were not fitted to them. {KNOWN_TRACE}"
    return Table("Modelled against measured", head, rows, reading) if rows else None
