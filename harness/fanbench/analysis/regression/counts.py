"""Compares work counts. They have no noise, so any more work for the same requests is a regression."""

from fanbench.analysis.regression.sides import Sides
from fanbench.core.comparison import Check, CheckVerdict
from fanbench.core.summary import Trial

# In any system, a counter with one of these endings counts work that was avoided or asked for, so it is not a cost.
_SAVED_WORK_SUFFIXES = ("_hits", "_skipped", "_removed", "_cache_lookups")


def count_checks(sides: Sides, band: float) -> list[Check]:
    valid = sides.valid()
    base, new = valid.base[0], valid.new[0]
    before, after = _counts(base), _counts(new)
    if any(_counts(trial) != first for side, first in ((valid.base, before), (valid.new, after)) for trial in side):
        return [sides.check("work", "work", "invalid", "its counts differ from one repeat to the next")]
    if not (before and after):
        return [sides.check("work", "work", "inconclusive", f"the {'new run' if before else 'base'} counted no work")]
    checks = []
    for operation, counter in sorted(before.keys() | after.keys()):
        was, now = before.get((operation, counter), 0), after.get((operation, counter), 0)
        # Background work that is counted separately belongs to no operation, so it is shown as a total.
        sent = new.operations[operation].requests.sent if operation in new.operations else 0
        label = counter.replace("_", " ") + (f" per {operation}" if sent else f" of {operation}")
        verdict: CheckVerdict = "regressed" if now > was * (1 + band) else "pass"
        reason = "" if now == was else f"{was:,} became {now:,}" + f" over {sent:,} requests" * bool(sent)
        figures = {"base": was / (sent or 1), "new": now / (sent or 1), "ratio": now / was if was else None}
        checks.append(sides.check(f"{operation}.{counter}", label, verdict, reason, improved=now < was, **figures))
    return checks


def _counts(trial: Trial) -> dict[tuple[str, str], int]:
    return {
        (operation, counter): amount
        for operation, counters in (trial.work_by_operation | trial.work_apart).items()
        for counter, amount in counters.items()
        if amount and not counter.endswith(_SAVED_WORK_SUFFIXES)
    }
