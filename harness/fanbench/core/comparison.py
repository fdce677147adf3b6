"""What `compare` and `gate` conclude. Programs read it as JSON: add fields, and rename or remove none."""

from typing import Literal

from msgspec import Struct

from fanbench.core.profile import ProfileDiff

CheckVerdict = Literal["pass", "regressed", "inconclusive", "invalid"]
Kind = Literal["counts", "unpaired", "paired", "sequential"]
WORST_FIRST: tuple[CheckVerdict, ...] = ("regressed", "invalid", "inconclusive", "pass")


class Criteria(Struct, frozen=True, kw_only=True):
    metrics: list[str] = []
    """If this is empty, the default metrics are compared."""
    tails: bool = False
    noise: float | None = None
    """The noise band: a change of up to this share is ignored. None means the default, which may widen."""
    enforce_limits: bool = False
    matches: dict[str, str] = {}
    """A contender of the new run for each of the base's, where they are not the same ones."""


class Check(Struct, frozen=True, kw_only=True):
    """One comparison of one metric, for one contender."""

    contender: str
    metric: str
    label: str
    verdict: CheckVerdict
    reason: str = ""
    unit: str = ""
    base: float | None = None
    new: float | None = None
    ratio: float | None = None
    """The new value over the base value."""
    low: float | None = None
    high: float | None = None
    improved: bool = False
    band: float | None = None
    """This check's noise band, if it is wider than the comparison's `noise`."""
    base_repeats: list[float] = []
    new_repeats: list[float] = []
    operation: str = ""
    """The operation whose median this is, if it is one of those that are judged by default."""
    ruled_out: float | None = None
    """A change for the worse of over this share is ruled out (0.031 for 3.1%)."""


class Side(Struct, frozen=True):
    source: str
    commit: str | None
    started_at: str


class Comparison(Struct, frozen=True, kw_only=True):
    verdict: CheckVerdict
    name: str
    base: Side
    new: Side
    matched: list[tuple[str, str]] = []
    """Each contender of the base, with that of the new run which was compared with it."""
    kind: Kind
    noise: float
    method: str
    warnings: list[str] = []
    not_judged: list[str] = []
    """What a reader might take the verdict to cover, and it does not."""
    checks: list[Check] = []
    ruled_out: float | None = None
    """After a pass: the largest `ruled_out` of the main timings, which by default are the median and CPU."""
    profile: ProfileDiff | None = None
    """After a gate found a timing regressed: which functions take longer."""
    overloaded: list[str] = []
    """What each side that was overloaded served."""
