"""Several runs as a folder of pages, with an index and one copy of plotly.js."""

import re
from collections.abc import Sequence

from plotly.offline import get_plotlyjs

from fanbench.analysis.findings import findings
from fanbench.core.summary import Run
from fanbench_dashboards.overload import overload_of
from fanbench_dashboards.page import provenance_of, render_page
from fanbench_dashboards.rendering import INDEX, PLOTLY, render
from fanbench_dashboards.trust import tally_of_verdicts


def render_linked(runs: Sequence[Run]) -> dict[str, str]:
    """Each file's text, by its name."""
    files, entries = {PLOTLY: get_plotlyjs(), INDEX: ""}, []
    for number, run in enumerate(runs, 1):
        stem = re.sub(r"[^a-z0-9]+", "-", run.summary.name.lower()).strip("-")[:60] or "run"
        name = f"{stem}.html" if f"{stem}.html" not in files else f"{stem}_{number}.html"
        files[name] = render_page([run], is_linked=True)
        entry = {
            "file": name,
            "summary": run.summary,
            "findings": findings(run.summary),
            "overload": overload_of(run.summary),
        }
        entries.append(
            entry | {"verdicts": tally_of_verdicts(run.summary), "machine": provenance_of(run.manifest)["Machine"]}
        )
    return files | {INDEX: render("index.html", "Results", [], entries=entries)}
