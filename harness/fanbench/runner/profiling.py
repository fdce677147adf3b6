"""After a regression, runs one more trial on each side under py-spy. Nothing of it is saved but the profile."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import Any, cast

from msgspec.structs import replace

from fanbench.analysis.profiles import SideProfile, with_findings
from fanbench.analysis.stacks import samples_of
from fanbench.core.comparison import Comparison
from fanbench.core.deployment import Deployment, Provider
from fanbench.core.errors import InputError, ServiceError
from fanbench.core.printable import all_printable
from fanbench.core.profile import ProfileDiff
from fanbench.core.trace import Trace
from fanbench.core.units import NS_PER_S
from fanbench.core.workload import Workload
from fanbench.generator.trace_file import read_schedules
from fanbench.machine.processes import Supervisor
from fanbench.machine.py_spy import NotPythonError, ProfilerError, Recorders, launcher
from fanbench.runner.config import RunConfig
from fanbench.runner.drive.time_slices import in_alternate_slices
from fanbench.runner.gate_sides import checkouts_in
from fanbench.runner.interrupts import Interrupt, deferrable_interrupt
from fanbench.runner.points import ContenderAtPoint
from fanbench.runner.profile_load import added_latency_ms, focused, operations_in, requests_in, shortened, slower_checks
from fanbench.runner.session import RunSession

_LONGEST_SLICE_S = 0.5
_FEW_SAMPLES = 200
_BY_HAND = (
    "To see which functions grew, send each side the same load with `fanbench run --target URL` while a profiler "
    "records it (py-spy for Python, pprof for Go, async-profiler for Java, or perf), and compare the two profiles."
)
_NOT_STARTED = f"The gate did not start these services, so it cannot profile them. {_BY_HAND}"
_NOTHING_GREW = (
    "A profile of both sides shows no Python function that clearly takes longer. The time may go to something that "
    "is awaited, to the store, or to native threads, none of which py-spy sees, or be spread over many functions."
)
_TOO_FEW = (
    "A profile of both sides has too few samples to name a function: "
    "the service ran little Python, or the machine was busy."
)


def profile_regression(
    comparison: Comparison, sessions: Sequence[RunSession], supervisor: Supervisor
) -> ProfileDiff | None:
    """Returns None if no timing regressed. What keeps it from profiling is in the result's note, and is not raised."""
    if not (checks := slower_checks(comparison)):
        return None
    new = sessions[1]
    pairs = zip(*(session.contenders for session in sessions), strict=True)
    pair = next(pair for pair in pairs if all_printable(pair[1].label) == checks[0].contender)
    workload = pair[1].point.workload
    diff = ProfileDiff(contender=checks[0].contender, operations=operations_in(checks, workload))
    if new.config.external.targets:
        return replace(diff, note=_NOT_STARTED)
    trials = [trial for trial in new.summary.trials if trial.contender == diff.contender]
    short = shortened(workload)
    try:
        chosen = _first_valid([focused(short, diff.operations, trials), short, replace(short, events=[])], new.config)
        with deferrable_interrupt() as interrupt:
            base, after = _profiles(sessions, pair, chosen, diff.operations, supervisor, interrupt)
        diff = all_printable(with_findings(diff, base, after, added_latency_ms(checks)))
    except NotPythonError as error:
        return replace(diff, note=f"There is no profile, because {error}. {_BY_HAND}")
    except Exception as error:  # The verdict is made, and no failure here may take its place as the exit status.
        return replace(diff, note=f"There is no profile, because {_cause(error)}.")
    if diff.functions:
        return diff
    return replace(diff, note=_TOO_FEW if diff.new_samples < _FEW_SAMPLES else _NOTHING_GREW)


def _cause(error: Exception) -> str:
    """The message of a service that failed quotes its output, which may hold paths and secrets."""
    if isinstance(error, ProfilerError):
        return str(error)
    if isinstance(error, ServiceError):
        return "a service or a load generator failed in the extra trial"
    return f"the extra trial failed ({getattr(error, 'strerror', None) or type(error).__name__})"


def _first_valid(workloads: Sequence[Workload], config: RunConfig) -> Workload:
    for workload in workloads:
        with suppress(InputError):
            config.system.validate(workload)
            return workload
    raise ProfilerError("this workload cannot be shortened to a few seconds")


def _profiles(
    measured: Sequence[RunSession],
    pair: Sequence[ContenderAtPoint],
    workload: Workload,
    operations: Sequence[str],
    supervisor: Supervisor,
    interrupt: Interrupt,
) -> list[SideProfile]:
    (folder := supervisor.new_path("profiles")).mkdir()
    prefix, progress = launcher(folder), measured[1].progress
    progress.announce("Profiling both sides, to see which functions take longer")
    sessions = [
        RunSession(_config_for(session.config, each, workload, prefix), supervisor, progress)
        for session, each in zip(measured, pair, strict=True)
    ]
    for session in sessions:
        session.open(supervisor.new_path("profiled"))
    slice_ns = round(sessions[0].config.slice_s * NS_PER_S)
    groups = [sessions] if slice_ns else [[session] for session in sessions]
    sides = [side for group in groups for side in _record(group, slice_ns, folder, interrupt)]
    profiles = []
    for (recorders, trace), checkout in zip(sides, checkouts_in(supervisor), strict=True):
        requests = max(1, requests_in(_arrivals_in(trace), operations, workload))
        root = PurePosixPath(checkout.resolve())
        recorded = recorders.cpu(), recorders.wall()
        profiles.append(SideProfile(*(samples_of(threads, root, 1000 * s / requests) for threads, s in recorded)))
    return profiles


def _record(
    sessions: Sequence[RunSession], slice_ns: int, folder: Path, interrupt: Interrupt
) -> list[tuple[Recorders, Trace]]:
    """Sends these sides their traces, in alternate time slices if there are two. No answer is checked."""
    sides, loads = [], []
    with ExitStack() as stack:
        for at, session in enumerate(sessions):
            [each] = session.contenders
            spec, env = session.spec(each, 0), session.environment(each, 0, interrupt, spins=not at)
            target, prepared = stack.enter_context(env.deployer.start(spec, env.show))
            sides.append((stack.enter_context(Recorders(target.children, folder)), prepared.trace))
            loads.append(env.driver.start(dataclasses.replace(spec, prepared=prepared), target))
        active = list(map(stack.enter_context, loads))
        for step in (Recorders.start, Recorders.wait_until_sampling, Recorders.begin):
            for recorders, _ in sides:
                step(recorders)
        in_alternate_slices([load.send_trace for load in active], slice_ns, stack)
        for step in (Recorders.stop, Recorders.wait_until_written):
            for recorders, _ in sides:
                step(recorders)
    if interrupt.asked:
        raise KeyboardInterrupt
    return sides


def _arrivals_in(trace: Trace) -> Counter[str]:
    schedules = read_schedules(Path(trace.path))
    return Counter(trace.operations[number] for rows in schedules for number in rows.operations.tolist())


def _config_for(config: RunConfig, each: ContenderAtPoint, workload: Workload, prefix: list[str]) -> RunConfig:
    config = dataclasses.replace(config, workload=workload, slice_s=min(config.slice_s, _LONGEST_SLICE_S))
    if config.external.serve:
        serve = [dataclasses.replace(command, launcher=prefix) for command in config.external.serve]
        external = dataclasses.replace(config.external, serve=serve)
        return dataclasses.replace(config, external=external)
    assert config.provider is not None
    provider = cast(Provider, _LaunchedProvider(config.provider, prefix))
    return dataclasses.replace(config, provider=provider, contenders=[each.contender])


@dataclasses.dataclass(frozen=True)
class _LaunchedProvider:
    """The same provider, with a prefix to each of its commands."""

    provider: Provider
    prefix: list[str]

    def commands(self, deployment: Deployment, saved_at: Path) -> list[tuple[str, list[str]]]:
        return [(role, self.prefix + command) for role, command in self.provider.commands(deployment, saved_at)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.provider, name)
