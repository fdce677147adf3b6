"""A gate runs pairs of trials, of the base and of the new code, until their comparison can decide."""

import itertools
import secrets
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from fanbench.analysis.regression.errors import failure_check
from fanbench.analysis.regression.sides import match_up
from fanbench.analysis.regression.stopping import needing_more_pairs
from fanbench.analysis.regression.timings import chosen_metrics, known_metrics
from fanbench.analysis.regression.verdict import compare
from fanbench.archive.folder import COMPARISON, as_json, new_folder, write_whole
from fanbench.core.comparison import Comparison, Criteria
from fanbench.core.errors import FanbenchError
from fanbench.core.summary import Run, Stopping, Trial
from fanbench.core.units import NS_PER_S
from fanbench.core.workload import LEAST_REPEATS
from fanbench.machine.processes import Supervisor
from fanbench.runner.attempts import alternating
from fanbench.runner.budget import Budget
from fanbench.runner.config import Progress, RunConfig
from fanbench.runner.gate_sides import SIDES, GateSides, configs_of
from fanbench.runner.interrupts import deferrable_interrupt
from fanbench.runner.points import ContenderAtPoint
from fanbench.runner.profiling import profile_regression
from fanbench.runner.provenance import commit_of
from fanbench.runner.session import RunSession
from fanbench.runner.trial import run_sliced_trials, run_trial

DEFAULT_BUDGET_S = 120
REPEATS_BEYOND_DEFAULT_BUDGET = 6
_OUT_OF_TIME = "The time ran out before it could decide. Raise --budget or --noise, or see `fanbench doctor`."

Pair = Sequence[ContenderAtPoint]


class GateProgress(Progress, Protocol):
    def paired(self, trials: Sequence[Trial]) -> None: ...


@dataclass(frozen=True)
class GateResult:
    folder: Path
    runs: list[Run]
    comparison: Comparison
    stopped_by: KeyboardInterrupt | FanbenchError | None


def run_gate(
    config: RunConfig, sides: GateSides, criteria: Criteria, budget: Budget, progress: GateProgress
) -> GateResult:
    with Supervisor() as supervisor, ExitStack() as stack:
        configs, base_commit = configs_of(sides, config, supervisor, stack)
        sessions = base, new = [RunSession(each, supervisor, progress) for each in configs]
        # A misspelt metric is refused before any trial.
        operations = new.prepared.of(new.contenders[0].point).trace.operations
        chosen_metrics(known_metrics([new.summary], operations), criteria)
        commit, committed_at = commit_of(base_commit) if base_commit else (None, None)
        base.manifest = replace(base.manifest, commit=commit, committed_at=committed_at)
        folder, mark = new_folder(config.out, f"gate-{config.workload.name}", COMPARISON), secrets.token_hex(8)
        for side, session in zip(SIDES, sessions, strict=True):
            session.manifest = replace(session.manifest, gate=mark)
            session.open(folder / side)
        stopped_by = None
        try:
            _run_until_decided(sessions, criteria, budget, progress)
        except (KeyboardInterrupt, FanbenchError) as error:
            stopped_by = error
        comparison = compare(base.run, new.run, criteria, sides.names)
        added = [name for name in config.workload.impls if name not in base.config.workload.impls]
        if added and not sides.are_external:
            only_new = f"{', '.join(added)}, which only the new code has"
            comparison = replace(comparison, not_judged=[only_new, *comparison.not_judged])
        if comparison.verdict == "inconclusive" and stopped_by is None and not config.counts_only:
            comparison = replace(comparison, warnings=[*comparison.warnings, _OUT_OF_TIME])
        write_whole(folder / COMPARISON, as_json(comparison))
        if stopped_by is None:
            try:
                comparison = replace(comparison, profile=profile_regression(comparison, sessions, supervisor))
                write_whole(folder / COMPARISON, as_json(comparison))
            except KeyboardInterrupt as interrupt:
                stopped_by = interrupt
    return GateResult(folder, [base.run, new.run], comparison, stopped_by)


def _run_until_decided(sessions: list[RunSession], criteria: Criteria, budget: Budget, progress: GateProgress) -> None:
    pairs: list[Pair] = list(zip(*(session.contenders for session in sessions), strict=True))
    longest_s = 0.0
    stopping = None if sessions[0].config.counts_only else Stopping(budget.seconds)
    for session in sessions:
        session.save(stopping=stopping)
    for repeat in itertools.count():
        if not (pairs and budget.allows(repeat, longest_s)):
            break
        began_at = time.monotonic()
        for pair in pairs:
            _run_pair(sessions, pair, repeat)
            progress.paired([session.summary.trials[-1] for session in sessions])
        longest_s = max(longest_s, time.monotonic() - began_at)
        pairs = _undecided(pairs, [session.run for session in sessions], criteria, repeat + 1)
    if stopping:
        # The last check may use the risk that is left, and `compare` must know that to give the same verdict.
        stopping = replace(stopping, out_of_budget=[new.label for _, new in pairs])
    for session in sessions:
        session.save(complete=True, stopping=stopping)


def _run_pair(sessions: list[RunSession], pair: Pair, repeat: int) -> None:
    order = alternating(list(zip(sessions, pair, strict=True)), repeat)
    slice_ns = round(sessions[0].config.slice_s * NS_PER_S)
    for together in [order] if slice_ns else [[side] for side in order]:
        with deferrable_interrupt() as interrupt:
            specs = [session.spec(each, repeat) for session, each in together]
            envs = [own.environment(each, repeat, interrupt, spins=not at) for at, (own, each) in enumerate(together)]
            trials = run_sliced_trials(specs, envs, slice_ns) if slice_ns else [run_trial(specs[0], envs[0])]
            for (session, _), trial in zip(together, trials, strict=True):
                session.save(trials=[*session.summary.trials, trial])


def _undecided(pairs: list[Pair], runs: list[Run], criteria: Criteria, rounds_done: int) -> list[Pair]:
    base, new = (replace(run, summary=replace(run.summary, complete=True)) for run in runs)
    if new.summary.counts_only or any(map(failure_check, match_up(base.summary, new.summary, {})[0])):
        return []
    if rounds_done < LEAST_REPEATS:
        return pairs
    undecided = needing_more_pairs(compare(base, new, criteria))
    return [pair for pair in pairs if pair[1].label in undecided]
