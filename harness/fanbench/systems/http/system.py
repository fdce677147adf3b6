"""Any HTTP service as the runner sees it."""

from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fanbench.core.errors import InputError
from fanbench.core.summary import RECORDING, Metric
from fanbench.core.system import PreparedWorkload
from fanbench.core.trace import Trace
from fanbench.core.units import format_duration
from fanbench.core.workload import Workload
from fanbench.generator.encoding import SAFE_METHODS
from fanbench.generator.pacing import describe_load, validate_load
from fanbench.generator.trace_file import write_trace
from fanbench.systems.common import BaseSystem
from fanbench.systems.http.names import measured_templates, operations_of, with_names
from fanbench.systems.http.replay import Replay
from fanbench.systems.http.replay_wording import in_one_line, notes_on
from fanbench.systems.http.scripts import describe_script, hashed_form
from fanbench.systems.http.spec import RecordingSpec, Settings
from fanbench.systems.http.traffic import TemplateTraffic
from fanbench.systems.http.validation import validate_requests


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
        Metric("cpu", "CPU per request", "ms", headline=True),
        Metric("memory", "peak memory, all processes", "MB"),
    )

    def operations(self, workload: Workload) -> list[str]:
        return operations_of(with_names(workload))

    def completed(self, workload: Workload) -> Workload:
        workload = with_names(workload)
        if not (workload.requests or workload.journeys) or workload.load.per_second:
            return workload
        if workload.load.total_per_s is None:
            what = "journeys" if workload.journeys else "requests"
            raise InputError(f"load.rate is missing; give the {what} a second in all, or use --rate")
        weights = {each.name: each.weight for each in workload.requests}
        weights |= {each.name: each.weight for each in workload.journeys}
        return replace(workload, load=replace(workload.load, per_second=weights))

    def resized(self, workload: Workload, users: int, fixed_settings: Collection[str]) -> Workload:
        raise InputError("--users does not apply to an http workload, which has no dataset")

    def validate(self, workload: Workload) -> None:
        spec = msgspec.convert(workload.dataset, RecordingSpec)
        if workload.events:
            raise InputError("an http workload has no events")
        if bool(workload.requests or workload.journeys) == (spec.recording is not None):
            raise InputError("an http workload needs either [[requests]] and [[journeys]], or dataset.recording")
        if spec.recording is None:
            validate_requests(workload)
            validate_load(workload.load)
        elif workload.setup:
            raise InputError("[[setup]] does not go with a recording; give its requests a token in dataset.headers")
        elif workload.load.total_per_s is not None or workload.load.ramp is not None:
            raise InputError("a recording is paced by dataset.speed or dataset.rate, not by load.rate or load.ramp")

    def prepare(self, workload: Workload, folder: Path, repeat: int = 0) -> PreparedWorkload:
        spec = msgspec.convert(workload.dataset, RecordingSpec)
        if spec.recording is not None:
            return _prepared_replay(spec, folder)
        load, traffic, templates = workload.load, TemplateTraffic(workload, repeat), measured_templates(workload)
        headers = [name for template in templates for name in template.headers]
        trace = _trace(folder, traffic, load.duration_s, load.warmup_s, headers, hashed_form(traffic.script))
        return PreparedWorkload(
            trace=replace(trace, script=traffic.script, later_steps=traffic.later_steps),
            facts={"Load": describe_load(load)} | describe_script(workload, traffic.script) | traffic.facts,
            safe_to_repeat=all(template.method.upper() in SAFE_METHODS for template in templates),
        )


def _trace(
    folder: Path,
    traffic: Replay | TemplateTraffic,
    duration_s: float,
    warmup_s: float,
    header_names: Iterable[str],
    also_hashed: bytes = b"",
) -> Trace:
    written = write_trace(folder / "trace.arrows", traffic.schedules())
    trace = written.as_trace(traffic.operations, duration_s, warmup_s, [written.digest, also_hashed])
    return replace(trace, own_hosts="host" in map(str.lower, header_names))


def _prepared_replay(spec: RecordingSpec, folder: Path) -> PreparedWorkload:
    replay = Replay(spec, folder)
    pace = f"{spec.rate:,g} a second" if spec.rate else f"{spec.speed:g} times the recorded speed"
    if spec.max_gap_s is not None and not spec.rate:
        pace += f", with gaps cut to {format_duration(spec.max_gap_s)}"
    facts = {
        RECORDING: in_one_line(replay),
        "Load": f"{pace}, for {format_duration(replay.duration_s)}",
    }
    return PreparedWorkload(
        trace=_trace(folder, replay, replay.duration_s, 0, spec.headers),
        facts=facts,
        scale={"requests": replay.requests, "skipped": sum(replay.skipped.values()), "span_s": replay.span_s},
        notes=notes_on(replay),
        recorded_statuses=replay.statuses if replay.statuses.any() else None,
        safe_to_repeat=replay.only_safe_methods,
        same_in_every_repeat=True,
    )
