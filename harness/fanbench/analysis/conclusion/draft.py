"""A conclusion before it is cut to length."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fanbench.core.conclusion import Outcome

_LEAST_DECIDED_FIRST: tuple[Outcome, ...] = ("trade-off", "undecided", "equivalent", "winner")


def least_decided(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=_LEAST_DECIDED_FIRST.index)


@dataclass(frozen=True)
class Draft:
    outcome: Outcome
    sentences: list[str]
    spare: list[str] = field(default_factory=list)
    """Those of the sentences that may be left out, the least needed first."""
    use: list[str] = field(default_factory=list)
    metric: str = ""
