"""A search for each contender's capacity. It is saved as a run whose sweep over the rate grows as it goes."""

import itertools
from contextlib import ExitStack

from msgspec.structs import replace

from fanbench.analysis.capacity.ladder import ladders_of
from fanbench.inputs.sweeps import Point
from fanbench.model.capacity import Scope
from fanbench.model.errors import FanbenchError
from fanbench.model.summary import SweepPoint
from fanbench.runner.fleet.master import Fleet
from fanbench.runner.plan import Plan, Progress, Result
from fanbench.runner.run import attempt, has_lost_a_worker
from fanbench.runner.sitting import Entry, Sitting
from fanbench.runner.stages import Stage
from fanbench.services.processes import Nursery


def search(plan: Plan, scope: Scope, progress: Progress) -> Result:
    """The plan's sweep has the starting rate as its first axis."""
    with Nursery() as nursery, ExitStack() as stack:
        fleet = stack.enter_context(Fleet(plan.muster, nursery)) if plan.muster else None
        sitting = Sitting(plan, nursery, progress, fleet)
        rates = _Rates(sitting)
        sitting.open(plan.out)
        progress.planned(None, plan.workload.load.duration_s)
        stopped_by = None
        try:
            _climb(sitting, rates, scope)
        except (KeyboardInterrupt, FanbenchError) as error:
            stopped_by = error
    return Result(sitting.folder.path, sitting.run, stopped_by)


def _climb(sitting: Sitting, rates: "_Rates", scope: Scope) -> None:
    for round_number in itertools.count():
        ladders = ladders_of(sitting.summary, scope)
        wanted = [(series, rate) for series, ladder in ladders.items() if (rate := ladder.next_rate())]
        if not wanted:
            sitting.save(complete=True)
            return
        # ABBA, as in any run.
        for series, rate in wanted[::-1] if round_number % 2 else wanted:
            attempt(rates.entry(series, rate), len(ladders[series].trials.get(rate, ())), may_repeat=False)
            if has_lost_a_worker(sitting.summary.trials):
                return


class _Rates:
    def __init__(self, sitting: Sitting) -> None:
        assert sitting.summary.sweep is not None
        self._sitting = sitting
        series_of = sitting.summary.sweep.points[0].series
        self._first = {series_of[entry.label]: entry for entry in sitting.entries}
        self._stages = {entry.stage.point.label: entry.stage for entry in sitting.entries}

    def entry(self, series: str, rate: float) -> Entry:
        first = self._first[series]
        workload, values = first.stage.point.workload, first.stage.point.values
        label = f"{rate:,.12g}"
        point = Point(replace(workload, load=workload.load.at_rate(rate)), values | {next(iter(values)): label}, rate)
        stage = self._stages.setdefault(point.label, Stage(point, first.stage.lineup))
        entry = Entry(self._sitting, stage, first.contender)
        self._record(entry, first, SweepPoint(label, rate, {entry.label: series}))
        return entry

    def _record(self, entry: Entry, first: Entry, new: SweepPoint) -> None:
        summary = self._sitting.summary
        assert summary.sweep is not None
        points = {point.label: point for point in summary.sweep.points}
        points[new.label] = replace(new, series=points.get(new.label, new).series | new.series)
        self._sitting.save(
            sweep=replace(summary.sweep, points=sorted(points.values(), key=lambda point: point.x or 0)),
            contenders=summary.contenders | {entry.label: summary.contenders[first.label]},
        )
