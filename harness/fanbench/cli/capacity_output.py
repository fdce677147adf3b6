"""Shows the result of a search for capacity, on the terminal and as a page."""

from pathlib import Path

from rich.console import Console
from rich.text import Text

from fanbench.analysis.capacity.conclusion import conclusion_of
from fanbench.analysis.capacity.findings import outcome_in_words, pair_in_words
from fanbench.cli.pages import print_page_path, write_markdown, write_page
from fanbench.cli.tables import figures_table
from fanbench.cli.terminal import print_conclusion, print_labelled, print_targets, print_warnings
from fanbench.core.capacity import Capacities
from fanbench.core.summary import Run
from fanbench.core.units import format_number
from fanbench.exports.conclusion_markdown import capacities_as_markdown


def show_capacities(found: Capacities, run: Run, page: Path | None, markdown: Path | None, out: Console) -> None:
    from fanbench_dashboards.capacity_page import render_capacities

    capacity = "capacity\n(journeys/s)" if found.rates_count == "journeys" else "capacity (requests/s)"
    table = figures_table([""], [capacity, "typical", "below", "what binds", "rank", "trials"], found.name)
    for each in found.contenders:
        known = (each.capacity_per_s, each.typical_per_s, each.high_per_s)
        rates = [format_number(rate) if rate else "-" for rate in known]
        if each.capacity_per_s and each.high_per_s is None:
            rates[0] = f"at least {rates[0]}"
        if each.requests_per_s:
            rates[0] += f"\n{format_number(each.requests_per_s)} requests/s"
        trials = sum(step.trials for step in each.curve)
        table.add_row(Text(each.contender), *rates, Text(each.binds or "-"), str(each.rank or "-"), str(trials))
    out.print(table)
    print_targets(run.summary, out)
    for each in found.contenders:
        print_labelled(each.contender, each.text, out)
    for pair in found.pairs:
        if words := pair_in_words(pair):
            print_labelled(outcome_in_words(pair), f"{words}, over {pair.repeats} repeats.", out)
    print_warnings(found.warnings, out)
    if markdown:
        write_markdown(markdown, capacities_as_markdown(found, run.manifest))
    if page:
        write_page(page, render_capacities(found, run))
        print_page_path(page, out)
    print_conclusion(conclusion_of(found).text, out)
