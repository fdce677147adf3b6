"""A run as CSV: a row for each trial, then one for each of its operations."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import asdict

from fanbench.analysis.cut_offs import as_shown
from fanbench.analysis.overload import OVERLOADED, is_overloaded
from fanbench.analysis.replies import FAILED_CHECKS, FailedCheck, failed_checks
from fanbench.core.summary import OperationSummary, Percentiles, Run, Trial

Row = dict[str, object]

_WHOLE_TRIAL = "(all)"
_LAST = ("status_", "phase_", "journey_steps", "skipped", "failed_checks")
# Where the list separator is a semicolon, a spreadsheet starts a cell after one, whatever the quotes.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]{0,64}[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=\s)""")
# A commit such as 1234e567, or a name such as 1/2, would be turned into a number or a date.
_FIGURE = re.compile(r"[\d\s.,:/%$()]+(?:[eE-][\d+/-]+)?")


def as_csv(run: Run) -> bytes:
    rows = [row for trial in map(as_shown, run.summary.trials) for row in _rows(run, trial)]
    # These come last, so that the other columns keep their places whichever statuses a run has.
    columns = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name.startswith(_LAST))
    return csv_text([columns, *([row.get(name) for name in columns] for row in rows)]).encode()


def csv_text(lines: Iterable[Sequence[object]]) -> str:
    table = io.StringIO()
    csv.writer(table).writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)
    text = table.getvalue()
    # Excel takes a file for UTF-8 only by its byte order mark, which can confuse other readers.
    return text if text.isascii() else f"\N{BYTE ORDER MARK}{text}"


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FIGURE.fullmatch(cell) else _FORMULA.sub("'", cell)


def _rows(run: Run, trial: Trial) -> Iterator[Row]:
    timed = not run.summary.counts_only
    checks = failed_checks([trial])
    identity: Row = {
        "workload": run.summary.name,
        "commit": run.manifest.commit,
        "contender": trial.contender,
        "impl": trial.impl,
        "store": trial.store,
        "repeat": trial.repeat,
        "verdict": trial.verdict,
        "reasons": "; ".join([OVERLOADED] * is_overloaded(trial) + [FAILED_CHECKS] * bool(checks) + trial.reasons),
    }
    whole = _spread("lag_ms", trial.lag_ms) | _spread("freshness_ms", trial.freshness_ms) if timed else {}
    metrics = {f"metric_{key}": value for key, value in trial.metrics.items()}
    yield (
        identity | {"operation": _WHOLE_TRIAL} | _figures(trial, trial.work, timed) | whole | metrics | _checks(checks)
    )
    for name, operation in trial.operations.items():
        row = identity | {"operation": name} | _figures(operation, trial.work_by_operation.get(name, {}), timed)
        if operation.steps:
            row["journey_steps"] = "; ".join(operation.steps)
        yield row | _checks([each for each in checks if each.step == name])


def _checks(failed: Sequence[FailedCheck]) -> Row:
    return {"failed_checks": sum(each.count_failed for each in failed)} if failed else {}


def _figures(found: Trial | OperationSummary, work: dict[str, int], timed: bool) -> Row:
    row: Row = asdict(found.requests)
    if timed:
        row["goodput_per_s"] = found.goodput_per_s
        row |= _spread("latency_ms", found.latency_ms) | _spread("service_ms", found.service_ms)
        row |= {f"phase_{key}_mean_ms": phase.mean_ms for key, phase in found.phases.items()}
    row |= {f"status_{status}": count for status, count in found.statuses.items()}
    if found.skipped:
        row["skipped"] = found.skipped
    return row | {f"work_{counter}": amount for counter, amount in work.items()}


def _spread(name: str, percentiles: Percentiles) -> Row:
    return {f"{name}_{part}": value for part, value in asdict(percentiles).items()}
