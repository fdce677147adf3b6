"""A search for capacity as a page."""

from collections.abc import Callable

from fanbench.analysis.capacity.conclusion import conclusion_of
from fanbench.analysis.capacity.findings import outcome_in_words
from fanbench.analysis.findings import Finding
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.replies import FAILED_CHECKS
from fanbench.core.capacity import WRONG, Capacities, Capacity, RateStep
from fanbench.core.summary import Run
from fanbench.core.units import format_number
from fanbench_dashboards.charts.capacity import capacity_chart, load_chart
from fanbench_dashboards.contenders import series_by_name
from fanbench_dashboards.page import provenance_of, source_of
from fanbench_dashboards.rendering import opening_of, render
from fanbench_dashboards.sections import below, section_of
from fanbench_dashboards.tables.table import EMPTY, Cell, Table, headings
from fanbench_dashboards.trust import audit_of, counterexamples_of
from fanbench_dashboards.wording import figure


def render_capacities(found: Capacities, run: Run, is_linked: bool = False) -> str:
    contenders, series = found.contenders, series_by_name(run.summary)
    method = (
        "Capacity is the highest rate up to which every trial passed. "
        "A trial passes if it is valid and meets every limit, its backlog does not keep growing, and at most 1% of "
        "its requests are not ok. The search narrows the gap between passing and failing rates to "
        f"{found.scope.precision:.0%} or less. A bar runs from the capacity to the lowest rate from which no trial "
        "passed; it is not a confidence interval."
    )
    if found.rates_count == "journeys":
        method += " Rates count journeys, and a request that stands alone counts as one. A wrong reply fails a trial."
    curves = [
        *(load_chart(name, contenders, series, _limited(name), limit) for name, limit in found.limits_ms.items()),
        load_chart("Latency p50, all requests", contenders, series, lambda step: step.p50_ms),
        load_chart("CPU per operation", contenders, series, lambda step: step.cpu_ms),
    ]
    sections = [
        section_of("capacity", "Capacity", method, [], [_capacities_table(found), _pairs_table(found)]),
        section_of("load", "Latency against load", "", curves, map(_rates_table, contenders)),
    ]
    chart = capacity_chart(contenders, series) or next(filter(None, curves), None)
    is_in_doubt = any(each.binds == WRONG or not each.capacity_per_s for each in contenders)
    opening = opening_of(conclusion_of(found), chart, found.warnings, is_in_doubt)
    examples = [Finding("Counterexample", text, "alarm") for text in counterexamples_of(run.summary)]
    notes = {"Notes": " ".join(note.text for note in run.summary.notes if note.level == "info")}
    return render(
        "answer.html",
        f"Capacity: {found.name}",
        [opening],
        below(chart, opening.tone, sections),
        is_linked,
        kind=f"capacity · measured · {run.manifest.started_at[:10]}",
        name=found.name,
        description=run.summary.description,
        source=source_of(found.name, run.manifest),
        findings=[
            Finding(each.contender, each.text, "alarm" if each.binds in (WRONG, FAILED_CHECKS) else "plain")
            for each in contenders
        ]
        + examples,
        cards={
            "What was run, at the starting rate": run.summary.facts
            | {name: text for name, text in notes.items() if text},
            "How it was measured": audit_of(run)
            | {"Trace": "The same for every contender at one rate and in one repeat"}
            | provenance_of(run.manifest),
        },
        command=run.manifest.command,
    )


def _capacities_table(found: Capacities) -> Table:
    rows = [
        [
            Cell(each.contender),
            *(Cell(format_number(rate)) if rate else EMPTY for rate in (each.capacity_per_s, each.high_per_s)),
            Cell(each.binds) if each.binds else EMPTY,
        ]
        for each in found.contenders
    ]
    return Table(
        "Capacities", headings("Contender", f"Capacity ({found.rates_count}/s)", "Fails from", "What binds"), rows
    )


def _pairs_table(found: Capacities) -> Table | None:
    rows = [
        [
            Cell(f"{pair.a} against {pair.b}"),
            Cell(outcome_in_words(pair), [pair.reason] if pair.reason else []),
            *(Cell(f"{value:.2f}") if value else EMPTY for value in (pair.ratio, pair.low, pair.high)),
            Cell(str(pair.repeats)),
        ]
        for pair in found.pairs
    ]
    reading = (
        "Each ratio of capacities has a 95% interval over paired repeats. Two contenders are equivalent if all of it "
        f"lies within {MIN_EFFECT:.0%}, and one is better if all of it lies beyond. Otherwise the pair is undecided."
    )
    head = headings("Pair", "Outcome", "Ratio", "At least", "At most", "Repeats")
    return Table("Pair by pair", head, rows, reading) if rows else None


def _limited(name: str) -> Callable[[RateStep], float | None]:
    return lambda step: step.limited_ms.get(name)


def _rates_table(found: Capacity) -> Table:
    of_journeys = any(step.requests_per_s for step in found.curve)
    rows = [
        [
            Cell(
                format_number(step.rate_per_s),
                tone="bad" if step.causes else "plain",
                tag="capacity" * (step.rate_per_s == found.capacity_per_s),
            ),
            *[Cell(format_number(step.requests_per_s or 0))] * of_journeys,
            Cell(
                f"{step.passed} of {step.trials}",
                [*step.causes, *[f"{step.invalid} invalid"] * bool(step.invalid)],
                "bad" if step.causes else "plain",
            ),
            Cell(format_number(step.goodput_per_s)),
            *(Cell(figure(value, "ms")) for value in (step.p50_ms, step.p99_ms, step.cpu_ms)),
        ]
        for step in found.curve
    ]
    head = headings(*["Journeys/s"] * of_journeys, "Requests/s", "Trials passed", "Goodput")
    head += headings("p50", "p99", "CPU per operation")
    return Table(f"{found.contender}, rate by rate", head, rows, folded=True)
