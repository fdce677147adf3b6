"""The feed's strategies, ours and those that other packages add."""

from functools import cache
from importlib.metadata import entry_points
from typing import cast

from fanbench.model.errors import InputError
from fanbench_impls.feed.grouped import Grouped
from fanbench_impls.feed.hybrid import Hybrid
from fanbench_impls.feed.pull import Pull
from fanbench_impls.feed.push import Push
from fanbench_impls.feed.strategy import Strategy

ENTRY_POINT_GROUP = "fanbench.feed_strategies"

STRATEGIES: dict[str, type[Strategy]] = {
    "push": Push,
    "pull": Pull,
    "hybrid": Hybrid,
    "grouped": Grouped,
}


def strategy_names() -> list[str]:
    return [*STRATEGIES, *sorted(entry_points(group=ENTRY_POINT_GROUP).names - STRATEGIES.keys())]


@cache
def strategy_named(name: str) -> type[Strategy]:
    if name in STRATEGIES:
        return STRATEGIES[name]
    entry_point = entry_points(group=ENTRY_POINT_GROUP)[name]
    try:
        return cast(type[Strategy], entry_point.load())
    except Exception as error:
        raise InputError(f"the strategy {name!r} ({entry_point.value}) cannot be loaded: {error!r}") from error
