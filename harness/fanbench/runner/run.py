"""A run: every contender sits the same exam, in interleaved repeats, and each trial is saved as it ends."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from fanbench.analysis.trials import summarise_trial
from fanbench.archive.folder import RunFolder
from fanbench.model.deployment import Provider
from fanbench.model.errors import FanbenchError
from fanbench.model.summary import Note, Run, Summary, Trial
from fanbench.model.system import Exam, System
from fanbench.model.units import format_duration, format_number
from fanbench.model.workload import Contender, Load, Workload
from fanbench.runner.contenders import contenders_of, interleaved
from fanbench.runner.driving import Drive, Rig
from fanbench.runner.hosting import Host
from fanbench.runner.interrupts import deferred_interrupt
from fanbench.runner.provenance import manifest_of
from fanbench.runner.trial import inspect_server, save_and_check
from fanbench.services.placement import Placement
from fanbench.services.processes import Nursery


class Progress(Protocol):
    def announce(self, text: str) -> None: ...
    def planned(self, trials: int) -> None: ...
    def show(self, what: str, fraction: float = 0) -> None: ...
    def finished(self, trial: Trial, to_be_repeated: bool) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Plan:
    workload: Workload
    system: System
    provider: Provider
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
    contenders = contenders_of(workload, plan.provider)
    placement = Placement.for_this_machine()
    with Nursery() as nursery:
        host = Host(workload.system, plan.provider, workload.store.url, nursery, placement)
        versions = host.locate(contenders, progress.announce)
        progress.show("making the dataset and the trace")
        exam = plan.system.prepare(workload, nursery.scratch)
        summary = _before_any_trial(plan, exam, contenders)
        manifest = manifest_of(workload, plan.command, versions, placement.describe())
        folder = RunFolder.create(plan.out, workload.name, manifest)
        rig = Rig(plan.system.driver, exam.trace, workload.load, exam.settle_s, nursery, placement)
        sitting = _Sitting(plan, exam, host, rig, folder, summary, progress)
        stopped_by = None
        try:
            sitting.run_all(contenders)
        except (KeyboardInterrupt, FanbenchError) as error:
            stopped_by = error
    return Result(folder.path, Run(manifest, sitting.summary), stopped_by)


def _before_any_trial(plan: Plan, exam: Exam, contenders: Sequence[Contender]) -> Summary:
    workload = plan.workload
    notes = [*plan.notes, *exam.notes]
    if workload.store.url is not None:
        text = "The store is your own server: its CPU and memory are left out, and its other users show in the figures."
        notes.append(Note(text, "warning"))
    return Summary(
        name=workload.name,
        description=workload.description,
        facts={"Load": _describe_load(workload.load), **exam.facts},
        scale=exam.scale,
        notes=notes,
        events=exam.events,
        metrics=list(plan.system.metrics),
        contenders={each.label: plan.provider.profile(each, exam.dataset_file) for each in contenders},
    )


def _describe_load(load: Load) -> str:
    mix = ", ".join(f"{format_number(rate)} {name}" for name, rate in load.per_second.items() if rate)
    ramp = f", ramped from {load.ramp.start:g} to {load.ramp.end:g} times that" if load.ramp else ""
    warmup = f" after {format_duration(load.warmup_s)} of warm-up" if load.warmup_s else ""
    arrivals = "Poisson" if load.arrivals == "poisson" else load.arrivals
    return f"{mix} a second{ramp}; {arrivals} arrivals for {format_duration(load.duration_s)}{warmup}"


@dataclass
class _Sitting:
    plan: Plan
    exam: Exam
    host: Host
    rig: Rig
    folder: RunFolder
    summary: Summary
    progress: Progress

    def run_all(self, contenders: Sequence[Contender]) -> None:
        self._save()
        order = list(interleaved(contenders, self.plan.workload.repeats))
        self.progress.planned(len(order))
        for repeat, contender in order:
            if self._attempt(contender, repeat, may_repeat=True).verdict == "invalid":
                self._attempt(contender, repeat, may_repeat=False)
        self._save(complete=True)

    def _attempt(self, contender: Contender, repeat: int, may_repeat: bool) -> Trial:
        def show(phase: str, fraction: float = 0) -> None:
            self.progress.show(f"{contender.label}, repeat {repeat + 1}: {phase}", fraction)

        with ExitStack() as holding_interrupts:
            with self.host.running(contender, (self.exam.dataset_file, self.exam.present_ms), show) as hosted:
                interrupt = holding_interrupts.enter_context(deferred_interrupt())
                path = self.folder.new_trial(
                    len(self.summary.trials) + len(self.summary.discarded) + 1, contender.label
                )
                drive = Drive(self.rig, hosted, interrupt, show)
                drive.run()
                show("sweeping", 1)
                sweep = inspect_server(drive, hosted, self.exam, path)
            show("checking", 1)
            tally = save_and_check(drive, self.exam, sweep, path)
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
            again = may_repeat and trial.verdict == "invalid" and not interrupt.asked
            if again:
                self._save(discarded=[*self.summary.discarded, trial])
            else:
                self._save(trials=[*self.summary.trials, trial])
            self.progress.finished(trial, again)
        if interrupt.asked:
            raise KeyboardInterrupt
        return trial

    def _save(self, **changes: object) -> None:
        self.summary = replace(self.summary, **changes)
        self.folder.save(self.summary)
