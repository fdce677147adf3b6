"""Latencies as an HdrHistogram log: a histogram of nanoseconds for each second, by due time."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fanbench.analysis.percentiles import Histogram
from fanbench.archive.folder import slug
from fanbench.archive.history import read_latencies
from fanbench.core.errors import InputError
from fanbench.core.manifest import Manifest
from fanbench.core.summary import Trial
from fanbench.core.units import NS_PER_MS, NS_PER_S

_HOUR_NS = 3_600 * NS_PER_S
_DIGITS = 3


def as_hlog(folder: Path, manifest: Manifest, trials: Sequence[Trial]) -> bytes:
    """Several trials follow one another, each under a tag. The library's own writer is broken, so this writes lines."""
    start = manifest.started
    lines = [
        "#[Histogram log format version 1.3]",
        f"#[StartTime: {start.timestamp():.3f} (seconds since epoch), {start.isoformat()}]",
        f"#[BaseTime: {start.timestamp():.3f} (seconds since epoch)]",
        '"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"',
    ]
    offset_s = 0
    for trial, prefix in zip(trials, [f"Tag={tag}," for tag in tags_of(trials)] or [""], strict=True):
        for second, histogram in _seconds(folder, trial):
            length_s = min(1, max(0.001, trial.duration_s - second))
            lines.append(f"{prefix}{offset_s + second:.3f},{length_s:.3f},{_encoded(histogram)}")
        offset_s += math.ceil(trial.duration_s)
    return "\n".join([*lines, ""]).encode()


def tags_of(trials: Sequence[Trial]) -> list[str]:
    """A lone trial has none, since Java's log processor skips tagged lines unless it is told the tag."""
    return [slug(Path(trial.history).name) for trial in trials] if len(trials) > 1 else []


def _seconds(folder: Path, trial: Trial) -> Iterator[tuple[int, Histogram]]:
    current, histogram = 0, Histogram()
    for due_ns, latency_ns in read_latencies(folder, trial):
        seconds, starts = np.unique(due_ns // NS_PER_S, return_index=True)
        for second, part in zip(seconds.tolist(), np.split(latency_ns, starts[1:]), strict=False):
            if second != current and histogram.samples:
                yield current, histogram
                histogram = Histogram()
            current = second
            histogram.add(part)
    if histogram.samples:
        yield current, histogram


def _encoded(histogram: Histogram) -> str:
    try:
        from hdrh.histogram import HdrHistogram
    except ImportError:
        raise InputError("hlog needs `pip install hdrhistogram`, which on this platform takes a C compiler") from None
    buckets = histogram.buckets()
    longest_ns = buckets[-1][0]
    # HdrHistogram silently drops what is beyond its range.
    recorded = HdrHistogram(1, max(_HOUR_NS, 2 * longest_ns), _DIGITS)
    for value_ns, samples in buckets:
        recorded.record_value(value_ns, samples)
    return f"{longest_ns / NS_PER_MS:.3f},{recorded.encode().decode()}"
