"""The points of a sweep, each with its contenders and its exam. A run without a sweep has one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from fanbench.inputs.sweeps import Point
from fanbench.model.summary import Note, Profile, Summary, Sweep, SweepPoint
from fanbench.model.system import Exam, System
from fanbench.model.workload import Contender, Workload
from fanbench.runner.faults import span_of
from fanbench.runner.lineup import Lineup


@dataclass(frozen=True, eq=False)
class Stage:
    point: Point
    lineup: Lineup

    def named(self, contender: Contender) -> Contender:
        return replace(contender, label=self.label_of(contender.label))

    def label_of(self, contender: str) -> str:
        return _qualified(contender, self.point.label)


class Exams:
    """Holds one exam at a time, so that a long sweep needs no more memory than a short one."""

    def __init__(self, system: System, folder: Path) -> None:
        self._system = system
        self._folder = folder
        self._held: tuple[Stage, Exam] | None = None
        self.hashes: dict[Stage, str] = {}

    def of(self, stage: Stage) -> Exam:
        if self._held is None or self._held[0] is not stage:
            self._held = None
            self._held = stage, self._system.prepare(stage.point.workload, self._folder)
            self.hashes[stage] = self._held[1].trace.sha256
        return self._held[1]


def blank_summary(workload: Workload, system: System, stages: Sequence[Stage], exams: Exams) -> Summary:
    """Everything that is known before the first trial."""
    facts: dict[str, dict[str, list[str]]] = {}
    notes: list[Note] = []
    profiles: dict[Stage, dict[str, Profile]] = {}
    # Backwards, so that the exam in hand at the end is the first to be sat.
    for stage in reversed(stages):
        exam = exams.of(stage)
        for name, fact in (exam.facts | stage.lineup.facts()).items():
            facts.setdefault(name, {}).setdefault(fact, []).insert(0, stage.point.label)
        notes[:0] = [*exam.notes, *stage.lineup.notes(exam)]
        profiles[stage] = stage.lineup.profiles(exam)
    return Summary(
        name=workload.name,
        description=workload.description,
        facts={name: _stated(versions) for name, versions in facts.items()},
        scale=exam.scale,
        notes=list(dict.fromkeys(notes)),
        events=sorted([*exam.events, *map(span_of, workload.faults)], key=lambda span: span.at_s),
        metrics=list(exam.metrics or system.metrics),
        curves=list(exam.curves),
        backlog_unit=system.backlog_unit,
        sweep=_sweep_of(stages),
        contenders={stage.label_of(label): each for stage in stages for label, each in profiles[stage].items()},
    )


def _qualified(contender: str, values: str) -> str:
    return f"{contender} ({values})" if values else contender


def _stated(versions: dict[str, list[str]]) -> str:
    if len(versions) == 1:
        return next(iter(versions))
    return " ".join(f"At {' and '.join(points)}: {fact}." for fact, points in reversed(versions.items()))


def _sweep_of(stages: Sequence[Stage]) -> Sweep | None:
    if not stages[0].point.values:
        return None
    key = next(iter(stages[0].point.values))
    points: dict[str, SweepPoint] = {}
    for stage in stages:
        (_, label), *others = stage.point.values.items()
        point = points.setdefault(label, SweepPoint(label, stage.point.x, {}))
        for contender in stage.lineup.contenders:
            series = _qualified(contender.label, ", ".join(f"{name}={value}" for name, value in others))
            point.series[stage.label_of(contender.label)] = series
    return Sweep(key, list(points.values()))
