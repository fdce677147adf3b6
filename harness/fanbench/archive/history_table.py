"""The histories of all of a run's trials as one Arrow table, for analysis."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fanbench.archive.folder import read_run
from fanbench.archive.history import HISTORY
from fanbench.core.errors import InputError
from fanbench.core.history import NoStatus
from fanbench.core.summary import Trial
from fanbench.core.units import NS_PER_MS


def read_history_table(folder: Path) -> pa.Table:
    summary = read_run(folder).summary
    tables = []
    for trial in summary.trials:
        path = folder / trial.history / HISTORY
        if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
            try:
                tables.append(_table_of(trial, path, is_timed=not summary.counts_only))
            except (pa.ArrowException, OSError, KeyError) as error:
                raise InputError(f"{path} is damaged: {error}") from None
        elif trial.requests.scheduled:
            raise InputError(
                f"{folder} lacks the history of {trial.contender}, repeat {trial.repeat + 1}; "
                "it takes the whole run folder, with its trials/"
            )
    if not tables:
        raise InputError(f"{folder} has no history, since no trial sent a request")
    return pa.concat_tables(tables, promote_options="default")


def _table_of(trial: Trial, path: Path, is_timed: bool) -> pa.Table:
    with pq.ParquetFile(path) as file:
        rows = file.read()
    # Arrow cannot sort a table by a dictionary column.
    saved = {
        name: column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column
        for name, column in zip(rows.column_names, rows.columns, strict=True)
    }
    latency_ms = pc.divide(pc.subtract(saved["done_ns"], saved["due_ns"]), float(NS_PER_MS))
    has_latency = pc.and_(pc.not_equal(saved["status"], int(NoStatus.earlier_step_not_ok)), is_timed)
    return pa.table(
        {
            "contender": pa.repeat(trial.contender, rows.num_rows),
            "repeat": pa.repeat(trial.repeat, rows.num_rows),
            "verdict": pa.repeat(trial.verdict, rows.num_rows),
            # A step belongs to the warm-up if its journey does.
            "warmup": pc.less(saved.get("arrived_ns", saved["due_ns"]), 0),
            "latency_ms": pc.if_else(has_latency, latency_ms, None),
            **saved,
        }
    )
