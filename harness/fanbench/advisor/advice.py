"""What `advice.json` holds. Saved ones must open in every later release: add fields, and rename or remove none."""

from typing import Literal

from msgspec import Struct

from fanbench.advisor.forecast import Accuracy, Choice, Forecast
from fanbench.core.manifest import FORMAT

Basis = Literal["measured", "modelled"]


class Margin(Struct, frozen=True, kw_only=True):
    """The range of one input over which a strategy is the cheapest or equivalent to it, while the other inputs stay."""

    figures: Literal["modelled"] = "modelled"
    input: str
    impl: str
    given: float
    low: float
    high: float
    winner_below: str | None
    winner_above: str | None
    """Null where the search ended without a change."""


class MapCell(Struct, frozen=True, kw_only=True):
    figures: Literal["modelled"] = "modelled"
    reads_per_post: float
    celebrity_followers: int
    winners: list[Choice]
    """The cheapest first, then those that are equivalent. Empty if nothing meets the limits."""
    cpu_ms: float | None


class Modelled(Struct, frozen=True, kw_only=True):
    figures: Literal["modelled"] = "modelled"
    reads_per_s: float
    posts_per_s: float
    celebrity_followers: int
    threshold_range: tuple[int, int] | None
    """Where hybrid meets the limits at about its least cost, whether or not it wins."""
    leaders: list[Forecast]
    """The best of each strategy."""
    curve: list[Forecast]
    margins: list[Margin] = []
    map: list[MapCell] = []
    accuracy: Accuracy


class Tried(Struct, frozen=True, kw_only=True):
    figures: Literal["measured"] = "measured"
    choice: Choice
    trials: int
    """The valid ones."""
    passed: int
    wrong: bool
    meets_limits: bool
    causes: list[str]
    """Of the trials that did not pass."""
    cpu_ms: float | None
    cpu_interval_ms: tuple[float, float] | None
    ratio: float | None = None
    """Of its CPU to that of the cheapest that meets the limits, repeat by repeat."""
    ratio_interval: tuple[float, float] | None = None
    outcome: Literal["worse", "equivalent", "undecided"] | None = None
    """Against that cheapest one. Null for the cheapest itself, and for those that miss a limit."""
    limited_ms: dict[str, float | None]
    """What each limit is about: the median over the trials, or the rare burst's if that is more."""
    memory_mb: float | None


class Confirmation(Struct, frozen=True, kw_only=True):
    figures: Literal["measured"] = "measured"
    seeds: list[int]
    repeats: int = 0
    """The most that any finalist had."""
    adds_repeats: bool = False
    """Repeats were added while the results were watched, which the intervals allow for."""
    machine: str
    stand_in: str = ""
    """What was run, if it was not the thing asked about."""
    tried: list[Tried]


class Reason(Struct, frozen=True):
    topic: str
    text: str
    figures: Basis


class Advice(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    complete: bool = False
    name: str
    command: str
    fingerprint: str
    """Of the question, so that only the same one resumes it."""
    inputs: dict[str, str]
    outcome: Literal["recommended", "tie", "undecided", "nothing", "untrusted"]
    """A tie means that the choice and those in `tied` are equivalent."""
    basis: Basis
    """What the outcome, the choice and the runner-up rest on."""
    headline: str
    choice: Choice | None
    tied: list[Choice] = []
    """Those that are equivalent to the choice."""
    undecided: list[Choice] = []
    """Those that the trials showed to be neither equivalent to the choice nor worse."""
    runner_up: Choice | None = None
    binds: str | None = None
    """The limit that rules out something cheaper, or everything. Null if none does."""
    reasons: list[Reason]
    warnings: list[str] = []
    model: Modelled
    trials: Confirmation | None = None

    @property
    def all_warnings(self) -> list[str]:
        unfinished = "This search was stopped, so this advice is preliminary. The same command resumes it."
        return self.warnings + [unfinished] * (not self.complete)
