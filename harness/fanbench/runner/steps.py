"""The steps of a trial that follow the load: save the history, read the final state, check, summarise."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from fanbench.analysis.tally import Tally
from fanbench.analysis.trials import FinalState, summarise_trial, without_timings
from fanbench.archive.atomic import replacing
from fanbench.archive.history import (
    FINAL_READS,
    HISTORY,
    PROBES,
    UPSTREAM_LOG,
    read_history,
    write_history,
    write_records,
)
from fanbench.core.deployment import COUNTERS_GAP_S, Stats
from fanbench.core.history import Chunk, is_ok
from fanbench.core.own_strategies import failures_in
from fanbench.core.summary import Trial
from fanbench.core.system import BulkChecker, CheckResult
from fanbench.core.units import NS_PER_MS
from fanbench.core.warm_up import WarmUp
from fanbench.generator.mapped_client import MappedClient, client_for
from fanbench.generator.scan import scan
from fanbench.generator.translation import Translator
from fanbench.runner.drive.drain import read_stats
from fanbench.runner.protocols import Recording, RunningTarget, TrialSpec

_FINAL_READ_TIMEOUT_S = 30.0


def save_history(spec: TrialSpec, recording: Recording) -> Tally:
    """The history may be larger than memory, so it is added up on its way to the disk."""
    trace, statuses = recording.trace, spec.prepared.recorded_statuses
    faults, rates = recording.observed.faults, spec.workload.load.per_second
    main = max(trace.operations, key=lambda name: rates.get(name, 0)) if trace.probes else ""
    tally = Tally(trace.operations, trace.duration_ns, faults, trace.probes, trace.script, statuses, main)
    spec.folder.mkdir(parents=True)
    history = recording.history
    if trace.mapping is not None:
        history = map(partial(Translator(trace.mapping).chunk, operations=trace.operations), history)
    write_history(spec.folder / HISTORY, map(tally.add, history), trace.operations)
    write_records(spec.folder / PROBES, recording.observed.probe_results)
    if recording.upstream_log is not None:
        with replacing(spec.folder / UPSTREAM_LOG) as draft:
            shutil.move(recording.upstream_log, draft)
    return tally


def read_final_state(spec: TrialSpec, target: RunningTarget, recording: Recording) -> FinalState:
    """The last step that needs the servers."""
    checker, reads, stats = spec.prepared.checker, [], Stats(0)
    counted_at = time.monotonic() + COUNTERS_GAP_S
    with closing(client_for(target.address, spec.prepared.trace, _FINAL_READ_TIMEOUT_S)) as client:
        if checker is not None and not recording.observed.interrupted:
            reads = checker.final_reads(client.get, _saved_history(spec), recording.now_ns)
        if target.stats_before is not None:
            time.sleep(max(0, counted_at - time.monotonic()))
            stats = (read_stats(client) or target.stats_before).since(target.stats_before)
        if isinstance(checker, BulkChecker) and reads and is_ok(reads[-1].status):
            plain_scan = partial(scan, target.address, _FINAL_READ_TIMEOUT_S)
            reads += checker.bulk_reads(client.get, client.scan if isinstance(client, MappedClient) else plain_scan)
    write_records(spec.folder / FINAL_READS, reads)
    crashes = []
    for child in target.children:
        if not child.has_private_log and (child.exit_status is not None or b"Traceback" in child.log.read_bytes()):
            with replacing(spec.folder / child.log.name) as draft:
                shutil.copyfile(child.log, draft)
        if spec.contender.code and (failures := failures_in(child.output())):
            saved_in = "/".join([*spec.folder.parts[-2:], child.log.name])
            crashes.append(f"{failures[0]}. The traceback is in {saved_in}")
        elif child.exit_status is not None:
            crashes.append(child.exit_message())
    return FinalState(reads=reads, stats=stats, crashes=crashes, interference=target.interference())


def check_answers(spec: TrialSpec, target: RunningTarget, recording: Recording, final: FinalState) -> CheckResult:
    observed, checker, upstream = recording.observed, spec.prepared.checker, spec.prepared.upstream
    # The writes of a lost load worker are in the answers and not in the history.
    if checker is None or any(worker.lost for worker in observed.workers):
        return CheckResult()
    if upstream is not None:
        checker = upstream.checker_with(spec.folder / UPSTREAM_LOG)
    slack_ns = round(max((worker.clock_error_ms for worker in observed.workers), default=0) * NS_PER_MS)
    history = (chunk.widened(slack_ns) for chunk in _saved_history(spec))
    drained = observed.drain is not None and observed.drain.drained
    return checker.check(history, final.reads, drained, observed.backlog if target.has_exact_backlog else ())


def summarise(
    spec: TrialSpec, warm_up: WarmUp, recording: Recording, tally: Tally, final: FinalState, answers: CheckResult
) -> Trial:
    contender, digest = replace(spec.contender, label=spec.label), recording.trace.sha256
    trial = summarise_trial(
        tally, recording.observed, final, answers, spec.workload, contender, spec.repeat, digest, spec.metrics
    )
    trial = replace(trial, history="/".join(spec.folder.parts[-2:]))
    return without_timings(trial) if spec.counts_only else replace(trial, warm_up=warm_up)


def _saved_history(spec: TrialSpec) -> Iterator[Chunk]:
    return read_history(spec.folder / HISTORY, spec.prepared.trace.operations, spec.prepared.trace.also_ok)
