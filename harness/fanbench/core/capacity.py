"""What `capacity.json` holds. Saved ones must open in every later release: add fields, and rename or remove none."""

from typing import Literal

from msgspec import Struct

from fanbench.core.conclusion import Conclusion
from fanbench.core.manifest import FORMAT
from fanbench.core.summary import Pair

BACKLOG, THROUGHPUT, ERRORS, GENERATOR, WRONG = "backlog", "throughput", "errors", "generator", "wrong answers"


class Scope(Struct, frozen=True, kw_only=True):
    """The range of rates that a search covers, and its precision."""

    start_per_s: float
    least_per_s: float
    most_per_s: float
    precision: float
    """The search ends when the rates that pass and fail differ by no more than this share."""
    repeats: int
    """The number of repeats, or the least number if more may be added."""


class RateStep(Struct, frozen=True, kw_only=True):
    """One contender at one rate. Figures are geometric means over the valid trials, or over all if none is."""

    rate_per_s: float
    requests_per_s: float | None = None
    """If the rate is of journeys: the requests that they come to."""
    trials: int
    passed: int
    invalid: int
    causes: list[str] = []
    """Why trials did not pass: each is a limit's name or one of the causes above, the worst first."""
    goodput_per_s: float
    p50_ms: float | None
    p99_ms: float | None
    cpu_ms: float | None
    limited_ms: dict[str, float | None] = {}
    """The measured value of each metric that has a limit."""


class Capacity(Struct, frozen=True, kw_only=True):
    contender: str
    impl: str
    capacity_per_s: float | None
    """The highest rate that passed and lies below every rate that missed; null if there is none."""
    low_per_s: float | None
    high_per_s: float | None
    """The capacity lies between low and high. No trial passed from high on; it is null if there was no such rate."""
    requests_per_s: float | None = None
    """If the capacity is in journeys: the requests that they come to."""
    typical_per_s: float | None = None
    """The geometric mean of the repeats' capacities. Unlike the lowest, it does not fall as repeats are added."""
    repeats: int | None = None
    binds: str
    generator_limited: bool = False
    always_fails_checks: bool = False
    """Its replies failed a check at every rate that was tried, which counts as giving wrong answers."""
    settled: bool
    rank: int | None = None
    text: str
    curve: list[RateStep]


class Capacities(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    figures: Literal["measured"] = "measured"
    complete: bool
    name: str
    conclusion: Conclusion | None = None
    limits_ms: dict[str, float]
    scope: Scope
    rates_count: Literal["requests", "journeys"] = "requests"
    """What the scope's rates, the capacities and `rate_per_s` count. Goodput is always of requests."""
    outcome: Literal["winner", "equivalent", "undecided", "untrusted"] | None = None
    """Null if there is nothing to compare."""
    verdict: str
    warnings: list[str] = []
    contenders: list[Capacity]
    pairs: list[Pair] = []
