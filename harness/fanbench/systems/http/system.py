"""Any HTTP service as the runner sees it."""

from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fanbench.core.errors import InputError, unknown
from fanbench.core.secrets import written_name
from fanbench.core.summary import Metric, Note
from fanbench.core.system import PreparedWorkload
from fanbench.core.trace import Trace
from fanbench.core.units import format_duration
from fanbench.core.workload import Workload
from fanbench.load.encoding import SAFE_METHODS
from fanbench.load.pacing import describe_load, validate_load
from fanbench.load.trace_file import write_trace
from fanbench.systems.common import BaseSystem
from fanbench.systems.http.replay import Replay
from fanbench.systems.http.spec import RecordingSpec, Settings
from fanbench.systems.http.templates import names_of, references
from fanbench.systems.http.traffic import TemplateTraffic


class Http(BaseSystem):
    dataset: type[msgspec.Struct] = RecordingSpec
    settings: type[msgspec.Struct] = Settings
    default_store = ""
    metrics: tuple[Metric, ...] = (
        Metric("latency.p50", "latency p50", "ms", kind="latency", headline=True),
        Metric("latency.p90", "latency p90", "ms", kind="latency"),
        Metric("latency.p99", "latency p99", "ms", kind="latency", headline=True),
        Metric("latency.p999", "latency p99.9", "ms", kind="latency"),
        Metric("latency.max", "latency max", "ms", kind="latency"),
        Metric("goodput", "goodput", "requests/s", "higher", kind="goodput", headline=True),
    )

    def operations(self, workload: Workload) -> list[str]:
        return names_of(workload.requests)

    def completed(self, workload: Workload) -> Workload:
        workload = _with_shown_names(workload)
        if not workload.requests or workload.load.per_second:
            return workload
        if workload.load.total_per_s is None:
            raise InputError("load.rate is missing; give the requests a second in all, or use --rate")
        weights = dict(zip(names_of(workload.requests), (each.weight for each in workload.requests), strict=True))
        return replace(workload, load=replace(workload.load, per_second=weights))

    def resized(self, workload: Workload, users: int, fixed_settings: Collection[str]) -> Workload:
        raise InputError("--users does not apply to an http workload, which has no dataset")

    def validate(self, workload: Workload) -> None:
        spec = msgspec.convert(workload.dataset, RecordingSpec)
        if workload.events:
            raise InputError("an http workload has no events")
        if bool(workload.requests) == (spec.recording is not None):
            raise InputError("an http workload needs either [[requests]] or dataset.recording")
        if workload.requests:
            _validate_templates(workload)
        elif workload.load.total_per_s is not None or workload.load.ramp is not None:
            raise InputError("a recording is paced by dataset.speed or dataset.rate, not by load.rate or load.ramp")

    def prepare(self, workload: Workload, folder: Path, repeat: int = 0) -> PreparedWorkload:
        spec = msgspec.convert(workload.dataset, RecordingSpec)
        if spec.recording is not None:
            return _prepared_replay(spec, folder)
        load, headers = workload.load, [name for template in workload.requests for name in template.headers]
        return PreparedWorkload(
            trace=_trace(folder, TemplateTraffic(workload, repeat), load.duration_s, load.warmup_s, headers),
            facts={"Load": describe_load(load)},
            safe_to_repeat=all(template.method.upper() in SAFE_METHODS for template in workload.requests),
        )


def _written_names(workload: Workload) -> list[str]:
    return [each.name or written_name(each.method, each.path) for each in workload.requests]


def _with_shown_names(workload: Workload) -> Workload:
    """Rates and limits may call a request by its path as it was written, of which its name hides a part."""
    shown = dict(zip(_written_names(workload), names_of(workload.requests), strict=True))
    rates = {shown.get(name, name): rate for name, rate in workload.load.per_second.items()}
    limits = {}
    for key, limit in workload.limits.items():
        name, dot, percentile = key.rpartition(".")
        limits[shown.get(name, name) + dot + percentile] = limit
    return replace(workload, load=replace(workload.load, per_second=rates), limits=limits)


def _validate_templates(workload: Workload) -> None:
    names, written = names_of(workload.requests), _written_names(workload)
    for name, as_written, template in zip(names, written, workload.requests, strict=True):
        if names.count(name) > 1 or written.count(as_written) > 1:
            raise InputError(f"two requests are called {name!r}; give each a name of its own")
        if name not in workload.load.per_second:
            raise InputError(f"load.per_second has no rate for the request {name!r}")
        if template.body and template.body_file:
            raise InputError(f"the request {name!r} has both body and body_file")
        for variable, column in references(template):
            if variable not in workload.variables:
                raise unknown(f"variable in the request {name!r}:", variable, workload.variables)
            if bool(column) != (workload.variables[variable].csv is not None):
                form = f"${{{variable}}}" if column else f"${{{variable}.COLUMN}}"
                raise InputError(f"the request {name!r} must write the variable {variable} as {form}")
    validate_load(workload.load)


def _trace(
    folder: Path, traffic: Replay | TemplateTraffic, duration_s: float, warmup_s: float, header_names: Iterable[str]
) -> Trace:
    written = write_trace(folder / "trace.arrows", traffic.schedules())
    trace = written.as_trace(traffic.operations, duration_s, warmup_s, [written.digest])
    return replace(trace, own_hosts="host" in map(str.lower, header_names))


def _prepared_replay(spec: RecordingSpec, folder: Path) -> PreparedWorkload:
    replay = Replay(spec, folder)
    pace = f"{spec.rate:,g} a second" if spec.rate else f"{spec.speed:g} times the recorded speed"
    if spec.max_gap_s is not None and not spec.rate:
        pace += f", with gaps cut to {format_duration(spec.max_gap_s)}"
    facts = {
        "Recording": f"{replay.requests:,} requests over {format_duration(replay.span_s)} ({replay.format})",
        "Load": f"{pace}, for {format_duration(replay.duration_s)}",
    }
    notes = [
        Note(f"Skipped {count:,}: {reason} (the first is number {replay.first_skipped[reason]:,} in the file).")
        for reason, count in replay.skipped.items()
    ]
    return PreparedWorkload(
        trace=_trace(folder, replay, replay.duration_s, 0, spec.headers),
        facts=facts,
        scale={"requests": replay.requests, "skipped": sum(replay.skipped.values()), "span_s": replay.span_s},
        notes=notes,
        safe_to_repeat=replay.only_safe_methods,
        same_in_every_repeat=True,
    )
