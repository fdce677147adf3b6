"""A workload: what to run, on which data, under how much load."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from fanbench.core.requests import Journey, SetupStep, WeightedRequest
from fanbench.core.units import Count, Duration, Rate

MAX_REQUESTS = 1_000_000_000
LEAST_REPEATS = 3
MAX_WARMUP_S = 120.0
MAX_SHARDS = 64
LEAST_RTT_S, MAX_RTT_S = 0.0001, 0.1
FAULTS = ("kill", "pause", "drop_cache")
KILL, PAUSE, DROP_CACHE = FAULTS

Factor = Annotated[float, Meta(ge=0, le=1000)]


class Ramp(Struct, frozen=True):
    """The rates are multiplied by a factor that moves linearly over the measured duration."""

    start: Factor = field(name="from", default=0.0)
    end: Factor = field(name="to", default=1.0)


class Load(Struct, frozen=True, kw_only=True):
    per_second: dict[str, Rate] = {}
    total_per_s: Rate | None = field(name="rate", default=None)
    """Scales `per_second` to this sum."""
    duration_s: Duration = field(name="duration", default=30.0)
    warmup_s: Duration = field(name="warmup", default=2.0)
    """The part of the warm-up that is in the trace."""
    max_warmup_s: Duration | None = field(name="max_warmup", default=None)
    """If set, the warm-up goes on until the contender is steady, for this long at most."""
    arrivals: Literal["constant", "poisson"] = "poisson"
    ramp: Ramp | None = None
    timeout_s: Duration = field(name="timeout", default=5.0)
    connections: Annotated[Count, Meta(ge=1, le=10_000)] | None = None
    """A hard bound. Without one, the pool grows for as long as the server keeps up."""
    processes: Annotated[Count, Meta(ge=1, le=256)] = 1
    drain_s: Duration = field(name="drain", default=60.0)
    quiet_s: Duration = field(name="quiet", default=2.0)
    """A service that reports no backlog has drained once its answers have not changed for this long."""

    @property
    def rate(self) -> float:
        return sum(self.per_second.values())

    def at_rate(self, rate: float) -> "Load":
        return replace(self, per_second={name: each * rate / self.rate for name, each in self.per_second.items()})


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
    write_surge: Surge | None = None
    process: str | None = None
    """What a fault affects: a role, a server's name, or "store" for the server that holds the data."""
    count: Annotated[Count, Meta(ge=1)] | None = None
    """How many such processes it affects; one if not given."""
    lasting_s: Duration = field(name="lasting", default=0.0)
    """The time until they are restarted or resumed."""

    @property
    def is_fault(self) -> bool:
        return self.kind in FAULTS


class Zipf(Struct, frozen=True):
    keys: Annotated[Count, Meta(ge=1, le=100_000_000)]
    exponent: Annotated[float, Meta(ge=0, le=100)] = 0.99


class Variable(Struct, frozen=True, kw_only=True):
    uniform: Annotated[list[Annotated[Count, Meta(ge=-(2**62), le=2**62)]], Meta(min_length=2, max_length=2)] | None = (
        None
    )
    zipf: Zipf | None = None
    csv: str | None = None
    order: Literal["random", "sequential"] = "random"

    def __post_init__(self) -> None:
        if [self.uniform, self.zipf, self.csv].count(None) != 2:
            raise ValueError("a variable is exactly one of uniform, zipf and csv")
        if self.uniform and self.uniform[0] > self.uniform[1]:
            raise ValueError("uniform takes [lowest, highest]")
        if self.order != "random" and self.csv is None:
            raise ValueError("order applies to csv alone")


class Store(Struct, frozen=True):
    name: str = ""
    url: str | list[str] | None = None
    durable: bool = False
    """Whether the servers that we start wait for the disk."""
    replica_delay_s: Duration = field(name="replica_delay", default=0.0)
    """How long a replica that we start holds each commit back."""
    rtt_s: Duration = field(name="rtt", default=0.0)
    """What the network adds to each round trip between the services and a server."""
    shards: Annotated[Count, Meta(ge=1, le=MAX_SHARDS)] | None = None
    """The number of Redis servers, or of a cluster's masters. Without it there are one and three."""

    @property
    def urls(self) -> list[str]:
        """The user's own servers, at most one of each kind."""
        return [self.url] if isinstance(self.url, str) else self.url or []


class Workload(Struct, frozen=True, kw_only=True):
    """`dataset` and `settings` hold the system's own keys, checked and with defaults filled in."""

    system: str
    name: str = ""
    description: str = ""
    impls: list[str] = []
    store: Store = Store()
    seed: Annotated[Count, Meta(ge=0)] = 1
    repeats: Annotated[Count, Meta(ge=1, le=1000)] | None = None
    """If this is not given, repeats are added until the comparison is decided or the budget ends."""
    budget_s: Duration = field(name="budget", default=1200.0)
    find_sustained: bool = False
    """If the run is overloaded, it goes on to find the rate that each contender sustains."""
    dataset: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    load: Load = field(default_factory=Load)
    audit: Audit = Audit()
    events: Annotated[list[Event], Meta(max_length=1000)] = []
    requests: Annotated[list[WeightedRequest], Meta(max_length=200)] = []
    setup: Annotated[list[SetupStep], Meta(max_length=100)] = []
    journeys: Annotated[list[Journey], Meta(max_length=200)] = []
    variables: dict[str, Variable] = {}
    limits: dict[str, Duration] = {}
    sweep: dict[str, Annotated[list[Any], Meta(min_length=1, max_length=100)]] = {}
    """The values that each dotted key takes in turn."""
    auto: list[str] = []
    """The dotted keys that were given as "auto", and so hold numbers that were chosen for this machine."""

    @property
    def least_repeats(self) -> int:
        return self.repeats or LEAST_REPEATS

    @property
    def searches_when_overloaded(self) -> bool:
        """A search needs one steady rate to lower."""
        return self.find_sustained and self.load.rate > 0 and not (self.sweep or self.load.ramp or self.faults)

    def rates_that_send(self, operation: str) -> list[str]:
        """Returns the keys of `load.per_second` that send an operation. A step is sent by its journeys."""
        journeys = [each.name for each in self.journeys if any(step.name == operation for step in each.steps)]
        return [name for name in journeys or [operation] if self.load.per_second.get(name)]

    @property
    def faults(self) -> list[Event]:
        return sorted((event for event in self.events if event.is_fault), key=lambda event: event.at_s)

    @property
    def traffic_events(self) -> dict[int, Event]:
        """The events that are not faults, by their number among all events."""
        return {number: event for number, event in enumerate(self.events, 1) if not event.is_fault}


class Contender(Struct, frozen=True):
    """An implementation on a store, with settings."""

    label: str
    impl: str
    store: str
    settings: dict[str, Any]
    source: str | None = None
    """FILE.py:CLASS, for a strategy in a file. `impl` is then its short name."""
    code: dict[str, str] = {}
    """For a user's own strategy, the hash of each of its files, by path."""


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `load.rate` as a table inside a table."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
