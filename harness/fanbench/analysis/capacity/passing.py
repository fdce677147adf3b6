"""Decides whether a trial shows that its rate can be sustained."""

import math
from collections.abc import Sequence

from fanbench.analysis.comparison import (
    MOST_NOT_OK,
    failing_operations,
    fails_its_checks,
    share_not_ok,
    was_still_warming_up,
)
from fanbench.analysis.journeys import replies_in_turn
from fanbench.analysis.network import relay_fell_behind
from fanbench.analysis.replies import FAILED_CHECKS
from fanbench.core.capacity import BACKLOG, ERRORS, GENERATOR, THROUGHPUT, WRONG
from fanbench.core.summary import CRASH, STUCK_BACKLOG, Trial

_SHORTFALL = 0.02
# A few requests and a few background jobs are in flight at any moment.
_IN_FLIGHT, _BRIEF_DRAIN_S = 10, 0.1
INVALID_TRIAL, TOO_RARE, WARMING_UP = "invalid trial", "no samples", "warm-up"
BREAKDOWNS = {CRASH: "it crashed", STUCK_BACKLOG: "its backlog stopped moving"}
"""These counterexamples fail a rate, but do not make the answers at lower rates wrong."""


def is_conclusive(trial: Trial) -> bool:
    """A backlog that did not drain leaves the answers unverified, and still shows that the rate was too high.

    A contender that was still getting faster has shown what it can do, but not what it cannot.
    """
    if trial.verdict == "invalid":
        return _did_not_drain(trial) and not was_still_warming_up(trial)
    return trial.verdict == "wrong" or not (was_still_warming_up(trial) and causes_of_failing(trial))


def is_miss(trial: Trial) -> bool:
    """Says whether the trial shows that its rate is too high for the contender."""
    return is_conclusive(trial) and bool(causes_of_failing(trial))


def _did_not_drain(trial: Trial) -> bool:
    is_spoilt = trial.disturbed or relay_fell_behind(trial)
    return trial.unverified and trial.drain is not None and not trial.drain.drained and not is_spoilt


def counted(trials: Sequence[Trial]) -> list[Trial]:
    """Returns the conclusive trials, or all of them if none is conclusive."""
    return list(filter(is_conclusive, trials)) or list(trials)


def unmeasured_limits(trial: Trial) -> list[str]:
    return [limit.name for limit in trial.limits if not limit.has_samples]


def causes_at_its_rate(trial: Trial) -> list[str]:
    """Returns the causes of failing. A trial with no samples for a limit does not show that it is met."""
    if not is_conclusive(trial) and (trial.verdict == "valid" or _did_not_drain(trial)):
        return [WARMING_UP]
    return causes_of_failing(trial) or [TOO_RARE] * bool(unmeasured_limits(trial))


def causes_of_failing(trial: Trial) -> list[str]:
    """Returns nothing for a trial that passed. Failed checks come first, then missed limits, the worst first."""
    if trial.verdict == "wrong":
        kinds = list(dict.fromkeys(example.kind for example in trial.counterexamples))
        return kinds if kinds and set(kinds) <= set(BREAKDOWNS) else [WRONG]
    if trial.verdict == "invalid":
        generator_at_fault = not trial.disturbed and any(each.startswith("the generator") for each in trial.reasons)
        return [BACKLOG if _did_not_drain(trial) else GENERATOR if generator_at_fault else INVALID_TRIAL]
    missed = [limit for limit in trial.limits if limit.has_samples and not limit.met]
    missed.sort(key=lambda limit: limit.limit_ms / (limit.measured_ms or math.inf))
    others = {
        BACKLOG: backlog_grew(trial),
        THROUGHPUT: _fell_behind(trial),
        ERRORS: share_not_ok([trial]) > MOST_NOT_OK or bool(failing_operations([trial])),
    }
    checks = [FAILED_CHECKS] * fails_its_checks([trial])
    return [*checks, *(limit.name for limit in missed), *(cause for cause, applies in others.items() if applies)]


def backlog_grew(trial: Trial) -> bool:
    """A burst raises the backlog and lets it fall again. Too much load raises even its troughs."""
    if trial.drain is None:
        return False
    if not trial.drain.drained:
        return True
    if trial.self_paced or trial.drain.seconds <= max(_BRIEF_DRAIN_S, _SHORTFALL * trial.duration_s):
        return False
    thirds: list[list[int]] = [[], [], []]
    for at_s, waiting in trial.timeline.backlog:
        if 0 <= at_s < trial.duration_s:
            thirds[int(3 * at_s / trial.duration_s)].append(waiting)
    # If part of the trial has no samples, the long drain alone decides.
    return not all(thirds) or min(thirds[0]) < min(thirds[1]) < min(thirds[2])


def _fell_behind(trial: Trial) -> bool:
    """Requests can pile up for a whole trial without missing a generous limit."""
    late = trial.requests.ok - trial.goodput_per_s * trial.duration_s
    under_way = trial.offered_per_s * min(filter(None, trial.timeline.p50_ms), default=0) / 1000
    return late > under_way * replies_in_turn(trial) + max(_IN_FLIGHT, _SHORTFALL * trial.requests.scheduled)
