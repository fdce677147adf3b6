"""What a model says. Programs read it as JSON: add fields, and rename or remove none."""

from typing import Any, Literal

from msgspec import Struct

from fanbench.core.manifest import FORMAT
from fanbench.core.summary import Percentiles

MEMORY, THRESHOLD = "memory", "celebrity_threshold"
CPU, CPU_RATIO = "CPU per operation", "CPU of one choice over another's"
MEMORY_FIGURE, COMPLETION = "memory", "fan-out completion"
LEAST_TIMED_MS = 100
"""A shorter delay of a post is mostly scheduling and waiting, which the model does not know, so it gives no value."""

LimitVerdict = Literal["meets", "misses", "too_close"]
_SEVERITY = {None: 0, "meets": 0, "too_close": 1, "misses": 2}


class Choice(Struct, frozen=True):
    """An implementation, with the settings in which it differs from the others."""

    label: str
    impl: str
    settings: dict[str, Any] = {}
    store: str = ""
    """Empty in advice of the first release, where it is the one store of the question."""


class Demand(Struct, frozen=True):
    """What is asked of one limit or resource. The value is null where the model has only bounds, or none."""

    name: str
    unit: str
    limit: float
    value: float | None
    low: float | None = None
    high: float | None = None
    """The model's measured error puts the true value between these. Null is unknown or unbounded."""
    verdict: LimitVerdict | None = None

    @property
    def use(self) -> float:
        """The share of the limit that is used. Without a value, it is that of the bound that decided the verdict."""
        bounds: dict[LimitVerdict | None, float | None] = {"meets": self.high, "too_close": self.limit}
        used = bounds.get(self.verdict, self.low) if self.value is None else self.value
        return float("inf") if used is None else used / self.limit if self.limit else used * 1e9

    @property
    def is_resource(self) -> bool:
        return self.unit == "%"


class FanOut(Struct, frozen=True, kw_only=True):
    """A burst of celebrities' posts."""

    figures: Literal["modelled"] = "modelled"
    deliveries: int
    jobs: int
    completion_s: float
    """From the first post of a burst to the last of its deliveries; the longest, if there are several."""
    tiers_done_s: dict[str, float] = {}
    worker_s: float
    sent_bytes: int
    ordinary_ms: Percentiles = Percentiles()
    ordinary_p95_ms: float | None = None
    """These two are null but in advice of the first release, since the model cannot time ordinary posts."""
    holds_others_s: float = 0
    """How long another post waits at most, where the burst takes every worker."""


class Forecast(Struct, frozen=True, kw_only=True):
    figures: Literal["modelled"] = "modelled"
    choice: Choice
    pulled_share: float
    """Of all follows."""
    work_per_s: dict[str, float]
    cpu_ms: float
    """For each operation."""
    cores: dict[str, float]
    memory_mb: float
    read_p99_ms: float | None
    """Null but in advice of the first release, since the model cannot tell it within a factor of two."""
    slowest_post_ms: float | None
    """Null if it is under LEAST_TIMED_MS, or if the deployment falls behind."""
    demands: list[Demand]
    meets_limits: bool
    fan_out: FanOut | None = None
    saturates_at_per_s: float | None = None
    """The operations a second, in the same mix, at which the busiest part of this deployment is full."""
    memory_by_role_mb: dict[str, float] = {}

    @property
    def falls_behind(self) -> bool:
        return any(demand.is_resource and demand.use >= 1 for demand in self.demands)

    @property
    def tightest(self) -> Demand:
        """Where a delay grows without bound, the resource that has run out."""
        bounded = (demand for demand in self.demands if demand.value is not None or demand.low is not None)
        return max(bounded, key=lambda demand: (_SEVERITY[demand.verdict], demand.use))

    @property
    def verdict(self) -> LimitVerdict:
        return "meets" if self.meets_limits else self.tightest.verdict or "misses"


class ModelError(Struct, frozen=True):
    """How far the model was from trials, as shares of what they measured."""

    figure: str
    trials: int
    median: float
    worst: float
    worst_factor: float | None = None
    """The largest ratio of the two, whichever was the greater."""


KNOWN_TRACE = (
    "The model was told who read and who posted in each trial. A forecast knows only the rates, and one row shows "
    "what chance then adds over so short a time."
)


class Accuracy(Struct, frozen=True):
    calibrated_on: str
    checked_on: str
    """Never a trial that it was calibrated on. Empty if there was no other."""
    misses: list[ModelError]

    def error_of(self, figure: str) -> ModelError:
        """Where this check did not measure the figure, returns the larger error of the bundled costs."""
        # The bundled costs hold an Accuracy, so their module imports this one.
        from fanbench.advisor.model.costs import bundled_error

        return next((error for error in self.misses if error.figure == figure), None) or bundled_error(figure)


class Forecasts(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    figures: Literal["modelled"] = "modelled"
    name: str
    inputs: dict[str, str]
    warnings: list[str] = []
    forecasts: list[Forecast]
    accuracy: Accuracy | None
    """Null where the costs are stated, and none is calibrated."""
