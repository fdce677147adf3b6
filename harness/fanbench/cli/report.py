from pathlib import Path
from typing import Annotated

import typer

from fanbench.advisor.advice import Advice
from fanbench.analysis.combining import combine
from fanbench.analysis.conclusion.conclude import conclusion_of
from fanbench.archive.folder import ADVICE, CAPACITY, DASHBOARD, folder_of, read_document, read_run
from fanbench.archive.outputs import MARKDOWN_SUFFIXES, Output, check_outputs
from fanbench.cli import options
from fanbench.cli.advice_output import show_advice
from fanbench.cli.capacity_output import show_capacities
from fanbench.cli.pages import print_page_path, write_dashboard, write_markdown
from fanbench.cli.site import write_site
from fanbench.cli.terminal import console, print_comparison, print_conclusion
from fanbench.core.capacity import Capacities
from fanbench.core.errors import InputError
from fanbench.exports import kinds
from fanbench.exports.conclusion_markdown import runs_as_markdown

EXAMPLE = "fanbench report results/before results/after --out comparison.html"


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Folders of runs, capacity searches or advice.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The page, or Markdown if it ends in .md. Default: dashboard.html or report.html."
        ),
    ] = None,
    site: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A page for each run and a scoreboard. An earlier site is drawn again."),
    ] = None,
    markdown: options.Markdown = None,
) -> None:
    """Draw the page of one or several saved runs. No server is needed."""
    folders = list({folder.resolve(): folder for folder in map(folder_of, runs)}.values())
    if site is not None:
        if out is not None or markdown is not None:
            raise InputError("--out and --markdown make one file, and --site a folder of pages; give one kind")
        write_site(folders, site)
        return
    page: Path | None = out or (folders[0] / DASHBOARD if len(folders) == 1 else Path("report.html"))
    if out is not None and out.suffix.lower() in MARKDOWN_SUFFIXES and markdown is None:
        page, markdown = None, out
    advised = [folder for folder in folders if (folder / ADVICE).exists()]
    if advised and len(folders) > 1:
        raise InputError(f"{advised[0]} is advice, which needs a page of its own; report it alone, or use --site")
    named = [(page, kinds.REPORT_PAGE), (markdown, kinds.ADVICE_MARKDOWN if advised else kinds.CONCLUSION_MARKDOWN)]
    check_outputs([Output(path, kind) for path, kind in named if path])
    if advised:
        show_advice(read_document(advised[0] / ADVICE, Advice), page, markdown, console())
    elif len(folders) == 1 and (folders[0] / CAPACITY).exists():
        found = read_document(folders[0] / CAPACITY, Capacities)
        show_capacities(found, read_run(folders[0]), page, markdown, console())
    else:
        _show_runs(folders, page, markdown)


def _show_runs(folders: list[Path], page: Path | None, markdown: Path | None) -> None:
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        names = list(map(str, folders))
    combined, terminal = combine(dict(zip(names, map(read_run, folders), strict=True))), console()
    if page:
        write_dashboard(combined, page)
    if markdown:
        write_markdown(markdown, runs_as_markdown(combined))
    for run in combined:
        print_comparison(run.summary, terminal, run.manifest.workload)
    if page:
        print_page_path(page, terminal)
    for run in combined:
        label = f"Conclusion of {run.summary.name}" if combined[1:] else "Conclusion"
        print_conclusion(conclusion_of(run).text, terminal, label)
