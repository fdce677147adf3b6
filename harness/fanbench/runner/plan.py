"""What a run is asked to do, how it reports on the way, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from fanbench.model.deployment import Provider
from fanbench.model.errors import FanbenchError
from fanbench.model.summary import Note, Run, Trial
from fanbench.model.system import System
from fanbench.model.workload import Contender, Workload
from fanbench.runner.fleet.master import Muster
from fanbench.runner.outside import Outside


class Progress(Protocol):
    def announce(self, text: str) -> None: ...
    def planned(self, trials: int | None, each_s: float) -> None: ...
    def show(self, what: str, fraction: float = 0) -> None: ...
    def finished(self, trial: Trial, to_be_repeated: bool) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Plan:
    workload: Workload
    system: System
    provider: Provider | None
    """None for a system that has no implementations here."""
    outside: Outside = field(default_factory=Outside)
    command: str
    out: Path | None
    notes: Sequence[Note] = ()
    counts_only: bool = False
    turn_s: float = 0
    """If above 0, each trial takes turns of this length with another run's."""
    muster: Muster | None = None
    """The workers that send the load, if this machine does not."""
    contenders: Sequence[Contender] = ()
    """In place of the workload's, for rivals that differ in a setting."""
    resumable: bool = False
    """Whether `out` may hold the same run, unfinished."""


@dataclass(frozen=True)
class Result:
    folder: Path
    run: Run
    stopped_by: KeyboardInterrupt | FanbenchError | None
