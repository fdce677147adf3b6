"""What the generator writes while it runs: cheap frames, which become the history afterwards."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fanbench.core.history import NEVER, Chunk, NoStatus, PhaseColumns
from fanbench.core.trace import Trace
from fanbench.generator.journey_rows import StepRows, with_journeys
from fanbench.generator.trace_file import OWN_COLUMNS, read_trace

_ROWS_PER_CHUNK = 32_768
_REPLY_BYTES_PER_CHUNK = 32 * 1024 * 1024


class Frame(msgspec.Struct, array_like=True, gc=False):
    """One generator's share of one batch of the trace. Times are on the monotonic clock; 0 is never."""

    noticed_ns: bytes
    """When the generator got to each request, as int64, or 0 if it sent the request at once."""
    delay_ns: list[int]
    """The part of a request's wait for a connection that was the generator's doing. It adds to the lag."""
    sent_ns: list[int]
    done_ns: list[int]
    status: list[int]
    replies: dict[int, bytes]
    checks: dict[int, str]
    """As in a history's chunk, by position in this frame."""
    moments: list[int]
    """Five numbers for each reply that was its connection's first or came in pieces: the position, the three times of
    `Connection.opened_ns` or zeros, and when the first bytes came."""


def write_frame(file: BinaryIO, frame: Frame) -> None:
    packed = msgspec.msgpack.encode(frame)
    file.write(len(packed).to_bytes(8) + packed)
    file.flush()


def _frames(path: Path) -> Iterator[Frame]:
    with path.open("rb") as file:
        while length := file.read(8):
            yield msgspec.msgpack.decode(file.read(int.from_bytes(length)), type=Frame)


def _times_of(frame: Frame) -> NDArray[np.int64]:
    """Returns three rows: the due time plus the lag, the time of sending and the time of finishing."""
    times = np.array((frame.delay_ns, frame.sent_ns, frame.done_ns), dtype=np.int64)
    delay, sent, done = times
    # The kernel's timestamp of bytes that a server sent unasked can be earlier than the request.
    times[2] = np.where(done, np.maximum(done, sent), 0)
    noticed = np.frombuffer(frame.noticed_ns, np.int64)
    lagged = np.where(noticed, noticed + delay, sent)
    times[0] = np.where(sent, np.minimum(lagged, sent), lagged)
    return times


class Spool(NamedTuple):
    path: Path | None
    """The file, or None if it was lost with its machine."""
    offset_ns: int = 0
    """The clock on which it was written, minus this machine's."""


def share_of(first_row: int, rows: pa.RecordBatch, share: int, shares: int) -> slice | NDArray[np.intp]:
    """Returns one generator's rows, round robin. A row that needs a reply goes with the row that gets it."""
    if shares == 1:
        return slice(None)
    needs = rows["needs"].to_numpy()
    return np.flatnonzero(np.where(needs >= 0, needs, first_row + np.arange(rows.num_rows)) % shares == share)


def read_spools(
    trace: Trace, spools: Sequence[Spool], origin_ns: int, stopped_ns: int, cut_at_ns: int | None
) -> Iterator[Chunk]:
    """Joins the trace with what happened to it, and removes the spools at the end.

    Rows that no generator reached were dropped at `stopped_ns`. Rows due after `cut_at_ns`, when the
    trial was interrupted, were never scheduled. Both count from the origin.
    """
    frames = [chain(_frames(spool.path) if spool.path else (), repeat(None)) for spool in spools]
    first_row = row = requests = reply_bytes = 0
    batches: list[pa.RecordBatch] = []
    results: list[np.ndarray] = []
    replies: dict[int, bytes] = {}
    checks: dict[int, str] = {}
    for batch in chain(read_trace(Path(trace.path)), [None]):
        if batch is not None:
            steps = StepRows(trace.script, batch)
            result = np.zeros((8, steps.table.num_rows), dtype=np.int64)
            for share, frame in enumerate(map(next, frames)):
                mine = steps.in_frame_order(share_of(row, batch, share, len(spools)))
                if spools[share].path is None:
                    result[0, mine] = steps.table["due_ns"].to_numpy()[mine] + origin_ns
                    result[3, mine] = NoStatus.worker_lost
                elif frame is not None:
                    times = _times_of(frame)
                    result[:3, mine] = np.where(times, times - spools[share].offset_ns, 0)
                    result[3, mine] = frame.status
                    if frame.moments:
                        moments = np.array(frame.moments, np.int64).reshape(-1, 5).T
                        at = np.arange(result.shape[1])[mine][moments[0]]
                        result[4:, at] = np.where(moments[1:], moments[1:] - spools[share].offset_ns, 0)
                    replies.update(frame.replies)
                    reply_bytes += sum(map(len, frame.replies.values()))
                    if frame.checks:
                        positions = requests - first_row + np.arange(result.shape[1])[mine][list(frame.checks)]
                        checks.update(zip(positions.tolist(), frame.checks.values(), strict=True))
            batches.append(steps.table)
            results.append(result)
            row, requests = row + batch.num_rows, requests + steps.table.num_rows
        last = batch is None or (cut_at_ns is not None and batch["due_ns"][-1].as_py() > cut_at_ns)
        full = requests - first_row >= _ROWS_PER_CHUNK or reply_bytes >= _REPLY_BYTES_PER_CHUNK
        if batches and (last or full):
            table = pa.Table.from_batches(batches)
            if cut_at_ns is not None:
                table = table.slice(0, np.searchsorted(table["due_ns"].to_numpy(), cut_at_ns, side="right"))
            unreached = NoStatus.generator_behind if cut_at_ns is None else NoStatus.interrupted
            joined = np.hstack(results)[:, : table.num_rows]
            chunk = _chunk(first_row, table, joined[:4], replies, origin_ns, stopped_ns, unreached)
            checks = {at: cause for at, cause in checks.items() if at < table.num_rows}
            chunk = with_journeys(replace(chunk, also_ok=trace.also_ok, checks=checks), trace.script)
            yield replace(chunk, phases=_phases(chunk, joined[4:], origin_ns))
            first_row, batches, results, replies, checks, reply_bytes = requests, [], [], {}, {}, 0
        if last:
            break
    for path in filter(None, (spool.path for spool in spools)):
        path.unlink()


def _phases(chunk: Chunk, moments: NDArray[np.int64], origin_ns: int) -> PhaseColumns:
    """A request is charged only the part of its connection's opening that came after it was due."""
    phases = np.zeros((3, len(chunk.due_ns)), np.int64)
    at = np.flatnonzero((moments[3] != 0) & (chunk.status > 0))
    due_ns, sent_ns, done_ns = chunk.due_ns[at], chunk.sent_ns[at], chunk.done_ns[at]
    opened_ns = np.where(moments[:3, at], np.clip(moments[:3, at] - origin_ns, due_ns, sent_ns), 0)
    phases[:2, at] = np.diff(opened_ns, axis=0)
    phases[2, at] = done_ns - np.clip(moments[3, at] - origin_ns, sent_ns, done_ns)
    return PhaseColumns(*phases)


def _chunk(
    first_row: int,
    table: pa.Table,
    result: np.ndarray,
    replies: dict[int, bytes],
    origin_ns: int,
    stopped_ns: int,
    unreached: NoStatus,
) -> Chunk:
    noticed, sent, done, status = result
    due_ns = table["due_ns"].to_numpy()
    gave_up_ns = np.maximum(stopped_ns, due_ns)
    return Chunk(
        first_row=first_row,
        operations=table["operation"].to_numpy(),
        due_ns=due_ns,
        lag_ns=np.where(noticed, noticed - origin_ns, gave_up_ns) - due_ns,
        sent_ns=np.where(sent, sent - origin_ns, NEVER),
        done_ns=np.where(done, done - origin_ns, gave_up_ns),
        status=np.where(status, status, unreached).astype(np.int16),
        replies=replies,
        arguments={name: table[name].to_numpy() for name in table.column_names if name not in OWN_COLUMNS},
    )
