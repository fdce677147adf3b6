"""What a model says. Programs read it as JSON: add fields, and rename or remove none."""

from typing import Any, Literal

from msgspec import Struct

from fanbench.core.manifest import FORMAT
from fanbench.core.summary import Percentiles

MEMORY, THRESHOLD = "memory", "celebrity_threshold"
LimitVerdict = Literal["meets", "misses", "too_close"]


class Choice(Struct, frozen=True):
    """An implementation, with the settings in which it differs from the others."""

    label: str
    impl: str
    settings: dict[str, Any] = {}
    store: str = ""
    """Empty in advice of the first release, where it is the one store of the question."""


class Demand(Struct, frozen=True):
    """What is asked of one limit or resource. The value is null where it grows without bound."""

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
        return float("inf") if self.value is None else self.value / self.limit if self.limit else self.value * 1e9

    @property
    def is_resource(self) -> bool:
        return self.unit == "%"


class FanOut(Struct, frozen=True, kw_only=True):
    """A simulated burst."""

    figures: Literal["modelled"] = "modelled"
    deliveries: int
    jobs: int
    completion_s: float
    """From the first post of a burst to the last of its deliveries; the longest, if there are several."""
    tiers_done_s: dict[str, float] = {}
    worker_s: float
    sent_bytes: int
    ordinary_ms: Percentiles
    """How long the other posts took to arrive meanwhile."""
    ordinary_p95_ms: float | None = None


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
    slowest_post_ms: float | None
    demands: list[Demand]
    meets_limits: bool
    fan_out: FanOut | None = None
    saturates_at_per_s: float | None = None
    """The operations a second, in the same mix, at which the busiest part of this deployment is full."""

    @property
    def tightest(self) -> Demand:
        """Where a delay grows without bound, the resource that has run out."""
        return max((demand for demand in self.demands if demand.value is not None), key=lambda demand: demand.use)


class ModelError(Struct, frozen=True):
    """How far the model was from trials, as shares of what they measured."""

    figure: str
    trials: int
    median: float
    worst: float


KNOWN_TRACE = (
    "The model was told who read and who posted in each trial. A forecast knows only the rates, and one row shows "
    "what chance then adds over so short a time."
)


class Accuracy(Struct, frozen=True):
    calibrated_on: str
    checked_on: str
    """Never a trial that it was calibrated on. Empty if there was no other."""
    misses: list[ModelError]


class Forecasts(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    figures: Literal["modelled"] = "modelled"
    name: str
    inputs: dict[str, str]
    warnings: list[str] = []
    forecasts: list[Forecast]
    accuracy: Accuracy | None
    """Null where the costs are stated, and none is calibrated."""
