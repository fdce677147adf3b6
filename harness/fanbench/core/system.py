"""The interface between a system under test and the runner, which knows no system by name."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fanbench.core.footprint import DatasetSize
from fanbench.core.history import Chunk, FinalRead
from fanbench.core.routes import RouteMap, RoutesFile
from fanbench.core.summary import Counterexample, Metric, Note, Span
from fanbench.core.trace import Trace
from fanbench.core.workload import Workload

Fetch = Callable[[str, Mapping[str, str]], tuple[int, bytes]]
"""Sends a GET of a path with these headers. The status is a NoStatus if no reply came."""
Send = Callable[[Iterable[bytes]], Sequence[tuple[int, bytes]]]
"""Sends encoded requests, a few at a time, until one is not ok."""
Scan = Callable[[Iterable[tuple[int, bytes]], int, Callable[[int, int, bytes], bool]], None]
"""Sends keyed requests, so many at a time. It passes on each key, status and body until it is told False."""


@dataclass(frozen=True)
class CheckResult:
    counterexamples: list[Counterexample] = field(default_factory=list)
    checked: dict[str, int] = field(default_factory=dict)
    unverifiable: str = ""
    """Why the answers could not be judged in full, if so."""
    lost: int | None = None
    scores: dict[str, float] = field(default_factory=dict)
    """How good the answers were, where they may differ and still be right. Metrics name them."""
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    """The same over time, in pairs of seconds and value."""
    unchecked: list[str] = field(default_factory=list)
    """Behaviour of the contract that this workload did not exercise, such as "deletes"."""
    self_paced: bool = False


class Checker(Protocol):
    def final_reads(self, fetch: Fetch, history: Iterable[Chunk], now_ns: Callable[[], int]) -> list[FinalRead]:
        """Reads the final state, which is the last step that needs the service. It uses the history's clock."""

    def state(self, fetch: Fetch) -> object:
        """Returns a value that stops changing once the service has finished its background work."""

    def check(
        self,
        history: Iterable[Chunk],
        final: Sequence[FinalRead],
        drained: bool,
        backlog: Sequence[tuple[float, int]] = (),
    ) -> CheckResult:
        """`backlog` has the samples of an exact backlog, each with the second at which its reply came."""


@runtime_checkable
class BulkChecker(Protocol):
    """A checker with more final reads than could be sent one by one, or kept."""

    def bulk_reads(self, fetch: Fetch, scan: Scan) -> list[FinalRead]:
        """These follow the other final reads, and the reading of the trial's work counts."""


class ApiSeeder(Protocol):
    """Loads the dataset into a user's own service, through its API."""

    def check_size(self) -> None: ...

    def try_out(self, send: Send, reads_back: bool) -> None:
        """Makes a few requests, and raises ServiceError if no trial could be run on the service."""

    def seeded(self, prepared: "PreparedWorkload", send: Send, is_empty: bool) -> "PreparedWorkload": ...


@dataclass(frozen=True)
class MockUpstream:
    """A process that plays the outside world for a contender that makes requests of its own."""

    module: str
    """It is configured like a generator process, and writes its log where a generator writes its results."""
    start_timeout_s: float
    checker_with: Callable[[Path], Checker]
    """Makes the checker from that log."""


@dataclass(frozen=True, kw_only=True)
class PreparedWorkload:
    """The trace, the dataset and the checker, which every contender shares in one repeat."""

    trace: Trace
    facts: dict[str, str]
    metrics: Sequence[Metric] = ()
    """These replace the system's metrics, if the metrics depend on the workload."""
    curves: Sequence[Metric] = ()
    upstream: MockUpstream | None = None
    dataset_file: Path | None = None
    present_ms: int = 0
    """The moment at which the dataset's history ends."""
    settle_s: float = 0.0
    """How long after the drain an answer may still be stale."""
    further_drain_s: float = 0.0
    """How long beyond `load.drain` to wait for a backlog that is still moving."""
    checker: Checker | None = None
    api_seeder: ApiSeeder | None = None
    bind: Callable[["PreparedWorkload", Sequence[str]], "PreparedWorkload"] | None = None
    """Rewrites the workload with the names that a contender gave the dataset's items, if it makes its own."""
    safe_to_repeat: bool = True
    """Whether an invalid trial may be sent again without being asked for."""
    same_in_every_repeat: bool = False
    """Whether the trace is given, as a recording's is, and so need not be made again."""
    recorded_statuses: NDArray[np.int16] | None = None
    """For each row of a replayed trace, its recorded status or 0. They are not sent, so the hash leaves them out."""
    reads_that_store: Sequence[str] = ()
    """Operations that store something for each GET, which a longer warm-up must therefore not repeat."""
    scale: dict[str, float] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    events: list[Span] = field(default_factory=list)


class System(Protocol):
    dataset: type[Struct]
    settings: type[Struct]
    freshness_kinds: tuple[str, ...]
    metrics: tuple[Metric, ...]
    backlog_unit: str
    """What the backlog counts; empty for a system that has no background work to wait for."""
    default_store: str
    sweep_phrases: Mapping[str, str]
    """How to word a value of a setting, where its name would not do: {"counters": "{} counter"}."""

    def operations(self, workload: Workload) -> list[str]: ...

    def completed(self, workload: Workload) -> Workload:
        """Fills in `load.per_second`, where it follows from other keys."""

    def resized(self, workload: Workload, users: int, fixed_settings: Collection[str]) -> Workload: ...

    def sized_for_outside(self, workload: Workload, fixed_settings: Collection[str]) -> Workload:
        """Shrinks the workload until it can be seeded through the API in seconds."""

    def validate(self, workload: Workload) -> None:
        """Raises InputError for keys that are each valid but impossible together."""

    def map_routes(self, workload: Workload, file: RoutesFile) -> RouteMap:
        """Raises InputError if the file does not fit the contract, or lacks a route that the workload needs."""

    def size(self, workload: Workload) -> DatasetSize | None:
        """Says how large the dataset will be, if that can be told without making it."""

    def prepare(self, workload: Workload, folder: Path, repeat: int = 0) -> PreparedWorkload:
        """The seed fixes the dataset. The seed and the repeat's number fix the operations and their due times."""
