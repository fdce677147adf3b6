"""What the freshness figures rest on: samples, and how finely they were polled."""

from collections.abc import Sequence

from fanbench.analysis.wording import capital, without_underscores
from fanbench.core.summary import Freshness
from fanbench_dashboards.contenders import Contender, distinct, shown_trials
from fanbench_dashboards.tables.table import Cell, Table, headings, name_cell, repeats_cell


def kinds_of(contenders: Sequence[Contender]) -> list[str]:
    return distinct(kind for trial in shown_trials(contenders) for kind in trial.freshness)


def freshness_table(contenders: Sequence[Contender]) -> Table | None:
    rows = [
        [Cell(capital(without_underscores(kind))), name_cell(contender), *_figures(repeats)]
        for kind in kinds_of(contenders)
        for contender in contenders
        if (repeats := [trial.freshness[kind] for trial in contender.shown if kind in trial.freshness])
    ]
    if not rows:
        return None
    head = headings("Kind", "Contender", "Writes", "Samples", "Never seen", "Delay p50", "Delay p99")
    head += headings("Last miss p99", "Resolution p50", "Resolution p99")
    reading = (
        "A sample is one probe's wait for one write; counts are summed over the repeats, and times are geometric means "
        "with the range of the repeats below. The true delay lies between the last poll that missed and the delay "
        "shown. Resolution is the gap between those two, so smaller differences mean nothing. With under 100 samples "
        "in a trial, p99 is the slowest one."
    )
    return Table("Samples and polling resolution", head, rows, reading, labels=2)


def _figures(repeats: Sequence[Freshness]) -> list[Cell]:
    never_seen = sum(each.never_seen for each in repeats)
    return [
        Cell(f"{sum(each.posts for each in repeats):,}"),
        Cell(f"{sum(each.samples for each in repeats):,}"),
        Cell(f"{never_seen:,}", tone="bad" if never_seen else "quiet"),
        repeats_cell([each.delay_ms.p50 for each in repeats], "ms", never_seen > 0),
        repeats_cell([each.delay_ms.p99 for each in repeats], "ms", never_seen > 0),
        repeats_cell([each.earliest_ms.p99 for each in repeats], "ms"),
        repeats_cell([each.resolution_ms.p50 for each in repeats], "ms"),
        repeats_cell([each.resolution_ms.p99 for each in repeats], "ms"),
    ]
