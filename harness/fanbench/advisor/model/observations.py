"""Pairs each saved trial with the scenario that models it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from fanbench.advisor.forecast import Choice
from fanbench.advisor.model.population import of_dataset
from fanbench.advisor.model.scenario import Scenario, left_out, scenario_of, setup_of
from fanbench.advisor.model.work import STRATEGIES, Work, WorkModel
from fanbench.analysis.comparison import MOST_NOT_OK, share_not_ok
from fanbench.core.errors import InputError
from fanbench.core.summary import Run, Trial
from fanbench.core.workload import Workload
from fanbench.inputs.sweeps import RATE, points_of
from fanbench.systems.feed.dataset import dataset_of
from fanbench.systems.feed.spec import Operation
from fanbench.systems.feed.system import Feed
from fanbench.systems.feed.traffic import Traffic

_SAMPLED_FOLLOWS = 400_000


@dataclass(frozen=True)
class Observation:
    run: str
    """Trials with the same one ran side by side, so that the machine's drift is alike in them."""
    trial: Trial
    scenario: Scenario
    work: Work
    """As expected from who read and who posted in the trial's trace."""
    work_by_rates: Work
    """As expected from the users' rates alone."""


def observations_of(run: Run, name: str) -> list[Observation]:
    """The usable trials of the strategies that the model knows. Their dataset and trace are made again."""
    if run.manifest.workload.get("system") != "feed" or run.summary.counts_only:
        raise InputError(f"{name} is not a timed run of the feed, which is all that the model knows")
    try:
        workload = msgspec.convert(run.manifest.workload, Workload)
    except msgspec.ValidationError as error:
        raise InputError(f"{name} has a damaged workload: {error}") from None
    if missing := left_out(workload, setup_of(workload.settings, workload.store.name)):
        raise InputError(f"{name} has {', '.join(missing)}, which the model leaves out; use a run of reads and posts")
    sweep = run.summary.sweep
    if sweep is not None and next(iter(workload.sweep), None) == RATE:
        # A search for capacity adds rates as it goes.
        workload.sweep[RATE] = [point.x for point in sweep.points]
    usable = [trial for trial in run.summary.trials if _is_usable(trial, run)]
    # In a run of an earlier release, every repeat had the first one's trace.
    first = {trial.trace_sha256 for trial in (*run.summary.trials, *run.summary.discarded) if not trial.repeat}
    observations: list[Observation] = []
    for point in points_of(workload, Feed()):
        # Each repeat has its own trace, and a search for capacity lengthens the trials at a low rate.
        by_trace: dict[tuple[int, float], list[Trial]] = {}
        for trial in usable:
            if not point.label or trial.contender.endswith(f"({point.label})"):
                repeat = 0 if trial.trace_sha256 in first else trial.repeat
                by_trace.setdefault((repeat, trial.duration_s), []).append(trial)
        for (repeat, duration_s), own in by_trace.items():
            load = msgspec.structs.replace(point.workload.load, duration_s=duration_s)
            observations += _observations_at(msgspec.structs.replace(point.workload, load=load), repeat, own, run, name)
    return observations


def _is_usable(trial: Trial, run: Run) -> bool:
    profile = run.summary.contenders.get(trial.contender)
    return (
        trial.verdict == "valid"
        and trial.impl in STRATEGIES
        and bool(profile and profile.timings_comparable and trial.drain and trial.drain.drained)
        and any(process.role not in ("api", "worker") for process in trial.processes)
        and share_not_ok([trial]) <= MOST_NOT_OK
    )


def _observations_at(
    workload: Workload, repeat: int, trials: list[Trial], run: Run, name: str
) -> Iterator[Observation]:
    dataset = dataset_of(workload)
    if len(dataset.seed.followers) != run.summary.scale.get("follows"):
        raise InputError(f"the graph of {name} has changed since the run")
    traffic, acts = Traffic(workload, dataset, repeat), np.zeros((2, dataset.seed.id_limit))
    for rows in traffic.schedules():
        timed = rows.due_ns >= 0
        np.add.at(acts, (1 * (rows.operations[timed] == Operation.publish), rows.arguments["actor"][timed]), 1)
    dataset = dataset.with_probes(traffic.probe_plan.readers_of)
    cores = {"cores": run.manifest.machine.cores}
    setup = setup_of(workload.settings | cores, workload.store.name)
    by_rates = scenario_of(workload, of_dataset(dataset), setup)
    for event in workload.traffic_events.values():
        for number in event.celebrities if event.kind == "celebrity_post" else ():
            acts[1, dataset.celebrities[number - 1]] -= 1
    known = scenario_of(workload, of_dataset(dataset, _SAMPLED_FOLLOWS, (acts[0], acts[1])), setup)
    reads, posts = (acts.sum(axis=1) / known.duration_s).tolist()
    known = replace(known, reads_per_s=reads - known.surge_reads / known.duration_s, posts_per_s=posts)
    # Adaptive sorted its pairs by the stated mix, and not by what chance made of it in this trace.
    stated, drawn = by_rates.posts_per_s * known.reads_per_s, known.posts_per_s * by_rates.reads_per_s
    of_known, of_rates = WorkModel(known), WorkModel(by_rates)
    for trial in trials:
        own = setup_of(trial.settings | cores, trial.store)
        own = msgspec.structs.replace(own, rtt_s=workload.store.rtt_s, stores=workload.store.shards or 1).on(own.store)
        as_stated = msgspec.structs.replace(own, push_cost=own.push_cost * (stated / drawn if drawn else 1))
        model, choice = of_known.with_setup(as_stated), Choice(trial.contender, trial.impl)
        yield Observation(name, trial, model.scenario, model.of(choice), of_rates.with_setup(own).of(choice))
