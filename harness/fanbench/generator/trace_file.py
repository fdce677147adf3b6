"""Writes a trace to disk as it is made, and reads it back a little at a time."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from fanbench.core.trace import Schedule, Trace
from fanbench.core.units import NS_PER_S
from fanbench.core.write_errors import writing_to

# The generator loads a batch between two requests, so a batch must take well under a millisecond.
_ROWS_PER_BATCH = 1_024
_BYTES_PER_BATCH = 512 * 1024
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
OWN_COLUMNS = ("due_ns", "operation", "request", "keep", "binds", "needs")


@dataclass(frozen=True)
class TraceFile:
    path: Path
    rows: int
    digest: bytes
    reach: int

    def as_trace(self, operations: list[str], duration_s: float, warmup_s: float, hashed: Iterable[bytes]) -> Trace:
        """The trace's hash covers `hashed`, which is to hold `digest` and the bytes of any dataset."""
        sha256 = hashlib.sha256()
        for part in hashed:
            sha256.update(part)
        return Trace(
            path=str(self.path),
            sha256=sha256.hexdigest(),
            rows=self.rows,
            duration_ns=round(duration_s * NS_PER_S),
            warmup_ns=round(warmup_s * NS_PER_S),
            operations=operations,
            reach=self.reach,
        )


def write_trace(path: Path, schedules: Iterable[Schedule]) -> TraceFile:
    """The digest depends on the rows alone, not on how they were batched."""
    hashes: dict[str, hashlib._Hash] = {}
    rows = reach = 0
    with writing_to(path), path.open("wb") as file:
        writer = None
        for schedule in schedules:
            count = len(schedule.due_ns)
            if not count:
                continue
            columns = {
                "due_ns": schedule.due_ns,
                "operation": schedule.operations,
                "keep": np.zeros(count, np.bool_) if schedule.keep is None else schedule.keep,
                "binds": np.zeros(count, np.int8) if schedule.binds is None else schedule.binds,
                "needs": np.full(count, -1, np.int64) if schedule.needs is None else schedule.needs,
                **schedule.arguments,
            }
            for name, column in columns.items():
                hashes.setdefault(name, hashlib.sha256()).update(column.tobytes())
            # Requests need no separator, since HTTP frames them.
            hashes.setdefault("request", hashlib.sha256()).update(b"".join(schedule.requests))
            largest = max(map(len, schedule.requests))
            table = pa.table({**columns, "request": pa.array(schedule.requests, pa.large_binary())})
            writer = writer or pa.ipc.new_stream(file, table.schema, options=_COMPRESSED)
            writer.write_table(table, max_chunksize=min(_ROWS_PER_BATCH, 1 + _BYTES_PER_BATCH // largest))
            if (needing := np.flatnonzero(columns["needs"] >= 0)).size:
                reach = max(reach, int((rows + needing - columns["needs"][needing]).max()))
            rows += count
        if writer is not None:
            writer.close()
    return TraceFile(path, rows, b"".join(hashes[name].digest() for name in sorted(hashes)), reach)


def read_trace(path: Path) -> Iterator[pa.RecordBatch]:
    if path.stat().st_size:
        with pa.OSFile(str(path)) as file:
            yield from pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=False))


def read_schedules(path: Path) -> Iterator[Schedule]:
    """Yields the schedules as they were written, for a system that adapts its trace to one trial."""
    for batch in read_trace(path):
        columns = {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.column_names if name != "request"}
        due_ns, operations, keep, binds, needs = (columns.pop(name) for name in OWN_COLUMNS if name != "request")
        yield Schedule(due_ns, operations, batch["request"].to_pylist(), keep, binds, needs, columns)
