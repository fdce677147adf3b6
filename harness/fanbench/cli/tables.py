"""The look of a table on the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text


def figures_table(labels: Sequence[str], figures: Iterable[str], title: str = "") -> Table:
    """The arguments are the headings of the columns: first those of text, then those of numbers."""
    table = Table(*labels, box=box.SIMPLE_HEAD, title=Text(title) or None, title_justify="left", title_style="bold")
    for heading in figures:
        table.add_column(Text(heading), justify="right", overflow="fold")
    return table
