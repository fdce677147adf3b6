"""A trial's history as Parquet, written and read in chunks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fanbench.archive.atomic import replacing
from fanbench.core.errors import InputError
from fanbench.core.history import NEVER, Chunk, NoStatus, Outcome, PhaseColumns
from fanbench.core.summary import Trial

HISTORY, PROBES, FINAL_READS = "history.parquet", "probes.parquet", "sweep.parquet"
UPSTREAM_LOG = "scene.parquet"
_TIMES = ("due_ns", "lag_ns", "sent_ns", "done_ns")
_OWN_COLUMNS = (*_TIMES, *PhaseColumns._fields, "operation", "outcome", "status", "reply")


def write_history(path: Path, chunks: Iterable[Chunk], operations: Sequence[str]) -> None:
    tables = (_table(chunk, operations) for chunk in chunks)
    if (table := next(tables, None)) is None:
        return
    with (
        replacing(path) as temporary,
        pq.ParquetWriter(
            temporary,
            table.schema,
            compression="zstd",
            use_dictionary=["operation", "outcome", "status", "journey", "failed_check"],
            column_encoding=dict.fromkeys(_TIMES, "DELTA_BINARY_PACKED"),
            write_statistics=["due_ns"],
        ) as writer,
    ):
        while table is not None:
            writer.write_table(table)
            table = next(tables, None)


def _table(chunk: Chunk, operations: Sequence[str]) -> pa.Table:
    replies: list[bytes | None] = [None] * len(chunk.due_ns)
    for row, reply in chunk.replies.items():
        replies[row - chunk.first_row] = reply
    return pa.table(
        {
            "operation": pa.DictionaryArray.from_arrays(chunk.operations, list(operations)),
            "due_ns": chunk.due_ns,
            "lag_ns": chunk.lag_ns,
            "sent_ns": pa.array(chunk.sent_ns, mask=chunk.sent_ns == NEVER),
            "done_ns": chunk.done_ns,
            "outcome": pa.DictionaryArray.from_arrays(chunk.outcomes(), [outcome.name for outcome in Outcome]),
            "status": chunk.status,
            "reply": pa.array(replies, pa.large_binary()),
            **(chunk.phases._asdict() if chunk.phases else {}),
            **chunk.arguments,
            **_journey_columns(chunk, operations),
        }
    )


def _journey_columns(chunk: Chunk, operations: Sequence[str]) -> dict[str, pa.Array]:
    if chunk.journeys is None:
        return {}
    causes: list[str | None] = [None] * len(chunk.due_ns)
    for at, cause in chunk.checks.items():
        causes[at] = cause or None
    journeys = pa.array(chunk.journeys.operations, mask=chunk.journeys.operations < 0)
    return {
        "journey": pa.DictionaryArray.from_arrays(journeys, list(operations)),
        "arrived_ns": pa.array(chunk.journeys.arrived_ns),
        "failed_check": pa.array(causes, pa.string()),
    }


def read_history(path: Path, operations: Sequence[str], also_ok: Mapping[int, int]) -> Iterator[Chunk]:
    """A trial in which nothing was due has no file."""
    if not path.exists():
        return
    first_row = 0
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, use_threads=False)
            replied = np.flatnonzero(rows["reply"].is_valid().to_numpy())
            names = rows["operation"].cast(pa.string())
            yield Chunk(
                first_row=first_row,
                operations=pc.index_in(names, pa.array(operations)).to_numpy().astype(np.int16),
                due_ns=rows["due_ns"].to_numpy(),
                lag_ns=rows["lag_ns"].to_numpy(),
                sent_ns=rows["sent_ns"].fill_null(NEVER).to_numpy(),
                done_ns=rows["done_ns"].to_numpy(),
                status=rows["status"].to_numpy(),
                replies=dict(zip((first_row + replied).tolist(), rows["reply"].drop_null().to_pylist(), strict=True)),
                arguments={name: rows[name].to_numpy() for name in rows.column_names if name not in _OWN_COLUMNS},
                also_ok=also_ok,
                phases=_phases_in(rows),
            )
            first_row += rows.num_rows


def _phases_in(rows: pa.Table) -> PhaseColumns | None:
    columns = [rows[name].to_numpy() for name in PhaseColumns._fields if name in rows.column_names]
    return PhaseColumns(*columns) if columns else None


def read_latencies(folder: Path, trial: Trial) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """Due times and latencies of the requests after the warm-up, in order. A step has its journey's due time."""
    path = folder / trial.history / HISTORY
    if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} lacks the history of {trial.contender}; it takes the whole run folder")
    try:
        with pq.ParquetFile(path) as file:
            arrived = "arrived_ns" if "arrived_ns" in file.schema_arrow.names else "due_ns"
            for rows in file.iter_batches(columns=list({arrived, "due_ns", "done_ns", "status"}), use_threads=False):
                arrived_ns, latency_ns = (
                    rows[arrived].to_numpy(),
                    rows["done_ns"].to_numpy() - rows["due_ns"].to_numpy(),
                )
                timed = (arrived_ns >= 0) & (rows["status"].to_numpy() != NoStatus.earlier_step_not_ok)
                yield arrived_ns[timed], latency_ns[timed]
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def write_records(path: Path, records: Sequence[msgspec.Struct]) -> None:
    if records:
        table = pa.Table.from_pylist([msgspec.structs.asdict(record) for record in records])
        with replacing(path) as temporary:
            pq.write_table(table, temporary, compression="zstd")
