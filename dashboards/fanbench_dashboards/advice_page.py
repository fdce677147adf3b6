"""The advisor's answer as a page. Every figure on it says whether it was measured or modelled."""

from collections.abc import Sequence

from fanbench.advisor.advice import Advice, Confirmation, Tried
from fanbench.advisor.brief import (
    VERDICTS,
    conclusion_of,
    judged,
    name_of,
    option_figures,
    points_of,
    saturation,
    slowest_post,
)
from fanbench.advisor.forecast import KNOWN_TRACE, Accuracy, Forecast, LimitVerdict
from fanbench.advisor.phrases import dollars
from fanbench.core.units import format_number, format_range, format_size
from fanbench_dashboards.charts.advice import cost_curve, freshness_curve
from fanbench_dashboards.charts.choices import cpu_against_memory
from fanbench_dashboards.charts.winners import winners_map
from fanbench_dashboards.rendering import opening_of, render
from fanbench_dashboards.sections import below, section_of
from fanbench_dashboards.tables.table import EMPTY, Cell, Table, Tone, headings
from fanbench_dashboards.wording import MISSES_A_LIMIT, TIMES, figure

_TONES: dict[LimitVerdict, Tone] = {"meets": "good", "too_close": "close", "misses": "bad"}


def render_advice(advice: Advice, is_linked: bool = False) -> str:
    model, trials = advice.model, advice.trials
    curves = [cost_curve(advice), freshness_curve(advice)]
    by_threshold = _forecasts_table("Hybrid, threshold by threshold (modelled)", model.curve, folded=True)
    leaders = _forecasts_table("The work of each strategy (modelled)", model.leaders, folded=bool(advice.options))
    choices = [_options_table(advice), *([_trials_table(trials), _top_posts_table(trials)] if trials else []), leaders]
    sections = [
        section_of("strategies", "The choices", "", [], choices),
        section_of("threshold", "The threshold", "", curves, [by_threshold]),
        section_of("map", "If your inputs were different", "", [winners_map(advice)], []),
        section_of("error", "How far the model can be trusted", "", [], [_misses_table(model.accuracy)]),
    ]
    method = {"Costs": f"Calibrated on {model.accuracy.calibrated_on}"}
    if prices := advice.prices:
        method["Prices"] = f"{dollars(prices.core)} a core and {dollars(prices.gb)} a GB, each month"
    if trials:
        method |= {"Seeds": ", ".join(map(str, trials.seeds)), "Machine": trials.machine}
        method |= {"Stand-in": trials.stand_in} if trials.stand_in else {}
    chart = cpu_against_memory(advice) or curves[0]
    is_open = bool(advice.close_calls) or advice.basis == "modelled" or advice.choice is None
    opening = opening_of(conclusion_of(advice), chart, advice.all_warnings, is_open)
    least = "at the least cost of CPU and memory" if advice.prices else "on the least CPU per operation"
    return render(
        "advice.html",
        f"Advice: {advice.name}",
        [opening],
        below(chart, opening.tone, sections),
        is_linked,
        kind=f"advice · {advice.basis}",
        name=advice.name,
        description=f"The fan-out strategy that meets the limits {least}.",
        source=f"advice for {advice.name}",
        points=points_of(advice),
        cards={"What was asked": advice.inputs, "How it was answered": method},
        command=advice.command,
    )


def _verdict_cell(verdict: LimitVerdict, limit: str | None) -> Cell:
    return Cell(VERDICTS[verdict], [limit] if limit else [], _TONES[verdict])


def _options_table(advice: Advice) -> Table | None:
    if not advice.options:
        return None
    rows = []
    for each in advice.options:
        notes = ["advised"] * (each.choice == advice.choice) + ["unbeaten"] * each.is_unbeaten
        notes += [each.figures] * (each.figures != advice.basis)
        notes += [MISSES_A_LIMIT] * (each.verdict == "misses")
        name = Cell(
            name_of(each.choice), [", ".join(notes)] if notes else [], "bad" if each.verdict == "misses" else "plain"
        )
        rows.append([name, _verdict_cell(each.verdict, each.limit), *map(Cell, option_figures(each).values())])
    head = headings("Choice", "Limits", *option_figures(advice.options[0]))
    reading = "Choices are compared by what the CPU and the memory that they use would cost in a month."
    return Table(f"The best of each strategy ({advice.basis})", head, rows, reading)


def _forecasts_table(title: str, forecasts: Sequence[Forecast], folded: bool) -> Table | None:
    rows = [
        [
            Cell(name_of(each.choice)),
            _forecast_verdict(each),
            Cell(figure(each.cpu_ms, "ms")),
            Cell(format_size(each.memory_mb * 1e6)),
            Cell(rate) if (rate := saturation(each)) else EMPTY,
            Cell(slowest_post(each)),
            Cell(f"{each.pulled_share:.1%}"),
            Cell(format_number(each.work_per_s.get("inbox_writes", 0))),
        ]
        for each in forecasts
    ]
    figures = ("CPU per operation", "Memory", "Saturates at (operations/s)", "Slowest post", "Follows pulled")
    head = headings("Modelled", "Limits", *figures, "Inbox writes/s")
    return Table(title, head, rows, folded=folded) if rows else None


def _forecast_verdict(each: Forecast) -> Cell:
    """The first release judged a limit without the model's error, so what it met may be too close to call."""
    if each.meets_limits and not any(demand.verdict for demand in each.demands):
        return Cell(VERDICTS["meets"])
    return _verdict_cell(*judged(each))


def _trials_table(trials: Confirmation) -> Table:
    limits = list(dict.fromkeys(name for each in trials.tried for name in each.limited_ms))
    has_costs = any(each.cost for each in trials.tried)
    rows = [
        [
            Cell(name_of(each.choice), ["wrong answers"] * each.wrong, "bad" if each.wrong else "plain"),
            Cell(f"{each.passed} of {each.trials}", each.causes, _tone_of(each)),
            Cell(
                figure(each.cpu_ms, "ms"), [format_range(*each.cpu_interval_ms, "ms")] if each.cpu_interval_ms else []
            ),
            Cell(format_size(each.memory_mb * 1e6)) if each.memory_mb else EMPTY,
            *[Cell(dollars(each.cost)) if each.cost else EMPTY] * has_costs,
            EMPTY if each is trials.tried[0] else _ratio_cell(each),
            *(Cell(figure(each.limited_ms.get(name), "ms")) for name in limits),
        ]
        for each in trials.tried
    ]
    compared = ["Cost a month", "Cost against the first"] if has_costs else ["CPU against the first"]
    head = headings("Measured", "Trials passed", "CPU per operation", "Memory", *compared, *limits)
    reading = "Intervals are 95%. Contenders get the same requests in a repeat, so ratios are paired."
    return Table(f"Trials on {'a stand-in' if trials.stand_in else 'your feed'} (measured)", head, rows, reading)


def _top_posts_table(trials: Confirmation) -> Table | None:
    limits = list(dict.fromkeys(name for each in trials.top_posts for name in each.limited_ms))
    rows = []
    for each in trials.top_posts:
        texts = {name: figure(each.limited_ms.get(name), "ms") for name in limits}
        delays = [
            Cell(text, ["over the limit"], "close") if name in each.missed else Cell(text)
            for name, text in texts.items()
        ]
        rows.append([Cell(name_of(each.choice)), Cell(f"{each.followers:,}"), *delays])
    head = headings("Measured", "Followers", *limits)
    reading = "This trial's processes share their cores, so a miss here leaves the limit too close to call."
    return Table("One post by the top account (measured)", head, rows, reading) if rows else None


def _tone_of(each: Tried) -> Tone:
    if each.meets_limits:
        return "good" if each.passed == each.trials else "close"
    return "bad" if each.causes or each.wrong else "close"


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
