import asyncio
import os
from itertools import repeat

import numpy as np
import pytest

from fanbench.cli.progress import describe_last_second
from fanbench.core.history import PASSED, NoStatus
from fanbench.core.trace import Schedule
from fanbench.generator import last_second
from fanbench.generator.batches import Batch, Requests
from fanbench.generator.last_second import LastSecond, buckets_of, merged, publish, read_published
from fanbench.generator.live import LiveFigures, also_ok_by_batch
from fanbench.generator.trace_file import write_trace

MS = 1_000_000


def watched(firsts, later=0, also_ok=None, thinking=()):
    """A batch whose first steps are due a millisecond apart, and a function that sweeps at a time in ms."""
    second_steps = [firsts + later * at for at in range(firsts)] if later else ()
    batch = Batch(np.arange(firsts) * MS, 1, lambda: Requests([b""] * firsts * (1 + later), {}, second_steps))
    live = LiveFigures(also_ok or repeat(None), thinking, 0)
    next(live.watching(iter([batch]))).unpack()
    return batch, lambda at_ms: asyncio.run(live.sweep(at_ms * MS))


def end(batch, index, status, at_ms):
    batch.status[index], batch.done_ns[index] = status, at_ms * MS
    batch.unfinished -= 1


def test_whatever_was_not_ok_is_an_error_and_latency_is_from_the_due_time():
    batch, sweep = watched(8)
    for index, status in enumerate([200, 302, 404, 200, 500, NoStatus.timed_out]):
        end(batch, index, status, index + 100)
    end(batch, 6, NoStatus.no_free_connection, 10_006)
    batch.checks.update({2: PASSED, 3: "wrong"})
    figures = sweep(250)
    assert (figures.ok_per_s, figures.errors, figures.in_flight) == (12, 4, 1)
    assert [figures.latency_ms(50), figures.latency_ms(99)] == pytest.approx([100, 10_000], rel=0.005)


def test_a_request_counts_once_and_for_one_second():
    batch, sweep = watched(2_000)
    end(batch, 0, 200, 100)
    end(batch, 1, 200, 251)
    swept = [sweep(250 * number) for number in range(1, 7)]
    assert [sum(each.latencies.values()) for each in swept] == [1, 2, 2, 2, 1, 0]
    assert describe_last_second(swept[-1]).plain == "0 ok/s, no replies, 0 errors, 1,499 in flight"


def test_the_steps_after_a_failed_one_are_errors_and_thinking_is_not_in_flight():
    batch, sweep = watched(3, later=2, thinking=["the last step of the third journey"])
    end(batch, 0, 500, 10)
    for first, second in ((1, 5), (2, 7)):
        end(batch, first, 200, 10)
        batch.due_ns[second] = 10 * MS
        batch.unfinished += 1
    assert sweep(250).errors == 3
    end(batch, 5, 500, 300)
    end(batch, 7, 200, 300)
    batch.unfinished += 1
    figures = sweep(500)
    assert (figures.ok_per_s, figures.errors, figures.in_flight) == (6, 5, 0)


def test_a_status_that_is_right_for_one_operation_is_an_error_for_another(tmp_path):
    schedule = Schedule(np.arange(6), np.array([0, 1, 0, 0, 0, 1], np.int16), [b"x"] * 6)
    trace = write_trace(tmp_path / "trace", [schedule]).as_trace(["known", "unknown"], 1, 0, [])
    trace.also_ok[1] = 404
    batch, sweep = watched(3, also_ok=also_ok_by_batch(trace, 1, 2))
    for index in range(3):
        end(batch, index, 404, 10)
    assert sweep(250).errors == 1


def test_processes_are_merged_by_their_samples():
    quick, slow = buckets_of(np.array([MS, 900 * MS])).tolist()
    figures = merged([LastSecond(980, 1, 2, {quick: 980}), None, LastSecond(20, 3, 4, {slow: 20})])
    assert (figures.ok_per_s, figures.errors, figures.in_flight) == (1000, 4, 6)
    assert [figures.latency_ms(50), figures.latency_ms(99)] == pytest.approx([1, 900], rel=0.005)
    assert merged([None]) is None


def test_the_file_does_not_grow_and_gives_no_torn_or_old_figures(tmp_path, monkeypatch):
    path, short = tmp_path / "live", LastSecond(1, 0, 0, {})
    with path.open("wb") as file:
        assert read_published(path) is None
        publish(file.fileno(), LastSecond(1, 0, 0, dict.fromkeys(range(99), 1)))
        size = path.stat().st_size
        os.pwrite(file.fileno(), b"torn", 40)
        assert read_published(path) is None
        publish(file.fileno(), short)
    assert (read_published(path), path.stat().st_size) == (short, size)
    monkeypatch.setattr(last_second, "_STALE_NS", 0)
    assert read_published(path) is None


def test_large_figures_fit_80_columns():
    figures = LastSecond(150_000, 50_000, 250_000, dict.fromkeys(buckets_of(np.array([123_000, 456_000])).tolist(), 1))
    assert len(f"base: {describe_last_second(figures).plain}") <= 80
