"""A run: every contender sits the same exam, in interleaved repeats, and each trial is saved as it ends."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from fanbench.analysis.trials import summarise_trial
from fanbench.archive.folder import RunFolder
from fanbench.inputs.sweeps import points_of
from fanbench.model.deployment import Provider
from fanbench.model.errors import FanbenchError
from fanbench.model.history import Fault, describe_status
from fanbench.model.summary import Note, Run, Summary, Trial
from fanbench.model.system import System
from fanbench.model.units import NS_PER_S
from fanbench.model.workload import Contender, Workload
from fanbench.runner.contenders import interleaved
from fanbench.runner.driving import Drive, Rig
from fanbench.runner.hosting import OWN_SERVER
from fanbench.runner.interrupts import deferred_interrupt
from fanbench.runner.lineup import Lineup
from fanbench.runner.outside import Outside
from fanbench.runner.provenance import manifest_of
from fanbench.runner.stages import Exams, Stage, blank_summary
from fanbench.runner.trial import check_answers, inspect_server, save_history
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
        stages = [
            Stage(point, Lineup(point.workload, plan.provider, plan.outside, nursery, placement))
            for point in points_of(workload, plan.system)
        ]
        versions = {name: found for stage in stages for name, found in stage.lineup.locate(progress.announce).items()}
        progress.show("making the dataset and the trace")
        exams = Exams(plan.system, nursery.scratch)
        summary = blank_summary(workload, plan.system, stages, exams)
        summary = replace(summary, notes=[*plan.notes, *summary.notes, *_durability_notes(versions)])
        manifest = manifest_of(workload, plan.command, versions, placement.describe(stages[0].lineup.hosts_any))
        folder = RunFolder.create(plan.out, workload.name, manifest)
        sitting = _Sitting(plan, exams, nursery, placement, folder, summary, progress)
        stopped_by = None
        try:
            sitting.run_all(stages)
        except (KeyboardInterrupt, FanbenchError) as error:
            stopped_by = error
    return Result(folder.path, Run(manifest, sitting.summary), stopped_by)


def _durability_notes(versions: Mapping[str, str]) -> list[Note]:
    started = [name for name, version in versions.items() if version != OWN_SERVER]
    text = f"The servers that fanbench started ({', '.join(started)}) acknowledge a write without waiting for the disk."
    return [Note(text)] if started else []


@dataclass
class _Sitting:
    plan: Plan
    exams: Exams
    nursery: Nursery
    placement: Placement
    folder: RunFolder
    summary: Summary
    progress: Progress

    def run_all(self, stages: Sequence[Stage]) -> None:
        self._save()
        entries = [(stage, contender) for stage in stages for contender in stage.lineup.contenders]
        order = list(interleaved(entries, self.plan.workload.repeats))
        self.progress.planned(len(order), self.exams.of(stages[0]).trace.duration_ns / NS_PER_S)
        for repeat, (stage, contender) in order:
            if self._attempt(stage, contender, repeat, may_repeat=self.exams.of(stage).safe_to_repeat):
                self._attempt(stage, contender, repeat, may_repeat=False)
        self._save(complete=True)

    def _attempt(self, stage: Stage, contender: Contender, repeat: int, may_repeat: bool) -> bool:
        """Returns whether it is to be tried again."""
        named, workload, system = stage.named(contender), stage.point.workload, self.plan.system
        rig = Rig(system.driver, workload.load, bool(system.backlog_unit), self.nursery, self.placement)

        def show(phase: str, fraction: float = 0) -> None:
            self.progress.show(f"{named.label}, repeat {repeat + 1}: {phase}", fraction)

        with ExitStack() as holding_interrupts:
            with stage.lineup.running(contender, self.exams.of(stage), show) as (hosted, exam):
                interrupt = holding_interrupts.enter_context(deferred_interrupt())
                path = self.folder.new_trial(len(self.summary.trials) + len(self.summary.discarded) + 1, named.label)
                drive = Drive(rig, exam, hosted, interrupt, show)
                drive.run()
                show("sweeping", 1)
                tally = save_history(drive, exam, path)
                sweep = inspect_server(drive, hosted, exam, path)
            show("checking", 1)
            check_answers(drive, exam, sweep, path)
            trace_sha256 = exam.trace.sha256
            trial = summarise_trial(tally, drive.seen, workload, named, repeat, trace_sha256, self.summary.metrics)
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
