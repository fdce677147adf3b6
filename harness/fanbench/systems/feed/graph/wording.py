"""Says how a graph file was read, so that a user can see a wrong column or direction at once."""

from fanbench.core.printable import printable
from fanbench.inputs.text import excerpt
from fanbench.systems.feed.graph.graph import Graph, Reading

_MOST_IGNORED_SHOWN = 8


def in_full(reading: Reading) -> list[tuple[str, str]]:
    """Returns lines, each with its label."""
    lines = [("columns", _columns(reading))]
    if ignored := reading.ignored:
        more = ", ..." * (len(ignored) > _MOST_IGNORED_SHOWN)
        lines.append(("ignored", ", ".join(map(excerpt, ignored[:_MOST_IGNORED_SHOWN])) + more))
    lines.append(("direction", reading.direction))
    lines += [("" if at else "top accounts", _account(*each)) for at, each in enumerate(reading.top_accounts)]
    return [*lines, ("for example", " follows ".join(map(excerpt, reading.sample)))]


def in_one_line(file_name: str, graph: Graph) -> str:
    reading = graph.reading
    assert reading is not None
    return (
        f"Read {printable(file_name)}: {graph.users:,} users and {graph.follows:,} follows; "
        f"{_columns(reading)}, {reading.direction}; the top account is {_account(*reading.top_accounts[0])}."
    )


def _columns(reading: Reading) -> str:
    return " follows ".join(f"column {name if name.isdecimal() else excerpt(name)}" for name in reading.columns)


def _account(name: str, followers: int) -> str:
    return f"{excerpt(name)}, with {followers:,} follower{'s' * (followers != 1)}"
