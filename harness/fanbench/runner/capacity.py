"""A search for each contender's capacity. It is saved as a run whose sweep over the rate grows as it goes."""

import itertools

from msgspec.structs import replace

from fanbench.analysis.capacity.rate_search import searches_of
from fanbench.analysis.wording import listed
from fanbench.core.capacity import Scope
from fanbench.core.errors import FanbenchError, InputError
from fanbench.core.summary import Note, SweepPoint
from fanbench.core.units import format_duration, format_number
from fanbench.inputs.sweeps import Point
from fanbench.runner.attempts import cannot_go_on, run_and_save
from fanbench.runner.config import Progress, Result, RunConfig
from fanbench.runner.lengthening import durations_to_try, limits_without_samples
from fanbench.runner.points import ContenderAtPoint
from fanbench.runner.run import alternating
from fanbench.runner.session import RunSession, run_session


def find_capacity(config: RunConfig, scope: Scope, progress: Progress) -> Result:
    """The workload's sweep has the starting rate as its first axis."""
    with run_session(config, progress) as session:
        rates = _Rates(session)
        session.open(config.out)
        progress.planned(None, config.workload.load.duration_s)
        stopped_by = None
        try:
            _search(session, rates, scope)
        except (KeyboardInterrupt, FanbenchError) as error:
            stopped_by = error
    return Result(session.folder.path, session.run, stopped_by)


def _search(session: RunSession, rates: "_Rates", scope: Scope) -> None:
    for round_number in itertools.count():
        searches = searches_of(session.summary, scope)
        wanted = [(series, rate) for series, search in searches.items() if (rate := search.next_rate())]
        if not wanted:
            session.save(complete=True)
            return
        for series, rate in alternating(wanted, round_number):
            run_and_save(session, rates.at(series, rate), len(searches[series].trials.get(rate, ())), may_retry=False)
            if cannot_go_on(session.summary.trials):
                return


class _Rates:
    """Adds a point to the session's sweep for each rate that the search asks for."""

    def __init__(self, session: RunSession) -> None:
        assert session.summary.sweep is not None
        self._session = session
        self._points: dict[str, Point] = {}
        self._notes: list[Note] = []
        series_of = session.summary.sweep.points[0].series
        self._first = {series_of[each.label]: each for each in session.contenders}
        # A stopped search is resumed only if these points have the traces that its trials had.
        for each in session.contenders:
            self._with_point(each, each.point, is_start=True)

    def at(self, series: str, rate: float) -> ContenderAtPoint:
        first, label = self._first[series], f"{rate:,.12g}"
        workload, values = first.point.workload, first.point.values
        point = Point(replace(workload, load=workload.load.at_rate(rate)), values | {next(iter(values)): label}, rate)
        each = self._with_point(first, point)
        self._record(each.label, first.label, SweepPoint(label, rate, {each.label: series}))
        return each

    def _with_point(self, each: ContenderAtPoint, point: Point, is_start: bool = False) -> ContenderAtPoint:
        if point.label not in self._points:
            self._points[point.label] = self._long_enough(point, is_start)
        return ContenderAtPoint(self._points[point.label], each.contender, each.deployer)

    def _long_enough(self, given: Point, is_start: bool) -> Point:
        """The trace decides, so every contender gets the same duration at one rate."""
        session = self._session
        rate = f"{format_number(given.workload.load.rate)} requests/s"
        unmeasured: list[list[str]] = []
        for workload in durations_to_try(given.workload, session.config.system):
            point = Point(workload, given.values, given.x) if unmeasured else given
            duration = format_duration(workload.load.duration_s)
            if not (missing := limits_without_samples(workload.limits, session.prepared.of(point).trace)):
                if unmeasured:
                    text = f"At {rate}, trials last {duration}, to have samples for {listed(unmeasured[0])}."
                    self._notes.append(Note(text))
                    session.progress.announce(text)
                return point
            unmeasured.append(missing)
        if is_start:
            raise InputError(
                f"at {rate}, even a trial of {duration} has no samples for {listed(missing)}; "
                "add the operation or event that the limit is about, raise --rate, or remove the limit"
            )
        return given

    def _record(self, label: str, first_label: str, new: SweepPoint) -> None:
        summary = self._session.summary
        assert summary.sweep is not None
        points = {point.label: point for point in summary.sweep.points}
        points[new.label] = replace(new, series=points.get(new.label, new).series | new.series)
        self._session.save(
            sweep=replace(summary.sweep, points=sorted(points.values(), key=lambda point: point.x or 0)),
            contenders=summary.contenders | {label: summary.contenders[first_label]},
            notes=list(dict.fromkeys([*summary.notes, *self._notes])),
        )
