"""Every contender on every metric, and against every limit."""

from collections.abc import Sequence
from dataclasses import replace

from fanbench.analysis.comparison import CONFIDENCE, NO_DOUBT, Rank, was_still_warming_up
from fanbench.analysis.findings import limit_figure
from fanbench.analysis.names import swept
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.rank_wording import describe_interval, shared_repeats
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.sweeps import curves
from fanbench.analysis.wording import capital, few_of
from fanbench.core.summary import Metric, Summary
from fanbench.core.units import format_number, format_range
from fanbench_dashboards.charts.limits import is_over_a_limit
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.tables.table import EMPTY, Cell, Table, name_cell
from fanbench_dashboards.terms import explained
from fanbench_dashboards.wording import TIMES, figure

_HOW_TO_READ = (
    f"Each figure is the geometric mean of the repeats (arithmetic if one is 0), with its {CONFIDENCE:.0%} interval. "
    "≥ marks a lower bound. Contenders are compared repeat by repeat, by the interval of their ratio. One is beaten "
    f"if that whole interval is over {MIN_EFFECT:.0%} worse, and two are equivalent if it lies within that much. "
    "Anything else is undecided: this run cannot tell them apart, which does not make them equal."
)
# Two repeats that disagree give an interval from nanoseconds to days, whose ends say nothing.
_WIDEST = 10_000
_POLLED = " A polled delay's interval reaches down to the last poll that did not yet see the write."


def ranks_table(summary: Summary, contenders: Sequence[Contender]) -> Table | None:
    rows = []
    for metric in summary.metrics:
        row = ranks_of(summary, metric)
        if any(ranked.estimate for ranked in row):
            label = Cell(capital(metric.label), [f"{metric.better} is better"])
            cells = [_cell(ranked, row, metric) for ranked in row]
            rows.append([label, *(_against_limits(*each, metric) for each in zip(cells, contenders, strict=True))])
    if not rows:
        return None
    polled = any(trial.metric_floors for trial in shown_trials(contenders))
    head = [Cell("Metric"), *map(name_cell, contenders)]
    return Table("Every metric", head, rows, f"{_HOW_TO_READ}{_POLLED * polled} {explained(summary.metrics)}")


def _against_limits(cell: Cell, contender: Contender, metric: Metric) -> Cell:
    """To lead on one figure is not good in a contender that misses a limit."""
    if is_over_a_limit(contender, metric):
        return replace(cell, details=[*cell.details, "over the limit"], tone="bad")
    return replace(cell, tone="plain") if contender.missed and cell.tone == "good" else cell


def sweep_table(summary: Summary) -> Table | None:
    """Figures alone: contenders are ranked point by point, in tables of their own."""
    if summary.sweep is None:
        return None
    rows = []
    for metric in summary.metrics:
        for series, points in curves(summary, metric).items():
            cells = {point.label: _point_cell(ranked, metric) for point, ranked in points}
            figures = [cells.get(point.label, EMPTY) for point in summary.sweep.points]
            rows.append([Cell(capital(metric.label)), Cell(series), *figures])
    head = [Cell("Metric"), Cell("Contender"), *(Cell(point.label) for point in summary.sweep.points)]
    reading = f"Each figure is the geometric mean of the repeats, with its {CONFIDENCE:.0%} interval."
    return Table(f"Every metric by {swept(summary.sweep)}", head, rows, reading, labels=2) if rows else None


def _point_cell(ranked: Rank, metric: Metric) -> Cell:
    cell = _cell(ranked, [ranked], metric)
    if ranked.unranked_because in NO_DOUBT:
        return cell
    return Cell(cell.text, [*cell.details, ranked.unranked_because], "bad")


def limits_table(contenders: Sequence[Contender]) -> Table | None:
    limits = dict.fromkeys((each.name, each.limit_ms) for trial in shown_trials(contenders) for each in trial.limits)
    if not limits:
        return None
    rows = [
        [_limit_name(contenders, name, limit_ms), *(_limit_cell(each, name, limit_ms) for each in contenders)]
        for name, limit_ms in limits
    ]
    reading = (
        "A limit is a service level objective. It is met only if every repeat meets it, "
        "and a freshness limit only if every kind of write does. "
        "A request that was not ok counts as infinitely slow."
    )
    return Table("Limits", [Cell("Limit"), *map(name_cell, contenders)], rows, reading)


def _limit_name(contenders: Sequence[Contender], name: str, limit_ms: float) -> Cell:
    """The first column stays in view, so it says who misses the limit."""
    text, missing = f"{name} ≤ {figure(limit_ms, 'ms')}", [each.label for each in contenders if name in each.missed]
    return Cell(text, [f"missed by {few_of(missing)}"], "bad") if missing else Cell(text)


def _cell(ranked: Rank, row: Sequence[Rank], metric: Metric) -> Cell:
    found = ranked.estimate
    if found is None:
        return Cell(ranked.unranked_because, tone="quiet")
    details = []
    if found.low is not None and found.high is not None:
        if ranked.lower_bound:
            details.append(f"{figure(found.low, metric.unit)} or more")
        elif 0 < found.low < found.high / _WIDEST:
            details.append(f"interval over {_WIDEST:,}{TIMES} wide")
        elif figure(found.low, metric.unit) != figure(found.high, metric.unit):
            details.append(format_range(found.low, found.high, metric.unit))
    text = figure(found.value, metric.unit, ranked.lower_bound)
    if len(row) == 1:
        return Cell(text, details)
    if ranked.rank is None:
        return Cell(text, [*details, f"unranked: {ranked.unranked_because}"])
    rivals = [each for each in row if each.rank is not None and each is not ranked]
    if not rivals:
        return Cell(text, [*details, "no other contender is ranked"])
    pair = ranked.to_best
    if pair is not None and pair.outcome == "undecided":
        details.append(f"against {pair.b}: {describe_interval(pair)}")
    elif pair is not None and pair.ratio is not None and round(pair.ratio, 2) != 1:
        times = f"{'≥ ' * ranked.lower_bound}{format_number(pair.ratio)}{TIMES}"
        details.append(f"{times} {'the misses of ' * pair.of_misses}the best{shared_repeats(ranked, row)}")
    if ranked.rank > 1:
        return Cell(text, details, tag=f"beaten by {ranked.rank - 1}")
    outcomes = {each.outcome for each in ([pair] if pair else [r.to_best for r in rivals if r.rank == 1]) if each}
    if "undecided" in outcomes or (not pair and any(r.to_best and r.to_best.outcome == "undecided" for r in rivals)):
        return Cell(text, details, tag="undecided")
    if all(each.rank == 1 for each in rivals):
        return Cell(text, details, tag="equivalent")
    is_open = any(each.rank == 1 and each.to_best and each.to_best.outcome == "undecided" for each in rivals)
    return Cell(text, details, "plain" if is_open else "good", "equivalent, best" if outcomes else "best")


def _limit_cell(contender: Contender, name: str, limit_ms: float) -> Cell:
    results = [
        each for trial in contender.shown for each in trial.limits if (each.name, each.limit_ms) == (name, limit_ms)
    ]
    if not results:
        return EMPTY
    details = [limit_figure(results)]
    if contender.verdict != "valid" or any(map(was_still_warming_up, contender.shown)):
        return Cell("not judged", details, "quiet")
    if missed := sum(not result.met for result in results):
        return Cell("missed" if missed == len(results) else f"missed in {missed} of {len(results)}", details, "bad")
    return Cell("met", details, "good")
