"""Compares the statuses that a replay got with those in its recording."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fanbench.core.history import Chunk
from fanbench.core.recorded_statuses import RecordedStatuses, StatusChange
from fanbench.core.summary import Trial

_MOST_CHANGES = 5
_MOST_ROUTES = 3

_RoutesByChange = Mapping[tuple[int, int], Counter[str]]


class StatusTally:
    def __init__(self, recorded: NDArray[np.int16], operations: Sequence[str]) -> None:
        self._recorded, self._operations = recorded, operations
        self._compared = 0
        self._routes: _RoutesByChange = defaultdict(Counter)

    def add(self, chunk: Chunk) -> None:
        recorded = self._recorded[chunk.first_row : chunk.first_row + len(chunk.status)]
        compared = (recorded > 0) & (chunk.status > 0)
        self._compared += int(np.count_nonzero(compared))
        differs = compared & (recorded != chunk.status)
        columns = (column[differs].tolist() for column in (recorded, chunk.status, chunk.operations))
        for (was, got, operation), count in Counter(zip(*columns, strict=True)).items():
            self._routes[was, got][self._operations[operation]] += count

    def summary(self) -> RecordedStatuses:
        return _summary(self._compared, self._routes)


def over_trials(trials: Sequence[Trial]) -> RecordedStatuses:
    found = [trial.recorded_statuses for trial in trials if trial.recorded_statuses]
    routes: _RoutesByChange = defaultdict(Counter)
    for change in (change for each in found for change in each.changes):
        routes[change.recorded, change.got].update(change.routes)
    return _summary(sum(each.compared for each in found), routes)


def describe_changes(changes: Sequence[StatusChange]) -> list[str]:
    lines = []
    for change in changes[:_MOST_CHANGES]:
        routes = ", ".join(f"{name} ({count:,})" for name, count in list(change.routes.items())[:_MOST_ROUTES])
        more = f" and {len(change.routes) - _MOST_ROUTES:,} more" * (len(change.routes) > _MOST_ROUTES)
        lines.append(f"{change.count:,} recorded as {change.recorded} got {change.got}: {routes}{more}.")
    if rest := sum(change.count for change in changes[_MOST_CHANGES:]):
        lines.append(f"And {rest:,} more, with rarer statuses.")
    return lines


def _summary(compared: int, routes: _RoutesByChange) -> RecordedStatuses:
    changes = [
        StatusChange(recorded=recorded, got=got, count=counts.total(), routes=dict(counts.most_common()))
        for (recorded, got), counts in sorted(routes.items(), key=lambda item: (-item[1].total(), item[0]))
    ]
    return RecordedStatuses(compared=compared, differing=sum(change.count for change in changes), changes=changes)
