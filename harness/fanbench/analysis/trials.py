"""Turns what was observed in a trial into its summary, and decides the trial's verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from fanbench.analysis.disturbance import disturbance
from fanbench.analysis.freshness import by_kind, freshness_of, spreads_of
from fanbench.analysis.limits import check_limits
from fanbench.analysis.metrics import floors, measure
from fanbench.analysis.network import audit_relays
from fanbench.analysis.overload import is_overloaded
from fanbench.analysis.tally import Tally
from fanbench.core.deployment import Stats
from fanbench.core.history import FinalRead, NoStatus, ProbeResult, describe_status
from fanbench.core.machine_load import STARVATION_KINDS, MachineLoad
from fanbench.core.network import Network
from fanbench.core.summary import (
    CRASH,
    STUCK_BACKLOG,
    Counterexample,
    Drain,
    InjectedFault,
    LoadWorker,
    Metric,
    Percentiles,
    ProcessCost,
    Timeline,
    Trial,
    Verdict,
)
from fanbench.core.system import CheckResult
from fanbench.core.units import NS_PER_S, format_duration, format_number
from fanbench.core.workload import Audit, Contender, Workload


@dataclass(frozen=True, kw_only=True)
class Observations:
    """What the driver saw during the load and the drain, beside the history."""

    interrupted: bool = False
    probe_results: list[ProbeResult] = field(default_factory=list)
    backlog: list[tuple[float, int]] = field(default_factory=list)
    drain: Drain | None = None
    stored_bytes: int | None = None
    processes: list[ProcessCost] = field(default_factory=list)
    generator: ProcessCost | None = None
    machine: MachineLoad | None = None
    network: Network | None = None
    connections: int = 0
    waited_for_pool: int = 0
    failure_examples: dict[str, str] = field(default_factory=dict)
    workers: list[LoadWorker] = field(default_factory=list)
    faults: list[InjectedFault] = field(default_factory=list)
    harness_errors: list[str] = field(default_factory=list)
    """What the generator or the harness did wrong. Each makes the trial invalid."""
    crashes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class FinalState:
    """What was read from the contender after the drain."""

    reads: list[FinalRead] = field(default_factory=list)
    stats: Stats = field(default_factory=lambda: Stats(0))
    crashes: list[str] = field(default_factory=list)
    interference: list[str] = field(default_factory=list)
    """What the user's own servers did to the data. Nothing then counts against the contender."""


def audit_generator(tally: Tally, audit: Audit) -> list[str]:
    reasons = []
    lag_ms, latency_ms = tally.lag.at_ms(99), tally.overall.latency.at_ms(99)
    if lag_ms is None or latency_ms is None:
        return ["no request was due in the measured time; raise the rate or the duration"]
    if lag_ms > audit.lag_s * 1000 and lag_ms > audit.lag_share * latency_ms:
        reasons.append(
            f"the generator was late: lag p99 is {format_number(lag_ms)} ms, over both {audit.lag_s * 1000:g} ms "
            f"and {audit.lag_share:.0%} of latency p99 ({format_number(latency_ms)} ms)"
        )
    if unreached := tally.failures[describe_status(NoStatus.generator_behind)]:
        sent_per_s = tally.sent_in_time / (tally.duration_ns / NS_PER_S)
        reasons.append(f"the generator could not keep up: it sent {sent_per_s:,.0f}/s and gave up {unreached:,}")
    return reasons


def _failures(seen: Observations, final: FinalState, answers: CheckResult) -> list[Counterexample]:
    """Returns what counts against the contender."""
    failures = [Counterexample(CRASH, text) for text in (*seen.crashes, *final.crashes)]
    if seen.drain is not None and seen.drain.stuck and not failures:
        left = f"at {seen.backlog[-1][1]:,} " if seen.backlog and seen.backlog[-1][1] else ""
        waited = format_duration(seen.drain.seconds)
        failures.append(Counterexample(STUCK_BACKLOG, f"it stood still, and was {left or 'not empty '}after {waited}"))
    return [] if final.interference else failures + answers.counterexamples


def _unverified(drain: Drain | None, answers: CheckResult) -> list[str]:
    reasons = list(filter(None, [answers.unverifiable]))
    if drain is not None and not drain.drained:
        text = f"its backlog had not drained after {format_duration(drain.seconds)}, so its answers are unverified"
        reasons.insert(0, f"{text}; raise load.drain")
    return reasons


def summarise_trial(
    tally: Tally,
    seen: Observations,
    final: FinalState,
    answers: CheckResult,
    workload: Workload,
    contender: Contender,
    repeat: int,
    trace_sha256: str,
    metrics: Sequence[Metric],
) -> Trial:
    """Decides the verdict: wrong for what the contender did, else invalid for any doubt, else valid."""
    duration_s = tally.duration_ns / NS_PER_S
    overall = tally.overall.summary(duration_s)
    failures = _failures(seen, final, answers)
    could_be_starved = not seen.interrupted and all(failure.kind in STARVATION_KINDS for failure in failures)
    if disturbed := disturbance(seen.machine, workload.audit) if could_be_starved else "":
        failures = []
    unverified = [] if failures or final.interference else _unverified(seen.drain, answers)
    doubts = [
        *final.interference,
        *filter(None, [disturbed]),
        *(f"the load worker {each.name} was lost, and its requests with it" for each in seen.workers if each.lost),
        *seen.harness_errors,
        *audit_relays(seen.network, workload.audit, overall.latency_ms.p99),
        *(["interrupted"] if seen.interrupted else audit_generator(tally, workload.audit)),
        *unverified,
    ]
    verdict: Verdict = "wrong" if failures else "invalid" if doubts else "valid"
    trial = Trial(
        contender=contender.label,
        impl=contender.impl,
        store=contender.store,
        settings=contender.settings,
        repeat=repeat,
        trace_sha256=trace_sha256,
        verdict=verdict,
        reasons=[f"{failure.kind}: {failure.detail}" for failure in failures] + doubts,
        complete=not seen.interrupted,
        unverified=bool(unverified) and not seen.interrupted,
        duration_s=duration_s,
        offered_per_s=round(overall.requests.scheduled / duration_s, 3),
        sent_per_s=round(tally.sent_in_time / duration_s, 3),
        goodput_per_s=overall.goodput_per_s,
        requests=overall.requests,
        failures=dict(tally.failures.most_common()),
        failure_examples={cause: text for cause, text in seen.failure_examples.items() if cause in tally.failures},
        statuses=overall.statuses,
        recorded_statuses=tally.recorded.summary() if tally.recorded else None,
        phases=overall.phases,
        skipped=overall.skipped,
        latency_ms=overall.latency_ms,
        service_ms=overall.service_ms,
        lag_ms=tally.lag.percentiles(),
        freshness_ms=freshness_of(seen.probe_results).delay_ms,
        mean_latency_ms=overall.mean_latency_ms,
        tail_ms=overall.tail_ms,
        operations={name: each.summary(duration_s) for name, each in tally.operations.items() if each.scheduled},
        freshness={kind: freshness_of(results) for kind, results in by_kind(seen.probe_results).items()},
        spreads=spreads_of(tally.probes, seen.probe_results),
        probe_polls=sum(each.polls for each in seen.probe_results),
        carried_over=tally.carried_over,
        timeline=tally.timeline.timeline(seen.backlog),
        drain=seen.drain,
        self_paced=answers.self_paced,
        work=final.stats.work,
        work_by_operation=final.stats.by_operation,
        work_apart=final.stats.apart,
        stored_bytes=seen.stored_bytes,
        processes=seen.processes,
        generator=seen.generator,
        connections=seen.connections,
        waited_for_pool=seen.waited_for_pool,
        workers=seen.workers,
        faults=tally.recovery.results(seen.backlog),
        lost=None if final.interference or (disturbed and answers.lost) else answers.lost,
        limits=check_limits(workload.limits, tally, seen.probe_results),
        checked=answers.checked,
        unchecked=answers.unchecked,
        counterexamples=failures,
        scores=answers.scores,
        curves=answers.curves,
        machine=seen.machine,
        network=seen.network,
        disturbed=bool(disturbed),
    )
    values = {metric.key: measure(trial, metric.key) for metric in metrics}
    return replace(trial, metrics=values, metric_floors=floors(trial, metrics), overloaded=is_overloaded(trial))


def without_timings(trial: Trial) -> Trial:
    """Clears the times of a trial on a virtual clock, which would otherwise read as measurements."""
    untimed: dict[str, Any] = {
        "latency_ms": Percentiles(),
        "service_ms": Percentiles(),
        "mean_latency_ms": None,
        "tail_ms": [],
        "phases": {},
    }
    operations = {name: replace(each, **untimed) for name, each in trial.operations.items()}
    return replace(
        trial, **untimed, lag_ms=Percentiles(), operations=operations, timeline=Timeline(), limits=[], overloaded=False
    )
