"""Checks whether two runs can be compared at all, and says what a comparison of them leaves out."""

from collections.abc import Iterator, Sequence

from fanbench.analysis.combining import describe_machine, differences
from fanbench.analysis.findings import unchecked
from fanbench.analysis.overload import describe_overload, is_overloaded
from fanbench.analysis.regression.sides import Sides
from fanbench.analysis.replies import failed_checks
from fanbench.analysis.reply_alarms import describe_check
from fanbench.analysis.traces import same_traces
from fanbench.analysis.wording import listed
from fanbench.core.comparison import Check
from fanbench.core.summary import Run


def workload_check(sides: Sides, base: Run, new: Run) -> Check | None:
    """Requires the same requests and units. Settings may differ, since users compare settings."""
    units = [{metric.key: metric for metric in run.summary.metrics} for run in (base, new)]
    for key in units[0].keys() & units[1].keys():
        if (before := units[0][key]).unit != (after := units[1][key]).unit:
            reason = f"the runs are in different units: the base measures {before.label}, and the new run {after.label}"
            return sides.check("units", "units", "invalid", reason)
    differing = differences([base, new])
    # Injected faults are not part of a trace.
    if not same_traces(sides.base, sides.new) or any(each.startswith("events") for each in differing):
        cause = (
            f"they differ in {', '.join(differing)}"
            if differing
            else "their requests, input files or time slices differ"
        )
        return sides.check("workload", "workload", "invalid", f"the runs are of different workloads: {cause}")
    return None


def other_machine_check(sides: Sides, base: Run, new: Run) -> Check | None:
    """Another processor moves every timing by more than the noise band, in either direction."""
    before, after = base.manifest.machine, new.manifest.machine
    # A quota alone changes the numbers of processes of a workload that is sized to the machine.
    resized = before.cpu_quota_cores != after.cpu_quota_cores and any(
        run.manifest.workload.get("auto") for run in (base, new)
    )
    if not resized and (not (before.cpu and after.cpu) or (before.cpu, before.cores) == (after.cpu, after.cores)):
        return None
    reason = "the runs come from different machines; make both on one, use `fanbench gate`, or compare --counts"
    return sides.check("machine", "timings", "inconclusive", reason)


def missing_operations(sides: Sides) -> list[Check]:
    after = {name for trial in sides.new for name in trial.operations}
    before = dict.fromkeys(name for trial in sides.base for name in trial.operations)
    return [sides.check(name, name, "inconclusive", "only the base has it") for name in before if name not in after]


def out_of_scope(new: Run, all_sides: Sequence[Sides], matched_by_hand: bool) -> Iterator[str]:
    compared = {trial.contender for sides in all_sides for trial in sides.new}
    alone = list(dict.fromkeys(trial.contender for trial in new.summary.trials if trial.contender not in compared))
    if alone and not matched_by_hand:
        yield f"{listed(alone)}, which only the new run has"
    if names := unchecked(new.summary):
        yield f"{listed(names)}, which the workload does not exercise"


def overloaded_sides(all_sides: Sequence[Sides]) -> Iterator[str]:
    for sides in all_sides:
        for name, trials in (("the base", sides.base), ("the new run", sides.new)):
            if overloaded := list(filter(is_overloaded, trials)):
                yield f"in {name}, {overloaded[0].contender} {describe_overload(overloaded)}"


def warnings_about(base: Run, new: Run, all_sides: Sequence[Sides]) -> Iterator[str]:
    if (differing := differences([base, new])) and not any(workload_check(sides, base, new) for sides in all_sides):
        yield f"The runs differ in {', '.join(differing)}."
    trials = [trial for sides in all_sides for trial in sides.trials]
    if invalid := [trial for trial in trials if trial.verdict == "invalid"]:
        yield f"Left out as invalid: {len(invalid)} of {len(trials)} trials ({'; '.join(invalid[0].reasons)})."
    for sides in all_sides:
        if (failed := failed_checks(sides.new)) and failed_checks(sides.base):
            yield f"Both sides of {sides.label} failed checks. In the new run: {describe_check(failed[0])}."
    if new.summary.counts_only:
        return
    before, after = base.manifest, new.manifest
    if before.machine != after.machine:
        machines = f"{describe_machine(before.machine)} against {describe_machine(after.machine)}"
        yield f"The runs come from different machines: {machines}."
    shared = [name for name in before.versions if name in after.versions]
    if changed := [name for name in shared if before.versions[name] != after.versions[name]]:
        versions = ", ".join(f"{name} ({before.versions[name]} against {after.versions[name]})" for name in changed)
        yield f"The runs used different versions of {versions}."
