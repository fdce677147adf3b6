"""Writes the pages and the Markdown of results. Plotly is slow to import, so it is imported late."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from fanbench.archive.folder import DASHBOARD
from fanbench.archive.outputs import RECORDS, Kind, Output, check_outputs, write_output
from fanbench.core.summary import Run
from fanbench.exports.kinds import CONCLUSION_MARKDOWN, REPORT_PAGE


def check_page(path: Path) -> None:
    check_outputs([Output(path, REPORT_PAGE)])


def write_page(path: Path, html: str) -> None:
    write_output(Output(path, REPORT_PAGE), html.encode())


def write_dashboard(runs: Sequence[Run], path: Path) -> None:
    from fanbench_dashboards.page import render_page

    write_page(path, render_page(runs))


def print_page_path(path: Path, out: Console) -> None:
    out.print(f"\nDashboard: {path}", soft_wrap=True)


def check_markdown(path: Path | None, folder: Path | None, kind: Kind = CONCLUSION_MARKDOWN) -> None:
    """`folder` is where the command will save its result."""
    if path is not None:
        check_outputs([Output(path, kind)], [folder / name for name in (*RECORDS, DASHBOARD)] if folder else [])


def write_markdown(path: Path, text: str, kind: Kind = CONCLUSION_MARKDOWN) -> None:
    write_output(Output(path, kind), text.encode())
