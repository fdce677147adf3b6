"""A workload: what to run, on which data, under how much load."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from fanbench.model.units import Count, Duration, Rate

MAX_REQUESTS = 1_000_000_000

Factor = Annotated[float, Meta(ge=0, le=1000)]


class Ramp(Struct, frozen=True):
    """The rates are multiplied by a factor that moves linearly over the measured duration."""

    start: Factor = field(name="from", default=0.0)
    end: Factor = field(name="to", default=1.0)


class Load(Struct, frozen=True, kw_only=True):
    per_second: dict[str, Rate] = {}
    duration_s: Duration = field(name="duration", default=30.0)
    warmup_s: Duration = field(name="warmup", default=2.0)
    arrivals: Literal["constant", "poisson"] = "poisson"
    ramp: Ramp | None = None
    timeout_s: Duration = field(name="timeout", default=5.0)
    connections: Annotated[Count, Meta(ge=1, le=10_000)] = 256
    drain_s: Duration = field(name="drain", default=60.0)

    @property
    def rate(self) -> float:
        return sum(self.per_second.values())


class Audit(Struct, frozen=True):
    """A trial is invalid when lag p99 exceeds both `lag` and `lag_share` of latency p99."""

    lag_s: Duration = field(name="lag", default=0.002)
    lag_share: Annotated[float, Meta(ge=0, le=1)] = 0.1


class Surge(Struct, frozen=True):
    factor: Annotated[float, Meta(ge=1, le=1000)]
    lasting_s: Duration = field(name="lasting")


class Event(Struct, frozen=True):
    at_s: Duration = field(name="at")
    kind: str
    celebrities: Annotated[list[Annotated[int, Meta(ge=1)]], Meta(min_length=1)] = field(default_factory=lambda: [1])
    read_surge: Surge | None = None


class Store(Struct, frozen=True):
    name: str = ""
    url: str | None = None


class Workload(Struct, frozen=True, kw_only=True):
    """`dataset` and `settings` hold the system's own keys, checked and with defaults filled in."""

    system: str
    name: str = ""
    description: str = ""
    impls: list[str] = []
    store: Store = Store()
    seed: Annotated[Count, Meta(ge=0)] = 1
    repeats: Annotated[Count, Meta(ge=1, le=1000)] = 3
    dataset: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    load: Load = field(default_factory=Load)
    audit: Audit = Audit()
    events: Annotated[list[Event], Meta(max_length=1000)] = []
    limits: dict[str, Duration] = {}


class Contender(Struct, frozen=True):
    """An implementation on a store, with settings."""

    label: str
    impl: str
    store: str
    settings: dict[str, Any]
