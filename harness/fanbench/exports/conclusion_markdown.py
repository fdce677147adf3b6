"""A conclusion with its small table, for a pull request or a design document."""

from collections.abc import Sequence

from fanbench.analysis.capacity import conclusion as of_capacity
from fanbench.analysis.conclusion.conclude import conclusion_of
from fanbench.analysis.conclusion.overview import overview_of
from fanbench.analysis.conclusion.shown import as_people_see, stated_load
from fanbench.analysis.names import with_plain_names
from fanbench.analysis.notes import warnings_of
from fanbench.analysis.overload_wording import HEADINGS, sustained_row
from fanbench.analysis.regression.wording import short_commit
from fanbench.analysis.sustained import sustained_of
from fanbench.core.capacity import Capacities
from fanbench.core.manifest import Manifest
from fanbench.core.summary import Run
from fanbench.core.units import counted, format_number
from fanbench.exports.markdown import escaped

_MOST_ROWS, _MOST_WARNINGS, _LONGEST_CELL = 24, 5, 100


def runs_as_markdown(runs: Sequence[Run]) -> str:
    return "\n".join(map(_of_run, runs))


def _of_run(run: Run) -> str:
    shown, conclusion = as_people_see(run), conclusion_of(run)
    overview = overview_of(shown, conclusion.metric)
    table = [[row.contender, *row.figures, row.problem] for row in overview.rows]
    table.insert(0, ["Design", *overview.headings, "Problem"])
    if not any(row.problem for row in overview.rows):
        table = [row[:-1] for row in table]
    if not run.summary.sweep and (sustained := sustained_of(with_plain_names(run.summary))):
        table = [["Design", *HEADINGS], *([each.contender, *sustained_row(each)] for each in sustained)]
    load = f" Load: {text}." if (text := stated_load(shown.summary)) else ""
    return _document(run.summary.name, conclusion.text, table, warnings_of(shown.summary), run.manifest, load)


def capacities_as_markdown(found: Capacities, manifest: Manifest) -> str:
    table = [["Design", f"Capacity ({found.rates_count}/s)", "Fails from", "What binds"]]
    for each in found.contenders:
        rates = [format_number(rate) if rate else "-" for rate in (each.capacity_per_s, each.high_per_s)]
        table.append([each.contender, *rates, each.binds or "-"])
    return _document(found.name, of_capacity.conclusion_of(found).text, table, found.warnings, manifest, "")


def _document(
    name: str, conclusion: str, table: Sequence[Sequence[str]], warnings: Sequence[str], manifest: Manifest, load: str
) -> str:
    paragraphs = [f"### {escaped(name)}", f"**Conclusion:** {escaped(conclusion)}"]
    if table[1:]:
        lines = [f"| {' | '.join(escaped(cell, _LONGEST_CELL) for cell in row)} |" for row in table[: _MOST_ROWS + 1]]
        lines.insert(1, "|---|" + "--:|" * (len(table[0]) - 1))
        paragraphs.append("\n".join(lines))
    paragraphs += [f"> **Warning:** {escaped(text)}" for text in warnings[:_MOST_WARNINGS]]
    machine = manifest.machine
    made = f"on {manifest.started_at[:10]}, on {counted(machine.cores, 'core')} of {machine.cpu}"
    made += f", at commit {short_commit(manifest.commit)}." if manifest.commit else "."
    more = " The dashboard has more rows or warnings." * bool(table[_MOST_ROWS + 1 :] or warnings[_MOST_WARNINGS:])
    return "\n\n".join([*paragraphs, f"Made by fanbench {escaped(made + load + more)}"]) + "\n"
