"""Decides, after each pair of a gate, which contenders get another."""

from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.regression.timings import DEFAULT_METRICS
from fanbench.core.comparison import Comparison


def needing_more_pairs(so_far: Comparison) -> set[str]:
    regressed = [check for check in so_far.checks if check.verdict == "regressed"]
    if not regressed:
        return {check.contender for check in so_far.checks if check.verdict != "pass"}
    if any(check.metric not in DEFAULT_METRICS for check in regressed):
        return set()
    # It is slower overall, and no operation is named yet. One that is well beyond the band soon will be.
    bound = 1 + so_far.noise + MIN_EFFECT
    suspect = {check.contender for check in so_far.checks if check.operation and (check.ratio or 0) > bound}
    return suspect & {check.contender for check in regressed}
