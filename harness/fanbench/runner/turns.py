"""Lets two trials share a stretch of time: each gets its requests in short turns, and none during the other's.

A machine's speed drifts within seconds. Trials that take turns meet the same drift, which their ratio cancels.
"""

import dataclasses
import hashlib
from pathlib import Path
from typing import TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fanbench.load.trace_file import read_schedules, write_trace
from fanbench.model.summary import Note, Span, Summary
from fanbench.model.system import Exam
from fanbench.model.units import format_duration

Moments = TypeVar("Moments", int, NDArray[np.int64])


def in_turns(exam: Exam, turn_ns: int) -> Exam:
    """The same requests, with a pause of one turn after each turn."""

    def spread(due_ns: Moments) -> Moments:
        return due_ns + due_ns // turn_ns * turn_ns

    def span(length_ns: int) -> int:
        return 2 * turn_ns * -(-length_ns // turn_ns)

    trace = exam.trace
    path = Path(trace.path).with_name("turns.arrows")
    write_trace(
        path, (dataclasses.replace(rows, due_ns=spread(rows.due_ns)) for rows in read_schedules(Path(trace.path)))
    )
    trace = replace(
        trace,
        path=str(path),
        sha256=hashlib.sha256(f"{trace.sha256} in turns of {turn_ns} ns".encode()).hexdigest(),
        duration_ns=span(trace.duration_ns),
        warmup_ns=span(trace.warmup_ns),
        watches=[replace(watch, due_ns=spread(watch.due_ns)) for watch in trace.watches],
    )
    return dataclasses.replace(exam, trace=trace)


def described_in_turns(summary: Summary, turn_s: float) -> Summary:
    note = Note(
        f"This is one side of a gate. It was sent its requests in turns of {format_duration(turn_s)}, with "
        "none during the other side's, so its trials last twice as long and its mean rates are halved."
    )
    events = [Span(each.label, 2 * each.at_s, 2 * each.until_s) for each in summary.events]
    return replace(summary, notes=[note, *summary.notes], events=events)
