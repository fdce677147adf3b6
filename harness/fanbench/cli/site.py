"""Writes saved results as a folder of pages, with a scoreboard as its index."""

from pathlib import Path

from fanbench.advisor.advice import Advice
from fanbench.archive.folder import ADVICE, CAPACITY, read_document, read_run
from fanbench.archive.outputs import Output, check_outputs, write_outputs
from fanbench.cli.terminal import console
from fanbench.core.capacity import Capacities
from fanbench.core.errors import InputError
from fanbench.core.summary import Run
from fanbench.exports import kinds

_HEADLINE_EXPERIMENTS = ("feed/23k", "feed/celebrity-burst")


def write_site(folders: list[Path], site: Path) -> None:
    from fanbench_dashboards.linked_pages import render_linked
    from fanbench_dashboards.rendering import INDEX, PLOTLY

    index = Output(site / INDEX, kinds.INDEX_PAGE)
    check_outputs([index])
    if site.exists() and any(site.iterdir()) and not index.path.exists():
        raise InputError(f"{site} is not an empty folder, nor a site that fanbench wrote; name another")
    files = render_linked([(folder.resolve().name, _read(folder)) for folder in folders], _HEADLINE_EXPERIMENTS)
    # The index is put in place last, so that it never links to a page that is not there.
    contents = [(index, files.pop(INDEX)), (Output(site / PLOTLY, kinds.PLOTLY_SCRIPT), files.pop(PLOTLY))]
    contents += [(Output(site / name, kinds.REPORT_PAGE), text) for name, text in files.items()]
    write_outputs([(output, text.encode()) for output, text in contents])
    console().print(f"Pages: {site / INDEX}", soft_wrap=True)


def _read(folder: Path) -> Run | Advice | tuple[Capacities, Run]:
    if (folder / ADVICE).exists():
        return read_document(folder / ADVICE, Advice)
    run = read_run(folder)
    return (read_document(folder / CAPACITY, Capacities), run) if (folder / CAPACITY).exists() else run
