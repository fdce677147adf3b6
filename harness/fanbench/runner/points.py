"""The points of a sweep, and what is known of them before the first trial. A run without a sweep has one point."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fanbench.core.summary import Note, Profile, Summary, Sweep, SweepPoint
from fanbench.core.system import PreparedWorkload, System
from fanbench.core.workload import Contender, Workload
from fanbench.inputs.sweeps import Point
from fanbench.runner.deploy.contenders import Contenders
from fanbench.runner.drive.faults import span_of
from fanbench.runner.protocols import Deployer


@dataclass(frozen=True)
class ContenderAtPoint:
    point: Point
    contender: Contender
    deployer: Deployer

    @property
    def label(self) -> str:
        return _qualified(self.contender.label, self.point.label)


class PreparedCache:
    """Holds one dataset and trace at a time, so that a long run needs no more memory or disk than a short one."""

    def __init__(self, system: System, folder: Path) -> None:
        self._system = system
        self._folder = folder
        self._held: tuple[Point, int, PreparedWorkload] | None = None
        self.first_hashes: dict[str, str] = {}
        """The hash of each point's trace in the first repeat, by the point's label."""

    def of(self, point: Point, repeat: int = 0) -> PreparedWorkload:
        """The files of the result last until another point or repeat is asked for."""
        if self._held and self._held[0] is point and (self._held[1] == repeat or self._held[2].same_in_every_repeat):
            return self._held[2]
        self._held = None
        self._held = point, repeat, self._system.prepare(point.workload, self._folder, repeat)
        if not repeat:
            self.first_hashes[point.label] = self._held[2].trace.sha256
        return self._held[2]


def blank_summary(
    workload: Workload, system: System, by_point: Sequence[tuple[Point, Contenders]], cache: PreparedCache
) -> Summary:
    facts: dict[str, dict[str, list[str]]] = {}
    notes: list[Note] = []
    profiles: dict[str, Profile] = {}
    # Backwards, so that the cache ends up holding the point that is run first.
    for point, contenders in reversed(by_point):
        prepared = cache.of(point)
        for name, fact in (prepared.facts | contenders.facts()).items():
            facts.setdefault(name, {}).setdefault(fact, []).insert(0, point.label)
        notes[:0] = [*prepared.notes, *contenders.notes(prepared)]
        profiles = {
            _qualified(name, point.label): each for name, each in contenders.profiles(prepared).items()
        } | profiles
    contenders.try_out(prepared)
    return Summary(
        name=workload.name,
        description=workload.description,
        facts={name: _stated(versions) for name, versions in facts.items()},
        scale=prepared.scale,
        notes=list(dict.fromkeys(notes)),
        events=sorted([*prepared.events, *map(span_of, workload.faults)], key=lambda span: span.at_s),
        metrics=list(prepared.metrics or system.metrics),
        curves=list(prepared.curves),
        backlog_unit=system.backlog_unit,
        sweep=_sweep_of(by_point, system),
        contenders=profiles,
    )


def _qualified(contender: str, values: str) -> str:
    return f"{contender} ({values})" if values else contender


def _stated(versions: dict[str, list[str]]) -> str:
    if len(versions) == 1:
        return next(iter(versions))
    return " ".join(f"At {' and '.join(points)}: {fact}." for fact, points in reversed(versions.items()))


def _sweep_of(by_point: Sequence[tuple[Point, Contenders]], system: System) -> Sweep | None:
    if not (keys := list(by_point[0][0].values)):
        return None
    found: dict[str, SweepPoint] = {}
    for point, contenders in by_point:
        (_, label), *others = point.values.items()
        series = found.setdefault(label, SweepPoint(label, point.x, {})).series
        for contender, _deployer in contenders.deployers:
            curve = _qualified(contender.label, ", ".join(f"{name}={value}" for name, value in others))
            series[_qualified(contender.label, point.label)] = curve
    phrases = {key: phrase for key, phrase in system.sweep_phrases.items() if key in keys}
    return Sweep(keys[0], list(found.values()), phrases)
