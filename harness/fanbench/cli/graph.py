from pathlib import Path
from typing import Annotated

import typer

from fanbench.cli import options
from fanbench.cli.terminal import print_json
from fanbench.systems.feed.graph.reading import read_graph
from fanbench.systems.feed.graph.wording import in_full

EXAMPLE = "fanbench graph follows.csv.gz --json"


def command(
    file: Annotated[Path, typer.Argument(help="An edge list, as text or Parquet, or a Matrix Market file.")],
    undirected: Annotated[bool, typer.Option("--undirected", help="Each row goes both ways.")] = False,
    columns: Annotated[
        str | None, typer.Option(metavar="FOLLOWER,FOLLOWEE", help="The two id columns, by name or position.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Read a follow graph as `run --graph` would, and show how it was read."""
    graph = read_graph(file, undirected=undirected, columns=columns)
    assert graph.reading is not None
    counts = {
        "users": graph.users,
        "follows": graph.follows,
        "max_followers": int(graph.follower_counts().max()),
        "self_loops": graph.self_loops,
    }
    if as_json:
        print_json(counts | {"columns": graph.reading.columns, "top_account": graph.reading.top_accounts[0][0]})
    else:
        for name, count in counts.items():
            print(f"{name.replace('_', ' '):<14}{count:>13,}")
        print()
        for label, text in in_full(graph.reading):
            print(f"{label:<14}{text}")
