"""What no speed makes up for: wrong answers, more errors, missed limits."""

from collections.abc import Sequence

from fanbench.analysis.comparison import share_not_ok
from fanbench.analysis.regression.rivals import Rivals
from fanbench.model.comparison import Check, Ruling
from fanbench.model.summary import Trial
from fanbench.model.units import format_quantity

LEAST_REPEATS = 3
_RISK_OF_CHANCE = 0.001


def trials_check(rivals: Rivals) -> Check | None:
    """None where both sides have valid trials and no wrong one."""
    sides: tuple[tuple[str, Sequence[Trial], Ruling], ...] = (
        ("the new run", rivals.new, "regressed"),
        ("the base", rivals.base, "invalid"),
    )
    for name, trials, verdict in sides:
        if wrong := [trial for trial in trials if trial.verdict == "wrong"]:
            return rivals.check("answers", "answers", verdict, _because(f"{name} gave a wrong answer", wrong[0]))
    for name, trials, _ in sides:
        if not any(trial.verdict == "valid" for trial in trials):
            return rivals.check("trials", "trials", "invalid", _because(f"{name} has no valid trial", trials[-1]))
    return None


def errors_check(rivals: Rivals, band: float, exact: bool) -> Check | None:
    """By operation, since a rare one can fail every time without moving the share of all requests."""
    if not any(trial.requests.scheduled for trial in rivals.new):
        return None
    operations = list(dict.fromkeys(name for trial in rivals.new for name in trial.operations))
    figures = {"unit": "%", "base": 100 * _share(_errors(rivals.base)), "new": 100 * _share(_errors(rivals.new))}
    found: dict[Ruling, str] = {}
    for operation in [*operations, None]:
        before, after = _errors(rivals.base, operation), _errors(rivals.new, operation)
        if not after or _share(after) <= _share(before) * (1 + band):
            continue
        worst_before = max((_share([each]) for each in before), default=0)
        worse = sum(_share([each]) > worst_before for each in after)
        beyond_chance = _chance_of(before, after) < _RISK_OF_CHANCE / (1 + len(operations))
        steadily = not worst_before and worse == len(after) >= LEAST_REPEATS
        text = f"{_percent(after)} of {operation or 'all'} requests were not ok, against {_percent(before)}"
        if exact or steadily or (beyond_chance and worse > len(after) / 2):
            found.setdefault("regressed", text)
        elif beyond_chance:
            # One stall fails many requests at once, so a bad repeat proves little.
            found.setdefault("inconclusive", f"{text}, but only {worse} of {len(after)} repeats were worse")
    verdict: Ruling = "regressed" if "regressed" in found else "inconclusive" if found else "pass"
    return rivals.check("errors", "requests not ok", verdict, found.get(verdict, ""), **figures)


def limit_checks(rivals: Rivals) -> list[Check]:
    results = [limit for trial in rivals.valid().new for limit in trial.limits]
    if not results:
        return [rivals.check("limits", "limits", "inconclusive", "the new run was judged against no [limits]")]
    checks = []
    for name in dict.fromkeys(limit.name for limit in results):
        own = [limit for limit in results if limit.name == name]
        worst = max(own, key=lambda limit: (limit.measured_ms is None, limit.measured_ms))
        missed = sum(not limit.met for limit in own)
        reason = "; ".join(filter(None, [f"missed in {missed} of {len(own)} repeats", worst.note])) if missed else ""
        label = f"{name} within {format_quantity(worst.limit_ms, 'ms')}"
        verdict: Ruling = "regressed" if missed else "pass"
        checks.append(rivals.check(f"limits.{name}", label, verdict, reason, unit="ms", new=worst.measured_ms))
    return checks


def failing_unequally(rivals: Rivals, operation: str | None, most: float) -> str:
    """Why timings cannot be compared, if so: failing is quick, and must not pass for speed."""
    before, after = (share_not_ok(side, operation) for side in (rivals.base, rivals.new))
    # The same requests failing on both sides, as a replay's 404s do, leave like to compare with like.
    if max(before, after) <= most or (abs(after - before) <= most and max(before, after) < 0.5):
        return ""
    return f"{before:.1%} of {operation or 'all'} requests were not ok in the base, and {after:.1%} in the new run"


def _because(text: str, trial: Trial) -> str:
    return ": ".join([text, *trial.reasons[:1]])


def _errors(trials: Sequence[Trial], operation: str | None = None) -> list[tuple[int, int]]:
    """Errors and requests of each trial. A late generator can cause a timeout or a drop, but not a failure."""
    counts = []
    for trial in trials:
        found = trial if operation is None else trial.operations.get(operation)
        if found is not None and trial.complete and (requests := found.requests).scheduled:
            errors = requests.scheduled - requests.ok if trial.verdict == "valid" else requests.failed
            counts.append((errors, requests.scheduled))
    return counts


def _totals(counts: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return sum(errors for errors, _ in counts), sum(requests for _, requests in counts)


def _share(counts: Sequence[tuple[int, int]]) -> float:
    errors, requests = _totals(counts)
    return errors / requests if requests else 0.0


def _percent(counts: Sequence[tuple[int, int]]) -> str:
    return format_quantity(100 * _share(counts), "") + "%"


def _chance_of(before: Sequence[tuple[int, int]], after: Sequence[tuple[int, int]]) -> float:
    """That so many of all the errors would fall on the new side, were the two alike."""
    from scipy.special import betainc

    (old_errors, old_requests), (errors, requests) = _totals(before), _totals(after)
    return float(betainc(errors, old_errors + 1, requests / (requests + old_requests)))
