"""A run in progress: its contenders, and the folder in which each trial is saved as it ends."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace as with_fields
from functools import partial
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from fanbench.analysis.network import network_facts
from fanbench.analysis.unsampled import without_unsampled_limits
from fanbench.archive.folder import RunFolder, is_unfinished, read_run
from fanbench.core.errors import InputError
from fanbench.core.printable import all_printable
from fanbench.core.summary import RECORDING, Note, Run, Summary
from fanbench.core.units import NS_PER_S
from fanbench.inputs.sweeps import points_of
from fanbench.machine.affinity import Affinity
from fanbench.machine.processes import Supervisor
from fanbench.runner.config import Progress, RunConfig
from fanbench.runner.deploy.contenders import SIZED, Contenders
from fanbench.runner.deploy.local import LocalDeployer
from fanbench.runner.deploy.snapshots import Snapshots
from fanbench.runner.digests import digests_of
from fanbench.runner.distributed.master import LoadWorkers
from fanbench.runner.distributed.remote import RemoteGenerators
from fanbench.runner.drive.generators import LocalGenerators
from fanbench.runner.drive.lockstep import LockstepDriver
from fanbench.runner.drive.open_loop import OpenLoopDriver
from fanbench.runner.drive.time_slices import described_as_sliced
from fanbench.runner.drive.warm_up import WarmUpUntilSteady
from fanbench.runner.fitting import check_fits
from fanbench.runner.interrupts import Interrupt
from fanbench.runner.points import ContenderAtPoint, PreparedCache, blank_summary
from fanbench.runner.protocols import Environment, LiveProgress, TrialSpec
from fanbench.runner.provenance import manifest_of
from fanbench.runner.resuming import resumed

_COUNTS_NOTE = Note(
    "The trace was sent one operation at a time, each drained before the next, on a virtual clock. The counts are "
    "exact and nothing was timed. Under load, requests share round trips and race for caches, so theirs differ."
)


class RunSession:
    def __init__(
        self, config: RunConfig, supervisor: Supervisor, progress: Progress, load_workers: LoadWorkers | None = None
    ) -> None:
        """Finds the servers and makes the datasets and traces. Nothing is saved until `open`."""
        self.config, self.progress = config, progress
        self._supervisor, self._load_workers = supervisor, load_workers
        self._never_cold: set[str] = set()
        workload = config.workload
        _check_config(config)
        points = points_of(workload, config.system)
        durable = any(point.workload.store.durable for point in points)
        # Running targets go where they like, and a generator that is held to one core could not get out of their way.
        pins_servers = bool(config.slice_s) and not config.external.targets
        self._affinity = (
            Affinity.apart(durable)
            if load_workers
            else Affinity.for_this_machine(workload.load.processes, pins_servers, durable)
        )
        by_point = [(point, Contenders(point.workload, config, supervisor, self._affinity)) for point in points]
        for point, contenders in by_point:
            if (size := config.system.size(point.workload)) is not None:
                check_fits(size, contenders.footprints(size), 2 if config.slice_s else 1, supervisor.scratch)
        versions = {name: found for _, each in by_point for name, found in each.locate(progress.announce).items()}
        progress.show("making the dataset and the trace")
        (scratch := supervisor.new_path("prepared")).mkdir()
        self.prepared = PreparedCache(config.system, scratch)
        self.contenders = [ContenderAtPoint(point, *pair) for point, each in by_point for pair in each.deployers]
        # One trial gains nothing from a snapshot. Counts are seeded with other expiry times, and the time that a
        # server takes to recover from a fault depends on how its data came there.
        if (
            (workload.repeats != 1 or workload.searches_when_overloaded)
            and not config.counts_only
            and not workload.faults
        ):
            snapshots = Snapshots(supervisor)
            for each in self.contenders:
                if isinstance(each.deployer, LocalDeployer):
                    each.deployer.restore_from(snapshots)
        summary = blank_summary(workload, config.system, by_point, self.prepared)
        if self.prepared.of(points[0]).upstream and (config.counts_only or load_workers or config.slice_s):
            raise InputError(
                f"the {workload.system} makes requests of its own, to a process on this machine and by the real clock; "
                "it takes no --counts and no --workers, and a gate needs --turn 0"
            )
        summary = replace(summary, notes=[*config.notes, *summary.notes])
        if RECORDING in summary.facts:
            progress.announce(f"{RECORDING}: {summary.facts[RECORDING]}")
        if SIZED in summary.facts and not config.counts_only:
            progress.announce(f"{SIZED}: {summary.facts[SIZED]}")
        if config.slice_s:
            summary = described_as_sliced(summary, config.slice_s)
        self.summary = _for_counts(summary) if config.counts_only else summary
        placement = "" if config.counts_only else self._affinity.describe(by_point[0][1].starts_any)
        if load_workers:
            placement = f"the load comes from the workers {', '.join(load_workers.gather(progress.announce))}"
            versions["locust"] = version("locust")
        self.manifest = replace(manifest_of(workload, config.command, versions, placement), digests=digests_of(config))

    @property
    def run(self) -> Run:
        return Run(self.manifest, self.summary)

    def open(self, out: Path | None) -> None:
        if out is not None and self.config.resumable and is_unfinished(out):
            self.folder = RunFolder(out)
            earlier = read_run(out)
            traces = {each.label: self.prepared.first_hashes[each.point.label] for each in self.contenders}
            self.summary, self.manifest = resumed(earlier, self.run, self.config, traces, out), earlier.manifest
            self.progress.announce(f"Resuming {out}, which has {len(self.summary.trials)} of its trials")
        else:
            self.folder = RunFolder.create(out, self.config.workload.name, self.manifest)
        self.save()

    def save(self, **changes: object) -> None:
        summary = replace(self.summary, **changes)
        summary = replace(summary, facts=summary.facts | network_facts(summary.trials))
        self.summary = all_printable(replace(summary, trials=without_unsampled_limits(summary.trials)))
        self.folder.save(self.summary)

    def spec(self, each: ContenderAtPoint, repeat: int) -> TrialSpec:
        made = len(self.summary.trials) + len(self.summary.discarded)
        made += sum(len(search.trials) + len(search.discarded) for search in self.summary.searches.values())
        return TrialSpec(
            workload=each.point.workload,
            # Counts are repeated only to show that they are exact, which takes the same trace.
            prepared=self.prepared.of(each.point, 0 if self.config.counts_only else repeat),
            contender=each.contender,
            label=each.label,
            repeat=repeat,
            metrics=self.summary.metrics,
            folder=self.folder.trial_path(made + 1, each.label),
            counts_only=self.config.counts_only,
        )

    def environment(self, each: ContenderAtPoint, repeat: int, interrupt: Interrupt, spins: bool = True) -> Environment:
        """Of two trials that run together, only one `spins`, that is, keeps the idle cores awake."""

        def show(phase: str, fraction: float = 0) -> None:
            self.progress.show(f"{each.label}, repeat {repeat + 1}: {phase}", fraction)

        if self.config.counts_only:
            return Environment(each.deployer, LockstepDriver(self._supervisor, interrupt, show), show)
        local = partial(LocalGenerators, self._supervisor, self._affinity)
        driver = OpenLoopDriver(
            new_generators=partial(RemoteGenerators, self._load_workers) if self._load_workers else local,
            has_backlog=bool(self.config.system.backlog_unit),
            slice_ns=round(self.config.slice_s * NS_PER_S),
            supervisor=self._supervisor,
            affinity=self._affinity if spins else with_fields(self._affinity, spinner_cores=()),
            interrupt=interrupt,
            show=show,
        )
        if isinstance(self.progress, LiveProgress):
            # The folders of a gate are named after its sides.
            side = self.folder.path.name if self.manifest.gate else ""
            driver = with_fields(driver, show_live=partial(self.progress.live, side))
        # Sides that are not up together cannot agree to skip the warm-up, so neither does.
        never_cold = set() if self.manifest.gate and not self.config.slice_s else self._never_cold
        return Environment(each.deployer, driver, show, WarmUpUntilSteady(never_cold, show))


@contextmanager
def run_session(config: RunConfig, progress: Progress) -> Iterator[RunSession]:
    """Every process that the session starts ends with the block."""
    with Supervisor() as supervisor, ExitStack() as stack:
        workers = stack.enter_context(LoadWorkers(config.worker_config, supervisor)) if config.worker_config else None
        yield RunSession(config, supervisor, progress, workers)


def _for_counts(summary: Summary) -> Summary:
    metrics = [metric for metric in summary.metrics if metric.kind == "work"]
    facts = {name: text for name, text in summary.facts.items() if name != SIZED}
    return replace(summary, counts_only=True, facts=facts, metrics=metrics, notes=[_COUNTS_NOTE, *summary.notes])


def _check_config(config: RunConfig) -> None:
    load, workers = config.workload.load, config.worker_config
    if config.counts_only and (config.workload.faults or workers):
        raise InputError("--counts sends one operation at a time on a virtual clock, with no faults and no --workers")
    if config.slice_s and config.workload.faults:
        raise InputError("a fault's recovery cannot be timed in time slices; use --turn 0")
    if workers and load.connections and workers.workers * load.processes > load.connections:
        raise InputError("each generator process of each worker needs a connection; raise the connections")
