"""A conclusion before it is cut to length."""

from dataclasses import dataclass, field

from fanbench.core.conclusion import Outcome


@dataclass(frozen=True)
class Draft:
    outcome: Outcome
    sentences: list[str]
    spare: list[str] = field(default_factory=list)
    """Those of the sentences that may be left out, the least needed first."""
    use: list[str] = field(default_factory=list)
    metric: str = ""
