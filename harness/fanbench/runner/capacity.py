"""A search for each contender's capacity. It is saved as a run whose sweep over the rate grows as it goes."""

import dataclasses
import itertools

from msgspec.structs import replace

from fanbench.analysis.capacity.next_trials import next_trials, open_pairs
from fanbench.analysis.capacity.rate_search import searches_of
from fanbench.analysis.failures import ends_the_run
from fanbench.analysis.wording import listed
from fanbench.core.capacity import Scope
from fanbench.core.errors import FanbenchError, InputError
from fanbench.core.summary import Note, Stopping, SweepPoint
from fanbench.core.units import format_duration, format_number
from fanbench.inputs.sweeps import Point
from fanbench.runner.attempts import alternating, run_and_save
from fanbench.runner.budget import Budget, budget_of
from fanbench.runner.capacity_scope import rate_unit
from fanbench.runner.config import Progress, Result, RunConfig
from fanbench.runner.lengthening import durations_to_try, limits_without_samples
from fanbench.runner.points import ContenderAtPoint
from fanbench.runner.session import RunSession, run_session


def find_capacity(config: RunConfig, scope: Scope, progress: Progress) -> Result:
    """The workload's sweep has the starting rate as its first axis."""
    budget, adds_repeats = budget_of(config.workload, config.budget_s), config.workload.repeats is None
    if config.budget_s and adds_repeats:
        # A repeat is a whole search, so even the first may not overrun a budget that the user gave.
        budget = dataclasses.replace(budget, least_rounds=0)
    with run_session(config, progress) as session:
        rates = _Rates(session)
        session.open(config.out)
        session.save(stopping=Stopping(budget.seconds) if adds_repeats else None)
        progress.planned(None, config.workload.load.duration_s, budget if adds_repeats else None)
        stopped_by = None
        try:
            _search(session, rates, scope, budget)
        except (KeyboardInterrupt, FanbenchError) as error:
            stopped_by = error
    return Result(session.folder.path, session.run, stopped_by)


def _search(session: RunSession, rates: "_Rates", scope: Scope, budget: Budget) -> None:
    # The first trial is always made. After it, the longest so far says what the next may take.
    longest_s = 0.0
    for round_number in itertools.count():
        if not (wanted := next_trials(session.summary, scope)):
            session.save(complete=True)
            return
        for each in alternating(wanted, round_number):
            if longest_s and not budget.allows(scope.repeats if each.is_extra else each.repeat, longest_s):
                _end_early(session, scope, budget, least_repeats=1)
                return
            took_s = run_and_save(session, rates.at(each.series, each.rate, each.repeat), each.repeat, may_retry=True)
            longest_s = max(longest_s, took_s)
            if ends_the_run(session.summary.trials[-1]):
                if session.summary.trials[-1].disturbed:
                    _end_early(session, scope, budget, scope.repeats)
                return


def _end_early(session: RunSession, scope: Scope, budget: Budget, least_repeats: int) -> None:
    """A search in which some contender has fewer repeats stays unfinished, so that it can be resumed."""
    searches = searches_of(session.summary, scope)
    short = [name for name, search in searches.items() if len(search.brackets) < least_repeats and not search.is_wrong]
    left = short or list({name: None for pair in open_pairs(session.summary, searches) for name in (pair.a, pair.b)})
    session.save(complete=not short, stopping=session.summary.stopping and Stopping(budget.seconds, left))


class _Rates:
    """Adds a point to the session's sweep for each rate that the search asks for."""

    def __init__(self, session: RunSession) -> None:
        assert session.summary.sweep is not None
        self._session = session
        self._points: dict[tuple[str, int], Point] = {}
        self._notes: list[Note] = []
        series_of = session.summary.sweep.points[0].series
        self._first = {series_of[each.label]: each for each in session.contenders}
        # A stopped search is resumed only if these points have the traces that its trials had.
        for each in session.contenders:
            self._with_point(each, each.point, 0, is_start=True)

    def at(self, series: str, rate: float, repeat: int) -> ContenderAtPoint:
        first, label = self._first[series], f"{rate:,.12g}"
        workload, values = first.point.workload, first.point.values
        point = Point(replace(workload, load=workload.load.at_rate(rate)), values | {next(iter(values)): label}, rate)
        each = self._with_point(first, point, repeat)
        self._record(each.label, first.label, SweepPoint(label, rate, {each.label: series}))
        return each

    def _with_point(
        self, each: ContenderAtPoint, point: Point, repeat: int, is_start: bool = False
    ) -> ContenderAtPoint:
        if (key := (point.label, repeat)) not in self._points:
            self._points[key] = self._long_enough(point, repeat, is_start)
        return ContenderAtPoint(self._points[key], each.contender, each.deployer)

    def _long_enough(self, given: Point, repeat: int, is_start: bool) -> Point:
        """The trace decides, so every contender gets the same duration at one rate in one repeat."""
        session = self._session
        rate = f"{format_number(given.workload.load.rate)} {rate_unit(given.workload)}"
        unmeasured: list[list[str]] = []
        for workload in durations_to_try(given.workload, session.config.system):
            point = Point(workload, given.values, given.x) if unmeasured else given
            duration = format_duration(workload.load.duration_s)
            if not (missing := limits_without_samples(workload.limits, session.prepared.of(point, repeat).trace)):
                if unmeasured:
                    which = f"the trials of repeat {repeat + 1}" if repeat else "trials"
                    text = f"At {rate}, {which} last {duration}, to have samples for {listed(unmeasured[0])}."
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
