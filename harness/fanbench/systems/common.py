"""The defaults, metrics and validation that the systems share."""

from collections.abc import Collection, Mapping, Sequence

from fanbench.core.errors import InputError, unknown
from fanbench.core.footprint import DatasetSize
from fanbench.core.routes import RouteMap, RoutesFile
from fanbench.core.summary import Metric, Span
from fanbench.core.workload import FAULTS, Event, Workload
from fanbench.generator.pacing import peak_factor, validate_load

_MAX_RATE = 1_000_000
_MAX_SEEDING_REQUESTS = 2_000_000


class BaseSystem:
    """Defaults for the members of the System protocol that a simple system has no use for."""

    freshness_kinds: tuple[str, ...] = ()
    backlog_unit = ""
    sweep_phrases: Mapping[str, str] = {}
    why_no_routes = "has its own requests, which can name any route"

    def completed(self, workload: Workload) -> Workload:
        return workload

    def sized_for_outside(self, workload: Workload, fixed_settings: Collection[str]) -> Workload:
        return workload

    def map_routes(self, workload: Workload, file: RoutesFile) -> RouteMap:
        raise InputError(f"--routes cannot map this workload: the system {workload.system!r} {self.why_no_routes}")

    def size(self, workload: Workload) -> DatasetSize | None:
        return None


def latency_metrics(operation: str, label: str) -> list[Metric]:
    """Returns an operation's median and 99th percentile as headline metrics."""
    return [Metric(f"{operation}.{at}", f"{label} {at}", "ms", kind="latency", headline=True) for at in ("p50", "p99")]


def validate_traffic(workload: Workload, event_kinds: Sequence[str] = ()) -> None:
    """`event_kinds` are the system's own, beside the injected faults."""
    validate_load(workload.load)
    if workload.requests or workload.variables or workload.setup or workload.journeys:
        raise InputError('[[requests]], [[journeys]], [[setup]] and [variables] belong to system = "http"')
    surges = [surge.factor for event in workload.events for surge in (event.read_surge, event.write_surge) if surge]
    if workload.load.rate * max([1, *surges]) * peak_factor(workload.load) > _MAX_RATE:
        raise InputError(f"the load would pass {_MAX_RATE:,} operations a second, which is the limit")
    for number, event in workload.traffic_events.items():
        if event.kind not in event_kinds:
            raise unknown(f"kind of event {number}", event.kind, (*event_kinds, *FAULTS))


def check_seeding(requests: int, remedy: str) -> None:
    if requests > _MAX_SEEDING_REQUESTS:
        raise InputError(
            f"seeding a target with this dataset takes {requests:,} requests, over the limit of "
            f"{_MAX_SEEDING_REQUESTS:,}; use {remedy}"
        )


def span_with_surges(event: Event, happenings: Sequence[str], duration_s: float) -> Span:
    surges = {what: surge for what, surge in (("reads", event.read_surge), ("writes", event.write_surge)) if surge}
    parts = [*happenings, *(f"{surge.factor:g} times the {what}" for what, surge in surges.items())]
    lasting_s = max((surge.lasting_s for surge in surges.values()), default=0)
    return Span(", ".join(parts), event.at_s, min(event.at_s + lasting_s, duration_s))
