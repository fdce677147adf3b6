"""What `advice.json` holds. Saved ones must open in every later release: add fields, and rename or remove none."""

from typing import Literal

from msgspec import Struct

from fanbench.advisor.forecast import Accuracy, Choice, Forecast, LimitVerdict
from fanbench.advisor.prices import Prices
from fanbench.core.conclusion import Conclusion
from fanbench.core.manifest import FORMAT

Basis = Literal["measured", "modelled"]
UNCHECKED = "No trial has checked this advice."


class Deployment(Struct, frozen=True, kw_only=True):
    """What to run one choice on. `cores` and `memory_bytes` include the headroom."""

    figures: Basis = "modelled"
    choice: Choice
    store: str
    threshold_followers: int | None
    """Null unless the strategy is hybrid."""
    api_processes: int
    workers: int
    shards: int
    cores: int
    memory_bytes: int
    monthly_cost: float
    """Of `cores` and `memory_bytes`."""
    used_cores: float
    used_memory_bytes: int
    used_cost: float
    """A month, of what is in use at the stated load or is kept for a limit. Choices are compared by this."""


class Option(Struct, frozen=True, kw_only=True):
    """The best variant of one strategy on one store."""

    figures: Basis = "modelled"
    choice: Choice
    deployment: Deployment
    verdict: LimitVerdict
    """The worst over all limits."""
    limit: str | None = None
    """The one that it misses, or that is too close to call."""
    is_unbeaten: bool = False
    """It meets the limits, and nothing else that does takes both less CPU and less memory."""


class CloseCall(Struct, frozen=True, kw_only=True):
    """A choice that would win if it met a limit, where the model cannot tell whether it does."""

    choice: Choice
    limit: str
    trial: str
    """What would settle it, in words."""
    command: str | None
    """That trial. Null if this machine cannot run it."""


class Margin(Struct, frozen=True, kw_only=True):
    """The range of one input over which a strategy is the choice or may cost as little, while the others stay."""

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
    figures: Basis = "modelled"
    """Only the cell of the given inputs can be measured."""
    reads_per_post: float
    celebrity_followers: int
    winners: list[Choice]
    """The choice, then those that may cost as little. Empty if nothing is known to meet the limits."""
    cpu_ms: float | None
    cost: float | None = None
    """A month, of what the choice uses."""
    is_given: bool = False
    """This is the cell of the user's own inputs."""


class Modelled(Struct, frozen=True, kw_only=True):
    figures: Literal["modelled"] = "modelled"
    reads_per_s: float
    posts_per_s: float
    celebrity_followers: int
    threshold_range: tuple[int, int] | None
    """Where hybrid meets the limits at about its least cost, whether or not it wins."""
    leaders: list[Forecast]
    """The best of each strategy on each store."""
    curve: list[Forecast]
    costs: dict[str, float] = {}
    """A month, by label, for the leaders and the curve."""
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
    """Of its cost to that of the cheapest that meets the limits, repeat by repeat."""
    ratio_interval: tuple[float, float] | None = None
    outcome: Literal["worse", "equivalent", "undecided"] | None = None
    """Against that cheapest one. Null for the cheapest itself, and for those that miss a limit."""
    limited_ms: dict[str, float | None]
    """What each limit is about: as a run reports it, or the rare burst's if that is more."""
    memory_mb: float | None
    cost: float | None = None
    """A month, of the CPU and the memory that it used."""


class TopPost(Struct, frozen=True, kw_only=True):
    """One post by the top account of a feed that is too large to run, delivered to as many passive followers."""

    figures: Literal["measured"] = "measured"
    choice: Choice
    followers: int
    limited_ms: dict[str, float | None]
    """What each limit on freshness is about. Null if the post was never seen."""
    missed: list[str]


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
    top_posts: list[TopPost] = []


class Reason(Struct, frozen=True):
    topic: str
    text: str
    figures: Basis


class Advice(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    complete: bool = False
    name: str
    conclusion: Conclusion | None = None
    command: str
    fingerprint: str
    """Of the question, so that only the same one resumes it."""
    inputs: dict[str, str]
    outcome: Literal["recommended", "tie", "undecided", "nothing", "untrusted"]
    """A tie still has a choice to use, and `tied` has those that may cost as little."""
    basis: Basis
    """What the outcome, the choice and the runner-up rest on."""
    headline: str
    choice: Choice | None
    tied: list[Choice] = []
    """Those that trials showed to be equivalent to the choice, or that the model cannot tell from it."""
    undecided: list[Choice] = []
    """Those that the trials showed to be neither equivalent to the choice nor worse."""
    runner_up: Choice | None = None
    binds: str | None = None
    """The limit that rules out something cheaper, or everything. Null if none does."""
    reasons: list[Reason]
    warnings: list[str] = []
    model: Modelled
    trials: Confirmation | None = None
    deployment: Deployment | None = None
    """Of the choice."""
    options: list[Option] = []
    """The choice first, then the rest that meet the limits by cost, then those too close to call, then the others."""
    close_calls: list[CloseCall] = []
    prices: Prices | None = None
    given: list[str] = []
    """The users and the load as the user gave them, each as a phrase."""
    assumptions: list[str] = []
    """What the user did not give, each as a phrase such as "200 followers on average"."""

    @property
    def all_warnings(self) -> list[str]:
        unfinished = "This search was stopped, so this advice is preliminary. The same command resumes it."
        return self.warnings + [unfinished] * (not self.complete)
