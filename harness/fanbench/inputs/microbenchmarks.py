"""Reads pyperf's JSON as a run. A benchmark is a contender, and each of its worker processes a repeat."""

import gzip
import statistics
import zlib
from pathlib import Path
from typing import Any

from fanbench.core.errors import InputError
from fanbench.core.manifest import Machine, Manifest
from fanbench.core.summary import Metric, Percentiles, Requests, Run, Summary, Trial

MAX_BYTES = 256 * 1024 * 1024

_KEY = "value"
_UNITS = {"second": ("time", "µs", 1e6), "byte": ("size", "B", 1), "integer": ("count", "", 1)}


def read_pyperf(path: Path) -> Run:
    import pyperf

    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 2**20} MB, which is the limit for a pyperf file")
        return _as_run(pyperf.BenchmarkSuite.loads(text), path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, RecursionError, zlib.error) as error:
        raise InputError(f"{path} is neither a run folder nor pyperf's JSON: {error}") from None


def _as_run(suite: Any, path: Path) -> Run:
    if len(units := {benchmark.get_unit() for benchmark in suite}) > 1:
        raise InputError(f"{path} mixes the units {', '.join(sorted(units))}; keep one kind of benchmark in a file")
    label, unit, scale = _UNITS[units.pop()]
    trials = [
        _trial(benchmark.get_name(), repeat, scale * statistics.fmean(run.values))
        for benchmark in suite
        # The process that calibrates has no values.
        for repeat, run in enumerate(run for run in benchmark.get_runs() if run.values)
    ]
    metadata, dates = suite.get_metadata(), suite.get_dates()
    manifest = Manifest(
        started_at=dates[0].isoformat(timespec="seconds") if dates else "",
        command="",
        workload={},
        versions={"python": str(metadata.get("python_version", ""))},
        machine=Machine(
            str(metadata.get("platform", "")), str(metadata.get("cpu_model_name", "")), metadata.get("cpu_count", 0), 0
        ),
        placement="",
        commit=str(metadata["commit_id"]) if "commit_id" in metadata else None,
    )
    metrics = [Metric(_KEY, label, unit, headline=True)]
    return Run(manifest, Summary(name="microbenchmarks", complete=True, metrics=metrics, trials=trials))


def _trial(name: str, repeat: int, value: float) -> Trial:
    if value == float("inf"):
        raise ValueError(f"{name} has a value that is not finite")
    nothing = Percentiles()
    return Trial(
        contender=name,
        impl=name,
        store="",
        repeat=repeat,
        trace_sha256="",
        duration_s=0,
        offered_per_s=0,
        sent_per_s=0,
        goodput_per_s=0,
        requests=Requests(),
        latency_ms=nothing,
        service_ms=nothing,
        lag_ms=nothing,
        metrics={_KEY: value},
    )
