"""Tells journeys from requests. A rate counts journeys, and a trial's totals count their steps."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fanbench.core.summary import Trial

JOURNEY_NOTE = (
    "A journey's latency includes its think time. Journeys are not counted among the requests, but their steps are."
)


class Line(NamedTuple):
    """An operation's place in a table."""

    name: str
    is_journey: bool = False
    is_step: bool = False


def journeys_of(trials: Iterable[Trial]) -> dict[str, list[str]]:
    return {name: each.steps for trial in trials for name, each in trial.operations.items() if each.steps}


def outline(trials: Sequence[Trial]) -> Iterator[Line]:
    """Puts each journey's steps beneath it. A step that several journeys share stands under each."""
    journeys = journeys_of(trials)
    steps = {step for own in journeys.values() for step in own}
    for name in dict.fromkeys(name for trial in trials for name in trial.operations if name not in steps):
        yield Line(name, is_journey=name in journeys)
        yield from (Line(step, is_step=True) for step in dict.fromkeys(journeys.get(name, ())))


def journey_note(trials: Sequence[Trial]) -> str:
    steps = [step for own in journeys_of(trials).values() for step in set(own)]
    shared = " A step that is in several journeys has the figures of all of them." * (len(set(steps)) < len(steps))
    return JOURNEY_NOTE + shared if steps else ""


def counted_as(trials: Iterable[Trial], operation: str | None) -> str:
    return "journeys" if operation in journeys_of(trials) else "requests"


def arrivals(trial: Trial) -> int:
    """Counts what `load.rate` counts: journeys, and requests that stand alone."""
    later = (each.requests.scheduled * (len(each.steps) - 1) for each in trial.operations.values() if each.steps)
    return trial.requests.scheduled - sum(later)


def requests_per_arrival(trials: Sequence[Trial]) -> float:
    arrived = sum(map(arrivals, trials))
    return sum(trial.requests.scheduled for trial in trials) / arrived if arrived else 1.0


def replies_in_turn(trial: Trial) -> float:
    """Returns how many replies a request waits for from its arrival, on average: a third step waits for three."""
    earlier = sum(each.requests.scheduled * sum(range(len(each.steps))) for each in trial.operations.values())
    return 1 + earlier / (trial.requests.scheduled or 1)
