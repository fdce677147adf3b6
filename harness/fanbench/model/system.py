"""The seam between a system under test and the runner, which knows no system by name."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from fanbench.model.history import Chunk, SweepReply
from fanbench.model.summary import Counterexample, Metric, Note, Span
from fanbench.model.trace import Trace
from fanbench.model.workload import Workload

Fetch = Callable[[str, Mapping[str, str]], tuple[int, bytes]]
"""GET a path with these headers. The status is a Fault where no reply came."""


@dataclass(frozen=True)
class Judgement:
    counterexamples: list[Counterexample] = field(default_factory=list)
    checked: dict[str, int] = field(default_factory=dict)
    unverifiable: str = ""
    """Why the answers could not be judged in full, if so."""


class Checker(Protocol):
    def sweep(self, fetch: Fetch) -> list[SweepReply]:
        """Read the final state. This is the last thing that needs the server."""

    def check(self, history: Iterable[Chunk], sweep: Sequence[SweepReply], drained: bool) -> Judgement: ...


@dataclass(frozen=True, kw_only=True)
class Exam:
    """What every contender of a run sits."""

    trace: Trace
    dataset_file: Path
    present_ms: int
    """The moment at which the dataset's history ends."""
    settle_s: float
    """How long after the drain an answer may still be stale."""
    checker: Checker
    facts: dict[str, str]
    scale: dict[str, float]
    notes: list[Note]
    events: list[Span]


class System(Protocol):
    dataset: type[Struct]
    settings: type[Struct]
    operations: tuple[str, ...]
    freshness_kinds: tuple[str, ...]
    metrics: tuple[Metric, ...]
    default_store: str
    driver: str
    """The module that is run, in a process of its own, to drive a trial."""

    def resized(self, workload: Workload, users: int, fixed_settings: Collection[str]) -> Workload: ...

    def validate(self, workload: Workload) -> None:
        """Raise InputError for keys that are each right and together impossible."""

    def prepare(self, workload: Workload, folder: Path) -> Exam: ...
