"""Puts the checks of two runs together, and says what makes the runs unlike."""

from collections.abc import Iterable, Sequence
from typing import Literal

from fanbench.analysis import ratios
from fanbench.analysis.combining import describe_machine, differences
from fanbench.analysis.comparison import CONFIDENCE
from fanbench.analysis.regression.counts import count_checks
from fanbench.analysis.regression.rivals import Rivals, match_up
from fanbench.analysis.regression.soundness import errors_check, limit_checks, trials_check
from fanbench.analysis.regression.timings import TAILS, Estimator, Yardstick, chosen_metrics, is_measured, known_metrics
from fanbench.model.comparison import GRAVEST_FIRST, Check, Comparison, Criteria, Ruling, Side
from fanbench.model.errors import InputError
from fanbench.model.summary import Run

DEFAULT_NOISE = 0.1

Kind = Literal["counts", "unpaired", "paired", "sequential"]

_ESTIMATORS: dict[Kind, Estimator] = {
    "unpaired": ratios.unpaired,
    "paired": ratios.paired,
    "sequential": ratios.sequential,
}
_METHODS: dict[Kind, str] = {
    "counts": "Counts are exact, so there are no intervals.",
    "unpaired": "Intervals are Welch's. The runs were not interleaved, so any drift of the machine between them "
    "reads as a change; `fanbench gate` cancels it.",
    "paired": "Intervals are Student's, over interleaved pairs of repeats.",
    "sequential": "Intervals are over interleaved pairs of repeats, and hold however often they were looked at.",
}


def gravest(checks: Iterable[Check]) -> Ruling:
    return min((check.verdict for check in checks), key=GRAVEST_FIRST.index, default="invalid")


def compare(base: Run, new: Run, criteria: Criteria, sources: Sequence[str] = ("base", "new")) -> Comparison:
    kind = _kind(base, new, criteria)
    band = criteria.noise if criteria.noise is not None else 0.0 if kind == "counts" else DEFAULT_NOISE
    everyone, warnings = match_up(base.summary, new.summary, criteria.matches)
    faults = {rivals.label: trials_check(rivals) for rivals in everyone}
    metrics = [] if kind == "counts" else chosen_metrics(known_metrics([base.summary, new.summary]), criteria)
    asked = {*criteria.metrics, *(TAILS if criteria.tails else ())}
    wanted = {r.label: [m for m in metrics if m.key in asked or is_measured(r, m)] for r in everyone}
    intervals = sum(map(len, wanted.values()))

    checks: list[Check | None] = []
    for rivals in everyone:
        checks += [faults[rivals.label], errors_check(rivals, band, exact=kind == "counts")]
        if faults[rivals.label] is not None:
            continue
        if kind == "counts":
            checks += count_checks(rivals, band)
        elif wanted[rivals.label]:
            yardstick = Yardstick(_ESTIMATORS[kind], kind != "unpaired", band, (1 - CONFIDENCE) / intervals)
            checks += [yardstick.check(rivals, metric) for metric in wanted[rivals.label]]
        else:
            checks.append(rivals.check("metrics", "metrics", "inconclusive", "neither run has any of the metrics"))
        if criteria.enforce_limits:
            checks += limit_checks(rivals)
    found = [*filter(None, checks), *_wholeness(base, new)]
    method = _METHODS[kind] + (f" A change of up to {100 * band:g}% is none." if band else "")
    if kind != "counts" and intervals:
        method += f" Confidence is {CONFIDENCE:.0%}" + (
            f" for all {intervals} intervals at once." if intervals > 1 else "."
        )
    sides = [
        Side(name, run.manifest.commit, run.manifest.started_at) for name, run in zip(sources, (base, new), strict=True)
    ]
    return Comparison(
        verdict=gravest(found),
        name=new.summary.name,
        base=sides[0],
        new=sides[1],
        kind=kind,
        noise=band,
        method=method,
        warnings=[*_unlikeness(base, new, everyone), *warnings, *_left_out(everyone)],
        checks=found,
    )


def check_criteria(criteria: Criteria, counts_only: bool) -> None:
    if counts_only and (criteria.metrics or criteria.tails or criteria.enforce_limits):
        raise InputError(
            "every count is compared and nothing was timed, so --metric, --tails and --enforce do not apply"
        )


def _kind(base: Run, new: Run, criteria: Criteria) -> Kind:
    if base.summary.counts_only != new.summary.counts_only:
        raise InputError("one run was made with --counts and the other was timed; make both the same way")
    check_criteria(criteria, new.summary.counts_only)
    if new.summary.counts_only:
        return "counts"
    if new.manifest.gate is not None and new.manifest.gate == base.manifest.gate:
        return "sequential"
    return "paired" if base == new and new.manifest.command else "unpaired"


def _wholeness(base: Run, new: Run) -> list[Check]:
    whole = Rivals("run", (), ())
    checks = []
    for name, summary in (("the base", base.summary), ("the new run", new.summary)):
        if not summary.trials:
            checks.append(whole.check("trials", "trials", "invalid", f"{name} has no trials"))
        elif not summary.complete:
            checks.append(whole.check("complete", "completeness", "inconclusive", f"{name} was cut short"))
    return checks


def _unlikeness(base: Run, new: Run, everyone: Sequence[Rivals]) -> list[str]:
    warnings = []
    if base.summary.name != new.summary.name:
        warnings.append(f"These are different workloads: {base.summary.name} against {new.summary.name}.")
    unlike = ", ".join(differences([base, new]))
    if any(len({trial.trace_sha256 for trial in (*each.base, *each.new)}) > 1 for each in everyone):
        cause = (
            f"the workloads differ in {unlike}" if unlike else "their input files, their versions or their turns differ"
        )
        warnings.append(f"The runs sent different traces: {cause}.")
    elif unlike:
        warnings.append(f"The workloads differ in {unlike}.")
    if new.summary.counts_only:
        return warnings
    before, after = base.manifest, new.manifest
    if before.machine != after.machine:
        machines = f"{describe_machine(before.machine)} against {describe_machine(after.machine)}"
        warnings.append(f"The runs come from different machines: {machines}.")
    if versions := [
        f"{name} ({version} against {after.versions[name]})"
        for name, version in before.versions.items()
        if after.versions.get(name, version) != version
    ]:
        warnings.append(f"The runs used different versions of {', '.join(versions)}.")
    return warnings


def _left_out(everyone: Sequence[Rivals]) -> list[str]:
    trials = [trial for each in everyone for trial in (*each.base, *each.new)]
    if invalid := [trial for trial in trials if trial.verdict == "invalid"]:
        return [f"Left out as invalid: {len(invalid)} of {len(trials)} trials ({'; '.join(invalid[0].reasons)})."]
    return []
