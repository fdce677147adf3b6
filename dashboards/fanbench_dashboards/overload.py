"""The answer of an overloaded run in full, which follows its conclusion."""

from dataclasses import dataclass

from fanbench.analysis.findings import Finding
from fanbench.analysis.overload import any_overloaded
from fanbench.analysis.overload_wording import HEADINGS, describe_ranking, how_found, overload_headline, sustained_row
from fanbench.analysis.sustained import sustained_of
from fanbench.core.summary import Summary
from fanbench_dashboards.contenders import contenders_of
from fanbench_dashboards.tables.table import EMPTY, Cell, Table, headings, name_cell


@dataclass(frozen=True)
class Overload:
    headline: str
    ranking: list[Finding]
    table: Table


def overload_of(summary: Summary) -> Overload | None:
    if not any_overloaded(summary.trials):
        return None
    sustained = sustained_of(summary)
    names = {each.label: name_cell(each) for each in contenders_of(summary)}
    rows = [
        [names[each.contender], *(EMPTY if text == "-" else Cell(text) for text in sustained_row(each))]
        for each in sustained
    ]
    details = [f"{each.contender}: {each.text}" for each in sustained if each.text]
    reading = " ".join([how_found(summary, sustained).replace("`", ""), *details])
    ranking = describe_ranking(sustained).replace("`", "")
    return Overload(
        overload_headline(summary, sustained),
        [Finding("Ranking", ranking)] if ranking else [],
        Table("Sustained rates", headings("Contender", *HEADINGS), rows, reading),
    )
