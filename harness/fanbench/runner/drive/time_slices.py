"""Lets a gate's two trials share a period: each gets its requests in short time slices, and none during the other's.

A machine's speed drifts within seconds. Trials in alternate slices meet the same drift, which their ratio cancels.
"""

import dataclasses
import hashlib
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fanbench.core.summary import Note, Span, Summary
from fanbench.core.trace import Trace
from fanbench.core.units import NS_PER_S, format_duration
from fanbench.generator.trace_file import read_schedules, write_trace
from fanbench.runner.drive.generators import LocalGenerators

T = TypeVar("T")
Moments = TypeVar("Moments", int, NDArray[np.int64])


def sliced(trace: Trace, slice_ns: int) -> Trace:
    """The same requests, with a pause of one slice after each slice."""

    def spread(due_ns: Moments) -> Moments:
        return due_ns + due_ns // slice_ns * slice_ns

    def span(length_ns: int) -> int:
        return 2 * slice_ns * -(-length_ns // slice_ns)

    path = Path(trace.path).with_name("sliced.arrows")
    write_trace(
        path, (dataclasses.replace(rows, due_ns=spread(rows.due_ns)) for rows in read_schedules(Path(trace.path)))
    )
    return replace(
        trace,
        path=str(path),
        sha256=hashlib.sha256(f"{trace.sha256} in turns of {slice_ns} ns".encode()).hexdigest(),
        duration_ns=span(trace.duration_ns),
        warmup_ns=span(trace.warmup_ns),
        probes=[replace(probe, due_ns=spread(probe.due_ns)) for probe in trace.probes],
    )


def in_alternate_slices(sends: Sequence[Callable[[int], T]], slice_ns: int, stack: ExitStack) -> list[T]:
    """Calls each with the moment at which it is to start, a second one a slice after the first and in a thread."""
    thread, start_ns = ThreadPoolExecutor(1), time.monotonic_ns() + round(LocalGenerators.lead_s * NS_PER_S)
    # After a second Ctrl-C nothing is waited for. The thread ends when its generator does.
    stack.callback(thread.shutdown, wait=False)
    later = [thread.submit(send, start_ns + slice_ns) for send in sends[1:]]
    return [sends[0](start_ns), *(each.result() for each in later)]


def described_as_sliced(summary: Summary, slice_s: float) -> Summary:
    note = Note(
        f"This is one side of a gate. It was sent its requests in time slices of {format_duration(slice_s)}, with "
        "none during the other side's, so its trials last twice as long and its mean rates are halved."
    )
    events = [Span(each.label, 2 * each.at_s, 2 * each.until_s) for each in summary.events]
    return replace(summary, notes=[note, *summary.notes], events=events)
