"""Checks for what no speed makes up for: crashes, wrong answers and more errors."""

from collections.abc import Iterator, Sequence

from fanbench.analysis import failures
from fanbench.analysis.comparison import MOST_NOT_OK, share_not_ok
from fanbench.analysis.journeys import arrivals, counted_as, journeys_of
from fanbench.analysis.regression.sides import Sides
from fanbench.analysis.replies import causes_in, failed_checks, main_cause
from fanbench.core.comparison import Check, CheckVerdict
from fanbench.core.summary import Trial
from fanbench.core.units import format_number
from fanbench.core.workload import LEAST_REPEATS

_RISK_OF_CHANCE = 0.001

_Counts = list[tuple[int, int]]
"""The number of errors and of requests in each trial."""


def failure_check(sides: Sides) -> Check | None:
    """Finds a failure that one trial is enough to show, and that no further repeat could undo."""
    if down := next(filter(failures.is_mostly_not_ok, sides.base), None):
        cause = f" (mostly: {main_cause([down])})" if down.failures else ""
        ok = f"{down.requests.ok:,} of {down.requests.scheduled:,} requests were ok{cause}"
        if journeys_of([down]):
            ok = f"{failures.own_errors(down, down):,} of {arrivals(down):,} journeys were not ok{cause}"
        reason = f"the base does not work, so there is nothing to compare with: {ok}"
        return sides.check("errors", "requests not ok", "invalid", reason)
    for name, trials in (("the new run", sides.new), ("the base", sides.base)):
        if failure := failures.failure_of(trials):
            key = "answers" if failure.kind == failures.WRONG_ANSWERS else failure.kind
            reason = f"{name} {failures.describe_failure(failure)}: {failure.detail}"
            return sides.check(key.replace(" ", "_"), key, "invalid" if name == "the base" else "regressed", reason)
    for name, trials in (("the base", sides.base), ("the new run", sides.new)):
        if unverified := next(filter(failures.is_unverified, trials), None):
            is_slower = trials is sides.new and _drains_far_sooner(sides.base, unverified)
            cause = (unverified.reasons or ["its backlog did not drain"])[-1]
            reason = f"{name} could not be checked: {cause}"
            return sides.check("answers", "answers", "regressed" if is_slower else "invalid", reason)
    return None


def _drains_far_sooner(base: Sequence[Trial], new: Trial) -> bool:
    waits_s = [trial.drain.seconds for trial in base if trial.drain]
    return bool(new.drain and not new.drain.drained and waits_s and 2 * max(waits_s) < new.drain.seconds)


def disturbance_check(sides: Sides, paired: bool) -> Check | None:
    """Blames the machine, and neither side, if it left too few trials to compare."""
    disturbed, valid = [trial for trial in sides.trials if trial.disturbed], sides.valid(paired)
    made, left = (min(len(each.base), len(each.new)) for each in (sides, valid))
    if not disturbed or left >= LEAST_REPEATS or (left and made < LEAST_REPEATS):
        return None
    counted = f"{len(disturbed)} of {len(sides.trials)} trials"
    reason = f"nothing can be concluded, because other work on the machine disturbed {counted}"
    return sides.check("machine", "timings", "invalid", reason)


def trials_check(sides: Sides) -> Check | None:
    """Returns None if both sides have a valid trial."""
    for name, trials in (("the new run", sides.new), ("the base", sides.base)):
        if not any(trial.verdict == "valid" for trial in trials):
            reason = ": ".join([f"{name} has no valid trial", *trials[-1].reasons[:1]])
            return sides.check("trials", "trials", "invalid", reason)
    return None


def errors_check(sides: Sides, band: float, exact: bool) -> Check | None:
    """Checks each operation, since a rare one can always fail without moving the share of all requests."""
    if not any(trial.requests.scheduled for trial in sides.new):
        return None
    subjects = [*_wrong_replies(sides), *_operations(sides)]
    figures = {"unit": "%", "base": 100 * _share(_errors(sides.base)), "new": 100 * _share(_errors(sides.new))}
    found: dict[CheckVerdict, str] = {}
    for what, before, after, is_wrong_reply in subjects:
        if not after or _share(after) <= _share(before) * (1 + band):
            continue
        worst_before = max((_share([each]) for each in before), default=0)
        worse = sum(_share([each]) > worst_before for each in after)
        beyond_chance = _chance_of(before, after) < _RISK_OF_CHANCE / len(subjects)
        steadily = not worst_before and worse == len(after) >= LEAST_REPEATS
        text = f"{_percent(after)} of {what}, against {_percent(before)}"
        if exact or steadily or (beyond_chance and worse > len(after) / 2):
            found.setdefault("regressed", text)
        elif beyond_chance:
            # One stall fails many requests at once, so a bad repeat proves little.
            found.setdefault("inconclusive", f"{text}, but only {worse} of {len(after)} repeats were worse")
        elif is_wrong_reply and not worst_before:
            found.setdefault("inconclusive", f"{text}, which is too few to rule out chance")
    verdict: CheckVerdict = "regressed" if "regressed" in found else "inconclusive" if found else "pass"
    return sides.check("errors", "requests not ok", verdict, found.get(verdict, ""), **figures)


def _wrong_replies(sides: Sides) -> Iterator[tuple[str, _Counts, _Counts, bool]]:
    """These are compared cause by cause, so that fewer errors of another kind cannot hide them."""
    for check in failed_checks(sides.new):
        if check.is_wrong_reply:
            before, after = (
                [
                    (trial.failures.get(f"{check.step}: {check.cause}", 0), found.requests.sent)
                    for trial in side
                    if trial.complete and (found := trial.operations.get(check.step)) and found.requests.sent
                ]
                for side in (sides.base, sides.new)
            )
            # A step that the base never reached is nothing to compare with.
            if before:
                yield f"{check.step} requests failed a check ({check.cause})", before, after, True


def _operations(sides: Sides) -> Iterator[tuple[str, _Counts, _Counts, bool]]:
    """Steps come before their journeys, since they say where to look."""
    journeys = journeys_of(sides.new)
    names = dict.fromkeys(name for trial in sides.new for name in trial.operations)
    for name in [*sorted(names, key=journeys.__contains__), None]:
        grown = (causes_in(sides.new, name) - causes_in(sides.base, name)).most_common(1) if name else []
        what = f"{name or 'all'} {counted_as(sides.new, name)} were not ok" + "".join(f" ({c})" for c, _ in grown)
        yield what, _errors(sides.base, name), _errors(sides.new, name), False


def failing_unequally(sides: Sides, subject: str) -> str:
    """Says why timings cannot be compared, if so. Failing is quick, and must not pass for speed."""
    for operation in (None, subject):
        base, new = (share_not_ok(side, operation) for side in (sides.base, sides.new))
        # If the same requests fail on both sides, as a replay's 404s do, the comparison is still fair.
        if max(base, new) > MOST_NOT_OK and (abs(new - base) > MOST_NOT_OK or max(base, new) >= 0.5):
            what = f"{operation or 'all'} {counted_as(sides.new, operation)}"
            return f"{base:.1%} of {what} were not ok in the base, and {new:.1%} in the new run"
    return ""


def _errors(trials: Sequence[Trial], operation: str | None = None) -> _Counts:
    counts = []
    for trial in trials:
        found = trial if operation is None else trial.operations.get(operation)
        if found is not None and trial.complete and (reached := found.requests.scheduled - found.skipped):
            counts.append((failures.own_errors(trial, found), reached))
    return counts


def _totals(counts: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return sum(errors for errors, _ in counts), sum(requests for _, requests in counts)


def _share(counts: Sequence[tuple[int, int]]) -> float:
    errors, requests = _totals(counts)
    return errors / requests if requests else 0.0


def _percent(counts: Sequence[tuple[int, int]]) -> str:
    return f"{format_number(100 * _share(counts))}%"


def _chance_of(before: Sequence[tuple[int, int]], after: Sequence[tuple[int, int]]) -> float:
    """Returns the binomial chance of so many errors on the new side if the two were the same."""
    from scipy.special import betainc

    (old_errors, old_requests), (errors, requests) = _totals(before), _totals(after)
    return float(betainc(errors, old_errors + 1, requests / (requests + old_requests)))
