"""Joins saved runs of one workload, and says how they differ."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from fanbench.analysis.network import network_facts
from fanbench.analysis.traces import identifying_traces
from fanbench.core.manifest import Machine, Manifest
from fanbench.core.summary import Note, Run, Stopping, Summary, Sweep, SweepPoint, Trial
from fanbench.core.units import format_size
from fanbench.core.workload import flattened

_NOT_A_DIFFERENCE = ("name", "description", "impls", "repeats", "budget", "auto", "find_sustained")
# Earlier releases did not save these, so a run that lacks one differs from no other in it.
_ADDED_LATER = ("load.max_warmup",)


def combine(runs: Mapping[str, Run]) -> list[Run]:
    """Returns one run for each workload. A run's short name, its key here, is added to its contenders' labels."""
    by_workload: dict[str, dict[str, Run]] = {}
    for name, run in runs.items():
        by_workload.setdefault(run.summary.name, {})[name] = run
    return [_merge(group) if len(group) > 1 else next(iter(group.values())) for group in by_workload.values()]


def differences(runs: Sequence[Run]) -> list[str]:
    flat = [dict(flattened(run.manifest.workload)) for run in runs]
    keys = [key for key in dict.fromkeys(key for each in flat for key in each) if key not in _NOT_A_DIFFERENCE]
    keys = [key for key in keys if key not in _ADDED_LATER or all(key in each for each in flat)]
    values = {key: [each.get(key) for each in flat] for key in keys}
    differing = [key for key, seen in values.items() if any(_given(each) != _given(seen[0]) for each in seen)]
    return [f"{key} ({' against '.join(map(str, values[key]))})" for key in differing]


def _given(value: object) -> object:
    """Drops what is off or empty, since an earlier release may not have had a key for it."""
    if isinstance(value, dict):
        return {key: _given(each) for key, each in value.items() if each}
    return ([_given(each) for each in value] if isinstance(value, list) else value) or None


def describe_machine(machine: Machine) -> str:
    memory = f" with {format_size(machine.memory_bytes)}" if machine.memory_bytes else ""
    quota = f", limited to {machine.cpu_quota_cores:g} CPUs" if machine.cpu_quota_cores else ""
    return f"{machine.cores} x {machine.cpu}{memory}{quota} ({machine.os})"


def _merge(runs: Mapping[str, Run]) -> Run:
    all_runs = list(runs.values())
    first = all_runs[0]
    notes = [Note(f"This joins the runs {', '.join(runs)}. Their trials were not interleaved with each other.")]
    differing = ", ".join(differences(all_runs))
    unranked_because = ""
    if len({identifying_traces(run.summary) for run in all_runs} - {frozenset()}) > 1:
        unranked_because = "different traces"
        cause = f"they differ in {differing}" if differing else "their input files or fanbench versions differ"
        text = f"These runs sent different traces: {cause}. The dataset, load and events shown are the first run's."
        notes.append(Note(text, "warning"))
    elif differing:
        notes.append(Note(f"These runs sent the same trace, and differ in {differing}."))
    if len(machines := dict.fromkeys(run.manifest.machine for run in all_runs)) > 1:
        described = " against ".join(map(describe_machine, machines))
        if len({(machine.cpu, machine.cores) for machine in machines}) > 1 and not first.summary.counts_only:
            unranked_because = unranked_because or "different machines"
        notes.append(Note(f"These runs come from different machines: {described}.", "warning"))

    def marked(trials: Sequence[Trial], name: str) -> list[Trial]:
        return [replace(trial, contender=f"{trial.contender} ({name})") for trial in trials]

    summaries = {name: run.summary for name, run in runs.items()}
    summary = replace(
        first.summary,
        unranked_because=unranked_because,
        facts=first.summary.facts | network_facts([trial for each in summaries.values() for trial in each.trials]),
        complete=all(each.complete for each in summaries.values()),
        notes=list(dict.fromkeys(notes + [note for each in summaries.values() for note in each.notes])),
        metrics=list({metric.key: metric for each in summaries.values() for metric in each.metrics}.values()),
        sweep=_joint_sweep(summaries),
        # Two runs did not end together, so if either watched its results, no interval is that of a last check.
        stopping=Stopping(0) if any(each.stopping for each in summaries.values()) else None,
        conclusion=None,
        pairs=[],
        sustained=UNSET,
        searches={f"{label} ({name})": own for name, each in summaries.items() for label, own in each.searches.items()},
        contenders={
            f"{label} ({name})": profile
            for name, each in summaries.items()
            for label, profile in each.contenders.items()
        },
        trials=[trial for name, each in summaries.items() for trial in marked(each.trials, name)],
        discarded=[trial for name, each in summaries.items() for trial in marked(each.discarded, name)],
    )
    return Run(_joint_manifest([run.manifest for run in all_runs]), summary)


def _joint_sweep(summaries: Mapping[str, Summary]) -> Sweep | None:
    sweeps = {name: each.sweep for name, each in summaries.items() if each.sweep}
    if len(sweeps) < len(summaries) or len(keys := {sweep.key for sweep in sweeps.values()}) > 1:
        return None
    points: dict[str, SweepPoint] = {}
    for name, sweep in sweeps.items():
        for point in sweep.points:
            marked = {f"{label} ({name})": f"{series} ({name})" for label, series in point.series.items()}
            points.setdefault(point.label, replace(point, series={})).series.update(marked)
    phrases = {key: phrase for sweep in sweeps.values() for key, phrase in sweep.phrases.items()}
    return Sweep(keys.pop(), sorted(points.values(), key=lambda point: point.x or 0), phrases)


def _joint_manifest(manifests: Sequence[Manifest]) -> Manifest:
    def each_of(values: Iterable[str | None]) -> str:
        return ", ".join(dict.fromkeys(filter(None, values)))

    packages = dict.fromkeys(name for manifest in manifests for name in manifest.versions)
    return replace(
        manifests[0],
        command="\n".join(manifest.command for manifest in manifests),
        commit=each_of(manifest.commit for manifest in manifests) or None,
        versions={name: each_of(manifest.versions.get(name) for manifest in manifests) for name in packages},
    )
