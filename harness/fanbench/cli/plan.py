from typing import Annotated

import typer

from fanbench.cli import options
from fanbench.cli.terminal import print_json
from fanbench.model.errors import unknown
from fanbench.model.units import SECONDS_PER_DAY

EXAMPLE = "fanbench plan news-feed"


def command(preset: Annotated[str, typer.Argument(help="news-feed")], as_json: options.AsJson = False) -> None:
    """Model the rates of a system at full scale."""
    if preset != "news-feed":
        raise unknown("preset", preset, ["news-feed"])
    daily_users, posts_per_user, loads_per_user = 200_000_000, 0.5, 10
    values = {
        "posts_per_s": daily_users * posts_per_user / SECONDS_PER_DAY,
        "loads_per_s": daily_users * loads_per_user / SECONDS_PER_DAY,
    }
    if as_json:
        print_json({"figures": "modelled", "values": values})
    else:
        for name, value in values.items():
            print(f"{name:<14}{value:>10,.0f} (modelled)")
