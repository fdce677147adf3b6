from pathlib import Path
from typing import Annotated

import typer

from fanbench.advisor.advice import Advice
from fanbench.analysis.combining import combine
from fanbench.archive.folder import ADVICE, CAPACITY, DASHBOARD, folder_of, read_document, read_run
from fanbench.archive.outputs import Output, check_outputs, write_outputs
from fanbench.cli.advice_output import show_advice
from fanbench.cli.capacity_output import show_capacities
from fanbench.cli.pages import check_page, print_page_path, write_dashboard
from fanbench.cli.terminal import console, print_comparison
from fanbench.core.capacity import Capacities
from fanbench.core.errors import InputError
from fanbench.exports import kinds

EXAMPLE = "fanbench report results/before results/after --out comparison.html"


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: the run's dashboard.html; report.html for several."),
    ] = None,
    site: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A page for each run and an index. An earlier site is drawn again."),
    ] = None,
) -> None:
    """Draw the page of one or several saved runs. No server is needed."""
    folders = list({folder.resolve(): folder for folder in map(folder_of, runs)}.values())
    if site is not None:
        if out is not None:
            raise InputError("--out makes one page and --site a folder of them; give one of the two")
        _write_site(folders, site)
        return
    path = out or (folders[0] / DASHBOARD if len(folders) == 1 else Path("report.html"))
    check_page(path)
    if len(folders) == 1 and (folders[0] / ADVICE).exists():
        show_advice(read_document(folders[0] / ADVICE, Advice), path, console())
        return
    if len(folders) == 1 and (folders[0] / CAPACITY).exists():
        show_capacities(read_document(folders[0] / CAPACITY, Capacities), read_run(folders[0]), path, console())
        return
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        names = list(map(str, folders))
    combined = combine(dict(zip(names, map(read_run, folders), strict=True)))
    write_dashboard(combined, path)
    terminal = console()
    for run in combined:
        print_comparison(run.summary, terminal, run.manifest.workload)
    print_page_path(path, terminal)


def _write_site(folders: list[Path], site: Path) -> None:
    from fanbench_dashboards.linked_pages import render_linked
    from fanbench_dashboards.rendering import INDEX, PLOTLY

    index = Output(site / INDEX, kinds.INDEX_PAGE)
    check_outputs([index])
    if site.exists() and any(site.iterdir()) and not index.path.exists():
        raise InputError(f"{site} is not an empty folder, nor a site that fanbench wrote; name another")
    files = render_linked(list(map(read_run, folders)))
    # The index is put in place last, so that it never links to a page that is not there.
    contents = [(index, files.pop(INDEX)), (Output(site / PLOTLY, kinds.PLOTLY_SCRIPT), files.pop(PLOTLY))]
    contents += [(Output(site / name, kinds.REPORT_PAGE), text) for name, text in files.items()]
    write_outputs([(output, text.encode()) for output, text in contents])
    console().print(f"Pages: {site / INDEX}", soft_wrap=True)
