"""Names the requests, steps and journeys of a workload, which are its operations."""

from typing import TypeVar

from msgspec.structs import replace

from fanbench.core.printable import printable
from fanbench.core.requests import Template
from fanbench.core.secrets import shown_names, written_name
from fanbench.core.workload import Workload

T = TypeVar("T", bound=Template)


def measured_templates(workload: Workload) -> list[Template]:
    return [*workload.requests, *(step for journey in workload.journeys for step in journey.steps)]


def with_names(workload: Workload) -> Workload:
    """A request with no name is called by its method and path, of which the name hides what may be secret.

    Rates and limits may still call it by its path as that was written.
    """
    templates = [*measured_templates(workload), *workload.setup]
    written = list(dict.fromkeys(written_name(each.method, each.path) for each in templates if not each.name))
    shown = dict(zip(written, map(printable, shown_names(written)), strict=True))

    def named(template: T) -> T:
        return replace(template, name=template.name or shown[written_name(template.method, template.path)])

    limits = {}
    for key, limit in workload.limits.items():
        name, dot, percentile = key.rpartition(".")
        limits[shown.get(name, name) + dot + percentile] = limit
    rates = {shown.get(name, name): rate for name, rate in workload.load.per_second.items()}
    return replace(
        workload,
        requests=list(map(named, workload.requests)),
        setup=list(map(named, workload.setup)),
        journeys=[replace(journey, steps=list(map(named, journey.steps))) for journey in workload.journeys],
        load=replace(workload.load, per_second=rates),
        limits=limits,
    )


def arriving(workload: Workload) -> list[str]:
    """Returns the operations that have a rate."""
    return [*(request.name for request in workload.requests), *(journey.name for journey in workload.journeys)]


def operations_of(workload: Workload) -> list[str]:
    """Steps of the same name are one operation, in whichever journeys they stand."""
    steps = dict.fromkeys(step.name for journey in workload.journeys for step in journey.steps)
    return [*arriving(workload), *steps]
