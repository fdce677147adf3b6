"""Decides whether a contender was overloaded: it fell behind the offered load, and had not caught up by the end.

A stall or a surge from which it recovers, a burst of background work, an injected fault and errors that come back
at once are not overload.
"""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise

from fanbench.analysis.network import relay_fell_behind
from fanbench.core.history import NoStatus, describe_status
from fanbench.core.summary import OperationSummary, Trial
from fanbench.core.units import format_number

OVERLOADED = "overloaded"
UNANSWERED, QUEUE, BACKLOG = "unanswered requests", "a growing queue", "a growing backlog"

_MOST_UNANSWERED = 0.01
# A queue or a drain shorter than this, or than this share of the trial, may come from one hiccup.
_LEAST_DELAY_S, _LEAST_SHARE = 0.25, 0.02
# A median above this share of the timeout shows a queue. The generator gives a queued request up from 40% on.
_QUEUED_SHARE = 0.25
_MOST_PARTS, _FEWEST_PARTS = 10, 4


def is_overloaded(trial: Trial) -> bool:
    """What a trial shows when the machine, the generator or a relay spoilt it says nothing about the contender."""
    is_sound = trial.verdict == "valid" or (trial.unverified and not _was_spoilt(trial))
    return trial.overloaded or (is_sound and trial.complete and bool(sign_of_overload(trial)))


def any_overloaded(trials: Sequence[Trial]) -> bool:
    return any(map(is_overloaded, trials))


def sign_of_overload(trial: Trial) -> str:
    """Returns what shows that the load was not kept up with, whoever was at fault, or nothing if it was."""
    if any(fault.hit for fault in trial.faults):
        return ""
    if unanswered(trial) > _MOST_UNANSWERED * (trial.requests.scheduled - trial.skipped) and not _caught_up(trial):
        return UNANSWERED
    return QUEUE if _queue_kept_growing(trial) else BACKLOG if _backlog_kept_growing(trial) else ""


def unanswered(trial: Trial) -> int:
    """Counts the requests that waited out the timeout. One that names a write which failed is dropped at once."""
    return waited_out(trial) - trial.failures.get(describe_status(NoStatus.reference_not_bound), 0)


def waited_out(found: Trial | OperationSummary) -> int:
    return found.requests.timed_out + found.requests.dropped - found.skipped


def served_per_s(trial: Trial) -> float:
    """The goodput while it was behind. Under a rising load, that is at the end."""
    offered, goodput = (_last(rates, 5) for rates in (trial.timeline.offered_per_s, trial.timeline.goodput_per_s))
    is_rising = offered and statistics.fmean(offered) > 1.25 * trial.offered_per_s
    return max(trial.goodput_per_s, statistics.fmean(goodput) if is_rising else 0)


def describe_overload(overloaded: Sequence[Trial]) -> str:
    """Returns a phrase that follows the contender's name in a sentence."""
    served = format_number(statistics.fmean(trial.goodput_per_s for trial in overloaded))
    offered = format_number(statistics.fmean(trial.offered_per_s for trial in overloaded))
    sign = sign_of_overload(overloaded[0])
    return f"served {served} of the {offered} requests a second offered" + f", with {sign}" * (sign != UNANSWERED)


def answers_waited_too(trial: Trial) -> bool:
    """Tells a queue that all requests pass through from some that hang while the rest are answered at once."""
    medians_ms = _last(trial.timeline.p50_ms, 5)
    return not medians_ms or max(medians_ms) >= _QUEUED_SHARE * (trial.latency_ms.max or math.inf)


def _was_spoilt(trial: Trial) -> bool:
    generator_failed = any(reason.startswith("the generator") for reason in trial.reasons)
    return trial.disturbed or generator_failed or relay_fell_behind(trial)


def _last(values: Sequence[float | None], parts: int) -> list[float]:
    return [value for value in values[-max(1, len(values) // parts) :] if value is not None]


def _caught_up(trial: Trial) -> bool:
    """The longest latency is the timeout, so this asks whether the last requests were answered well within it."""
    at_the_end = _last(trial.timeline.p99_ms, 5)
    is_few = 2 * unanswered(trial) < trial.requests.scheduled - trial.skipped
    return is_few and bool(at_the_end) and statistics.median_low(at_the_end) < (trial.latency_ms.max or 0) / 2


def _least_delay_s(trial: Trial) -> float:
    return max(_LEAST_DELAY_S, _LEAST_SHARE * trial.duration_s)


def _queue_kept_growing(trial: Trial) -> bool:
    """A short trial, or a long timeout, ends before any request is given up."""
    medians_ms = [value for value in trial.timeline.p50_ms if value is not None]
    return _steady_rise(medians_ms) > 1000 * _least_delay_s(trial)


def _backlog_kept_growing(trial: Trial) -> bool:
    if trial.drain is None or trial.self_paced or trial.drain.seconds <= _least_delay_s(trial):
        return False
    return _steady_rise([size for at_s, size in trial.timeline.backlog if 0 <= at_s < trial.duration_s]) > 0


def _steady_rise(values: Sequence[float]) -> float:
    """Returns how far the troughs rose, if they did so all along. Bursts raise them in a few jumps, which gives 0."""
    if (parts := min(_MOST_PARTS, len(values) // 2)) < _FEWEST_PARTS:
        return 0
    troughs = [min(values[len(values) * at // parts : len(values) * (at + 1) // parts]) for at in range(parts)]
    rises = sorted(after - before for before, after in pairwise(troughs))
    is_steady = rises[len(rises) // 3] > 0 and 3 * statistics.median_low(rises) * len(rises) > troughs[-1]
    return max(0, troughs[-1] - troughs[0]) if is_steady else 0
