"""What the steps of a trial take and return. `trial.run_trial` shows them in order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from fanbench.analysis.trials import Observations
from fanbench.core.deployment import Stats
from fanbench.core.history import Chunk
from fanbench.core.summary import Drain, InjectedFault, Metric
from fanbench.core.system import PreparedWorkload
from fanbench.core.trace import Trace
from fanbench.core.units import NS_PER_S
from fanbench.core.warm_up import WarmUp
from fanbench.core.workload import Contender, Workload
from fanbench.generator.last_second import LastSecond
from fanbench.generator.target import Target
from fanbench.machine.processes import Child
from fanbench.runner.network.relays import Relays


class Show(Protocol):
    def __call__(self, phase: str, fraction: float = 0, /) -> None:
        """Tells the user what a trial is doing, and how far it has come, from 0 to 1."""


@runtime_checkable
class LiveProgress(Protocol):
    """A progress display that can also show figures while a load runs."""

    def live(self, side: str, figures: LastSecond | None) -> None:
        """`side` is that of a gate, or empty. None takes the figures away."""


@dataclass(frozen=True, kw_only=True)
class TrialSpec:
    workload: Workload
    prepared: PreparedWorkload
    contender: Contender
    label: str
    """The contender's name in the results, which in a sweep includes the point."""
    repeat: int
    metrics: Sequence[Metric]
    folder: Path
    """Where the trial's files go. It does not exist yet."""
    counts_only: bool = False


@dataclass(frozen=True)
class RunningTarget:
    """A contender that is seeded and answers requests."""

    address: Target
    children: Sequence[Child] = ()
    stats_before: Stats | None = None
    """None for a service that has no /v1/stats."""
    has_exact_backlog: bool = False
    """Whether 0 means that no delivery is under way. A user's service may count only those that are waiting."""
    store_role: str = ""
    stored_bytes: Callable[[], int | None] = lambda: None
    drop_cache: Callable[[], bool] = lambda: False
    interference: Callable[[], list[str]] = list
    """What the user's own servers did to the data, such as evicting it. Answers then prove nothing."""
    relays: Relays | None = None
    """They add `store.rtt`, and are not among the children, whose costs are the contender's."""
    embedded_roles: Callable[[], Mapping[str, str]] = dict
    """A fault that is aimed at one of these roles strikes the processes in which it runs."""


class Deployer(Protocol):
    def start(self, spec: TrialSpec, show: Show) -> AbstractContextManager[tuple[RunningTarget, PreparedWorkload]]:
        """Also returns the workload as it applies to this target, which may have given the data ids of its own."""


class WarmUpStep(Protocol):
    def is_needed(self, spec: TrialSpec) -> bool:
        """It is not, once an earlier trial has found that the trace's own warm-up is enough for the contender."""

    def run(self, spec: TrialSpec, target: RunningTarget, always: bool = False) -> WarmUp:
        """Sends what is needed before the trace. With `always`, it does not go by earlier trials."""


class FixedWarmUp:
    """Adds nothing to the trace's own warm-up."""

    def is_needed(self, spec: TrialSpec) -> bool:
        return False

    def run(self, spec: TrialSpec, target: RunningTarget, always: bool = False) -> WarmUp:
        return WarmUp(seconds=spec.prepared.trace.warmup_ns / NS_PER_S)


@dataclass(frozen=True)
class Sent:
    """What happened beside the requests while the trace was sent."""

    faults: list[InjectedFault] = field(default_factory=list)
    harness_errors: list[str] = field(default_factory=list)
    crashes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Recording:
    trace: Trace
    """As it was sent. Its duration is shorter than planned if Ctrl-C ended it."""
    history: Iterable[Chunk]
    """It can be read once."""
    observed: Observations
    now_ns: Callable[[], int]
    """The history's clock."""
    upstream_log: Path | None = None


class ActiveLoad(Protocol):
    """A generator that is connected to one target. Its methods are called once each, in this order."""

    def send_trace(self, start_ns: int | None = None) -> Sent:
        """The warm-up begins at `start_ns` of the monotonic clock, or else at once."""

    def wait_for_drain(self) -> Drain | None:
        """None for a system that has no background work."""

    def stop(self, sent: Sent, drain: Drain | None) -> Recording: ...


class Driver(Protocol):
    def start(self, spec: TrialSpec, target: RunningTarget) -> AbstractContextManager[ActiveLoad]: ...


@dataclass(frozen=True)
class Environment:
    deployer: Deployer
    driver: Driver
    show: Show
    warm_up: WarmUpStep = field(default_factory=FixedWarmUp)
