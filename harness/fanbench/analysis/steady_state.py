"""Decides from the windows of a warm-up whether the contender has stopped getting faster."""

from bisect import bisect_right
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

# A JIT compiler goes by calls and not by time, so a second of a slow server shows nothing of what is to come.
_ENOUGH_REQUESTS, _ENOUGH_S = 2_000, 10.0
# One that has gained much is probably compiled as it runs, and a busy machine can hold that up for a while.
_ENOUGH_REQUESTS_AFTER_GAIN, _ENOUGH_S_AFTER_GAIN = 6_000, 60.0
_LEAST_WINDOWS = 6
_LONGEST_SPAN_S = 15.0
# Latency also moves with the other work of the machine, so it has to fall further to count.
_CPU_FALL, _LATENCY_FALL = 0.05, 0.10
_LARGE_FALL = 0.2
# Tests that shared most of their windows would share their errors too.
_GROWTH_BETWEEN_TESTS, _LONGEST_GAP_S = 1.25, 5.0


class Window(NamedTuple):
    ended_s: float
    """From the start of the warm-up."""
    requests: int
    latency_s: float
    """The median."""
    cpu_s: float
    """For each request, or 0 if the contender's processes are not ours to measure."""


class SteadyState:
    """Takes the windows as they end. The contender is steady once two comparisons in a row show no fall."""

    def __init__(self) -> None:
        self.is_steady = False
        self._windows: list[Window] = []
        self._requests = 0
        self._next_test_s = 0.0
        self._passed_last = False
        self._start: Sequence[Window] = ()
        self._first_span: Sequence[Window] = ()
        """These two are the first third and the middle third of what the first test saw."""

    def add(self, window: Window) -> None:
        self._windows.append(window)
        self._requests += window.requests
        has_enough = self._requests >= _ENOUGH_REQUESTS or window.ended_s >= _ENOUGH_S
        if has_enough and len(self._windows) >= _LEAST_WINDOWS and window.ended_s >= self._next_test_s:
            earlier, later = _last_spans(self._windows)
            passed = not _has_fallen(earlier, later)
            if not self._first_span:
                self._start, self._first_span = self._windows[: len(self._windows) // 3], earlier
                # A slow fall may show only against the very start.
                self._passed_last = not _has_fallen(self._start, later)
            is_long = self._requests >= _ENOUGH_REQUESTS_AFTER_GAIN or window.ended_s >= _ENOUGH_S_AFTER_GAIN
            self.is_steady = passed and self._passed_last and (is_long or not _has_gained_much(self._start, later))
            self._passed_last = passed
            self._next_test_s = min(window.ended_s * _GROWTH_BETWEEN_TESTS, window.ended_s + _LONGEST_GAP_S)

    def verdict(self) -> bool | None:
        """Says whether the contender is steady now that the warm-up has ended, or None if it was too short to tell."""
        if not self._first_span:
            is_falling = len(self._windows) >= _LEAST_WINDOWS and _has_gained_much(*_last_spans(self._windows))
            return False if is_falling else None
        # Either of the last two looks will do, since False costs the contender its rank.
        return self._passed_last or not _has_fallen(*_last_spans(self._windows))

    def was_cold(self) -> bool:
        """Says whether the warm-up made a difference, or else may have. If not, it only waited out some noise."""
        return not self.is_steady or _has_gained_much(self._first_span, _last_spans(self._windows)[1])


def _last_spans(windows: Sequence[Window]) -> tuple[Sequence[Window], Sequence[Window]]:
    """Returns the middle third of the time and the last, or two shorter spans at the end of a long warm-up."""
    now_s = windows[-1].ended_s
    span_s = min(now_s / 3, _LONGEST_SPAN_S)
    start, middle = (bisect_right(windows, now_s - spans * span_s, key=lambda each: each.ended_s) for spans in (2, 1))
    middle = max(1, middle)
    return windows[min(start, middle - 1) : middle], windows[middle:]


def _has_fallen(earlier: Sequence[Window], later: Sequence[Window]) -> bool:
    (cpu_before, before), (cpu_after, after) = _medians(earlier), _medians(later)
    return cpu_after < cpu_before * (1 - _CPU_FALL) or after < before * (1 - _LATENCY_FALL)


def _has_gained_much(earlier: Sequence[Window], later: Sequence[Window]) -> bool:
    """Goes by CPU alone where that is known, since a busy machine can double the latency for seconds."""
    (cpu_before, before), (cpu_after, after) = _medians(earlier), _medians(later)
    return cpu_after < cpu_before * (1 - _LARGE_FALL) if cpu_before else after < before * (1 - _LARGE_FALL)


def _medians(span: Sequence[Window]) -> tuple[float, float]:
    return median(each.cpu_s for each in span), median(each.latency_s for each in span)
