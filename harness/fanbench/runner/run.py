"""A run: every contender sits the same exam, in interleaved repeats, and each trial is saved as it ends."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from fanbench.analysis.trials import summarise_trial
from fanbench.archive.folder import RunFolder
from fanbench.model.deployment import Provider
from fanbench.model.errors import FanbenchError
from fanbench.model.history import Fault, describe_status
from fanbench.model.summary import Note, Run, Summary, Trial
from fanbench.model.system import Exam, System
from fanbench.model.units import NS_PER_S
from fanbench.model.workload import Contender, Workload
from fanbench.runner.contenders import interleaved
from fanbench.runner.driving import Drive, Rig
from fanbench.runner.interrupts import deferred_interrupt
from fanbench.runner.lineup import Lineup
from fanbench.runner.outside import Outside
from fanbench.runner.provenance import manifest_of
from fanbench.runner.trial import inspect_server, save_and_check
from fanbench.services.placement import Placement
from fanbench.services.processes import Nursery


class Progress(Protocol):
    def announce(self, text: str) -> None: ...
    def planned(self, trials: int, each_s: float) -> None: ...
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


@dataclass(frozen=True)
class Result:
    folder: Path
    run: Run
    stopped_by: KeyboardInterrupt | FanbenchError | None


def execute(plan: Plan, progress: Progress) -> Result:
    """Raises for what goes wrong before there is a run folder; later faults are in the result."""
    workload = plan.workload
    placement = Placement.for_this_machine(workload.load.processes)
    with Nursery() as nursery:
        lineup = Lineup(workload, plan.provider, plan.outside, nursery, placement)
        versions = lineup.locate(progress.announce)
        progress.show("making the dataset and the trace")
        exam = plan.system.prepare(workload, nursery.scratch)
        summary = Summary(
            name=workload.name,
            description=workload.description,
            facts=exam.facts,
            scale=exam.scale,
            notes=[*plan.notes, *exam.notes, *lineup.notes(exam)],
            events=exam.events,
            metrics=list(plan.system.metrics),
            contenders=lineup.profiles(exam),
        )
        manifest = manifest_of(workload, plan.command, versions, placement.describe(hosting=lineup.hosts_any))
        folder = RunFolder.create(plan.out, workload.name, manifest)
        rig = Rig(plan.system.driver, workload.load, nursery, placement)
        sitting = _Sitting(plan, exam, lineup, rig, folder, summary, progress)
        stopped_by = None
        try:
            sitting.run_all(lineup.contenders)
        except (KeyboardInterrupt, FanbenchError) as error:
            stopped_by = error
    return Result(folder.path, Run(manifest, sitting.summary), stopped_by)


@dataclass
class _Sitting:
    plan: Plan
    exam: Exam
    lineup: Lineup
    rig: Rig
    folder: RunFolder
    summary: Summary
    progress: Progress

    def run_all(self, contenders: Sequence[Contender]) -> None:
        self._save()
        order = list(interleaved(contenders, self.plan.workload.repeats))
        self.progress.planned(len(order), self.exam.trace.duration_ns / NS_PER_S)
        for repeat, contender in order:
            if self._attempt(contender, repeat, may_repeat=self.exam.safe_to_repeat):
                self._attempt(contender, repeat, may_repeat=False)
        self._save(complete=True)

    def _attempt(self, contender: Contender, repeat: int, may_repeat: bool) -> bool:
        """Returns whether it is to be tried again."""

        def show(phase: str, fraction: float = 0) -> None:
            self.progress.show(f"{contender.label}, repeat {repeat + 1}: {phase}", fraction)

        with ExitStack() as holding_interrupts:
            with self.lineup.running(contender, self.exam, show) as (hosted, exam):
                interrupt = holding_interrupts.enter_context(deferred_interrupt())
                path = self.folder.new_trial(
                    len(self.summary.trials) + len(self.summary.discarded) + 1, contender.label
                )
                drive = Drive(self.rig, exam, hosted, interrupt, show)
                drive.run()
                show("sweeping", 1)
                sweep = inspect_server(drive, hosted, exam, path)
            show("checking", 1)
            tally = save_and_check(drive, exam, sweep, path)
            trial = summarise_trial(
                tally,
                drive.seen,
                self.plan.workload,
                contender,
                repeat,
                self.exam.trace.sha256,
                self.summary.metrics,
            )
            trial = replace(trial, history=path.relative_to(self.folder.path).as_posix())
            # A rate that the generator cannot reach would be out of reach again.
            hopeless = (
                describe_status(Fault.generator_behind) in trial.failures and trial.sent_per_s < trial.offered_per_s / 2
            )
            again = may_repeat and trial.verdict == "invalid" and not hopeless and not interrupt.asked
            if again:
                self._save(discarded=[*self.summary.discarded, trial])
            else:
                self._save(trials=[*self.summary.trials, trial])
            self.progress.finished(trial, again)
        if interrupt.asked:
            raise KeyboardInterrupt
        return again

    def _save(self, **changes: object) -> None:
        self.summary = replace(self.summary, **changes)
        self.folder.save(self.summary)
