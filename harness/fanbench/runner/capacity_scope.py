"""The range of rates in which a search for capacity looks."""

from msgspec.structs import replace

from fanbench.analysis.capacity.rate_search import rounded
from fanbench.core.capacity import Scope
from fanbench.core.errors import InputError
from fanbench.core.system import System
from fanbench.core.units import format_number
from fanbench.core.workload import Workload
from fanbench.inputs.sweeps import RATE, points_of

_LEAST_SHARE, _MOST_TIMES = 1 / 16, 256
_FINEST, _COARSEST = 0.02, 1.0


def scope_of(workload: Workload, system: System, least: float | None, most: float | None, precision: float) -> Scope:
    if not workload.limits:
        raise InputError(
            f"{workload.name} has no [limits] to search by; add one, such as --set limits.latency.p99=50ms"
        )
    if not workload.load.rate:
        raise InputError(f"{workload.name} replays a recording, so it has no rate to raise")
    if workload.load.ramp:
        raise InputError("a search holds each rate steady; remove load.ramp")
    if not _FINEST <= precision <= _COARSEST:
        raise InputError(f"--precision must be from {_FINEST:.0%} to {_COARSEST:.0%}")
    if least and most and least > most:
        raise InputError("--min-rate is above --max-rate")
    start = min(max(round(workload.load.rate, 6), least or 0), most or float("inf"))
    if most is None:
        most = rounded(start * _MOST_TIMES)
        while most > start and _error_at(workload, system, most):
            most = max(start, rounded(most / 2))
    if error := _error_at(workload, system, most):
        raise InputError(f"at {format_number(most)} {rate_unit(workload)}: {error}")
    least = least or rounded(start * _LEAST_SHARE)
    repeats = workload.least_repeats
    return Scope(start_per_s=start, least_per_s=least, most_per_s=most, precision=precision, repeats=repeats)


def rate_unit(workload: Workload) -> str:
    return "journeys/s" if workload.journeys else "requests/s"


def with_starting_rate(workload: Workload, scope: Scope) -> Workload:
    """The starting rate becomes the first axis of the sweep, which is where `find_capacity` expects it."""
    others = {key: values for key, values in workload.sweep.items() if key != RATE}
    return replace(workload, sweep={RATE: [scope.start_per_s], **others})


def _error_at(workload: Workload, system: System, rate: float) -> str:
    try:
        for point in points_of(replace(workload, sweep=workload.sweep | {RATE: [rate]}), system):
            system.validate(point.workload)
    except InputError as error:
        return str(error)
    return ""
