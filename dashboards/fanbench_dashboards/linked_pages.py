"""Several results as a folder of pages, with a scoreboard as its index and one copy of plotly.js."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fanbench.advisor import brief
from fanbench.advisor.advice import Advice
from fanbench.analysis.capacity import conclusion as of_capacity
from fanbench.analysis.conclusion.conclude import conclusion_of
from fanbench.analysis.conclusion.shown import stated_load
from fanbench.core.capacity import Capacities
from fanbench.core.summary import Run
from fanbench_dashboards.advice_page import render_advice
from fanbench_dashboards.capacity_page import render_capacities
from fanbench_dashboards.opening import run_opening
from fanbench_dashboards.page import provenance_of, render_page, source_of
from fanbench_dashboards.rendering import INDEX, PLOTLY, plotly_js, render
from fanbench_dashboards.scoreboard import Entry, boards_of

Result = Run | Advice | tuple[Capacities, Run]


@dataclass(frozen=True)
class _Link:
    name: str
    file: str
    conclusion: str


def render_linked(results: Sequence[tuple[str, Result]], leading: Sequence[str] = ()) -> dict[str, str]:
    """Returns each file's text, by its name. Each result comes with the name of its folder.

    The index opens with the first run of each of the `leading` workloads.
    """
    files, entries, others = {PLOTLY: plotly_js(), INDEX: ""}, [], []
    names = [_name_of(result) for _, result in results]
    for number, ((folder, result), name) in enumerate(zip(results, names, strict=True), 1):
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60] or "run"
        file = f"{stem}.html" if f"{stem}.html" not in files else f"{stem}_{number}.html"
        title = f"{name} ({folder})" if names.count(name) > 1 else name
        if isinstance(result, Run):
            files[file] = render_page([result], is_linked=True)
            entries.append(entry := Entry(title, file, result, conclusion_of(result)))
            others += [_Link(title, file, entry.conclusion.text)] * (not result.summary.trials)
        elif isinstance(result, Advice):
            files[file] = render_advice(result, is_linked=True)
            others.append(_Link(title, file, brief.conclusion_of(result).text))
        else:
            files[file] = render_capacities(*result, is_linked=True)
            others.append(_Link(title, file, of_capacity.conclusion_of(result[0]).text))
    first = {entry.run.summary.name: entry for entry in reversed(entries)}
    leads = [first[name] for name in leading if name in first]
    openings = [run_opening(entry.run, entry.conclusion) for entry in leads]
    index = render(
        "index.html",
        "Results",
        openings,
        [],
        is_linked=True,
        leads=[
            {"entry": entry, "opening": opening, "load": {"Load": stated_load(entry.run.summary)}}
            | {"source": source_of(entry.title, entry.run.manifest)}
            for entry, opening in zip(leads, openings, strict=True)
        ],
        boards=boards_of([*leads, *(entry for entry in entries if all(entry is not lead for lead in leads))]),
        others=others,
        machines=list(dict.fromkeys(provenance_of(entry.run.manifest)["Machine"] for entry in entries)),
    )
    return files | {INDEX: index}


def _name_of(result: Result) -> str:
    if isinstance(result, Run):
        return result.summary.name
    return f"advice for {result.name}" if isinstance(result, Advice) else f"capacity in {result[0].name}"
