"""Reads an edge list from a Parquet file."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fanbench.inputs.text import excerpt, file_error
from fanbench.systems.feed.graph.edge_checks import ONE_A_ROW, choose_columns
from fanbench.systems.feed.graph.edge_columns import Asked, Columns
from fanbench.systems.feed.graph.edge_direction import EdgeKinds, edge_kinds
from fanbench.systems.feed.graph.edge_rows import Edges, numeric_id, text_id
from fanbench.systems.feed.graph.edge_states import EdgeState, edge_states
from fanbench.systems.feed.graph.graph import MAX_FOLLOWS

_SAMPLE_ROWS, _BATCH_ROWS = 100, 8192
_DAMAGE = (pa.ArrowException, OSError, UnicodeError, OverflowError)


def read_parquet(path: Path, asked: Asked | None, undirected: bool) -> Edges:
    try:
        with pq.ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_FOLLOWS:
                raise ValueError(f"more than {MAX_FOLLOWS:,} follows; use a smaller graph")
            schema, first = file.schema_arrow, next(file.iter_batches(_SAMPLE_ROWS), None)
        if len(set(schema.names)) < len(schema.names):
            raise ValueError("two columns have the same name; rename one")
        sample = [] if first is None else list(zip(*map(_texts, first.columns), strict=True))
        columns = choose_columns(schema.names, sample, asked, undirected)
        for field in map(schema.field, columns):
            # A float of 32 bits has lost the last digits of any id above 16 million.
            if pa.types.is_nested(field.type) or field.type in (pa.float16(), pa.float32()):
                raise ValueError(f"column {excerpt(field.name)} holds {field.type}, and not ids; {ONE_A_ROW}")
    except _DAMAGE as error:
        raise _damaged(path, error) from None
    except ValueError as error:
        raise file_error(path, None, str(error)) from None
    types = [schema.field(column).type for column in columns]
    numeric = any(pa.types.is_floating(each) or pa.types.is_decimal(each) for each in types)
    kinds = edge_kinds(schema.names, sample, columns)
    states = [] if asked else edge_states(schema.names, sample, columns)
    rows = _follows(path, schema.names, columns, kinds, states)
    return Edges(rows, numeric_id if numeric else text_id, columns, schema.names, kinds=kinds)


def _follows(
    path: Path, names: list[str], columns: Columns, kinds: EdgeKinds | None, states: list[EdgeState]
) -> Iterator[tuple[int, str, str]]:
    wanted = [names[column] for column in (columns if kinds is None else (*columns, kinds.column))]
    wanted += [names[state.column] for state in states]
    row = 0
    try:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(_BATCH_ROWS, columns=sorted(set(wanted)), use_threads=False):
                for cells in zip(*(_texts(batch[name]) for name in wanted), strict=True):
                    row += 1
                    if not (cells[0] and cells[1]):
                        raise ValueError("lacks a follower or a followee; remove the row")
                    yield row, cells[0], cells[1]
                    if kinds is not None and kinds[cells[2]] and cells[0] != cells[1]:
                        yield row, cells[1], cells[0]
                    for at, state in enumerate(states, -len(states)):
                        state.check(cells[at])
    except _DAMAGE as error:
        raise _damaged(path, error) from None
    except ValueError as error:
        raise file_error(path, None, f"row {row}: {error}") from None


def _texts(column: pa.Array) -> list[str]:
    if pa.types.is_temporal(column.type):  # Python's own times have no nanoseconds.
        column = column.cast(pa.string())
    return [
        "" if value is None else value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
        for value in column.to_pylist()
    ]


def _damaged(path: Path, error: Exception) -> Exception:
    return file_error(path, None, f"the Parquet data is cut short or damaged ({excerpt(str(error))}); copy it again")
