"""What a run is asked to do, how it reports on the way, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from fanbench.core.deployment import Provider
from fanbench.core.errors import FanbenchError
from fanbench.core.summary import Note, Run, Trial
from fanbench.core.system import System
from fanbench.core.workload import Contender, Workload
from fanbench.runner.budget import Budget
from fanbench.runner.deploy.external import ExternalTargets
from fanbench.runner.distributed.master import WorkerConfig


class Progress(Protocol):
    def announce(self, text: str) -> None: ...
    def planned(self, trials: int | None, each_s: float, budget: Budget | None = None) -> None: ...
    def show(self, what: str, fraction: float = 0) -> None: ...
    def finished(self, trial: Trial, to_be_repeated: bool) -> None: ...


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    workload: Workload
    system: System
    provider: Provider | None
    """None for a system that has no implementations here."""
    external: ExternalTargets = field(default_factory=ExternalTargets)
    command: str
    out: Path | None
    notes: Sequence[Note] = ()
    counts_only: bool = False
    slice_s: float = 0
    """If above 0, each trial alternates with another run's, in time slices of this length."""
    worker_config: WorkerConfig | None = None
    """The workers that send the load, if this machine does not."""
    contenders: Sequence[Contender] = ()
    """In place of the workload's, for contenders that differ in a setting."""
    resumable: bool = False
    """Whether `out` may hold the same run, unfinished."""
    budget_s: float | None = None
    """The most time to take, if the user gave one."""


@dataclass(frozen=True)
class Result:
    folder: Path
    run: Run
    stopped_by: KeyboardInterrupt | FanbenchError | None
