"""Counts work against the operation that caused it, also when a background job does it later."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from fanbench.core.deployment import Stats

UNCOUNTED = "uncounted"
REBUILD = "rebuild"
REDELIVERY = "redelivery"
REVIEW = "review"
EXPIRY = "sweep"
VIEWS = "view_counts"
PERIODIC = "upkeep"
_REPORTED_APART = (REBUILD, REDELIVERY, REVIEW, EXPIRY, VIEWS, PERIODIC)
_ALWAYS_REPORTED = ("store_calls", "round_trips")


class WorkContext:
    """Says which operation the work of one request or job is counted against."""

    __slots__ = ("counters", "last_batch", "operation", "overlaps", "work_counters")

    def __init__(self, work_counters: "WorkCounters", operation: str) -> None:
        self.work_counters = work_counters
        self.operation = operation
        self.counters = work_counters.counters[operation]
        self.last_batch = -1
        self.overlaps = False
        """Whether a call is in flight, so that the next one adds no round trip."""


class WorkCounters:
    """The counts of one process that have not been added to the store's yet."""

    def __init__(self) -> None:
        self.counters: defaultdict[str, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))

    def charge_to(self, operation: str) -> None:
        """Counts the rest of the current task's work against this operation."""
        _context.set(WorkContext(self, operation))

    def take(self) -> dict[str, int]:
        taken = {
            f"{operation}.{name}": amount
            for operation, counters in self.counters.items()
            for name, amount in counters.items()
            if amount and operation != UNCOUNTED
        }
        for counters in self.counters.values():
            counters.clear()
        return taken


_NOT_COUNTING = WorkContext(WorkCounters(), UNCOUNTED)
_context: ContextVar[WorkContext] = ContextVar("work_context", default=_NOT_COUNTING)
current_context = _context.get
stop_counting = partial(_context.set, _NOT_COUNTING)


def count(name: str, amount: int = 1) -> None:
    current_context().counters[name] += amount


def count_call(batch: int | None = None) -> None:
    """Counts one call to a store. Calls of one request or job with the same `batch` share a round trip."""
    context = current_context()
    context.counters["store_calls"] += 1
    if batch is None:
        context.counters["round_trips"] += not context.overlaps
        context.overlaps = False
    elif context.last_batch != batch:
        context.last_batch = batch
        context.counters["round_trips"] += 1


def count_query() -> None:
    count_call()
    count("db_queries")


def count_object_call() -> None:
    count_call()
    count("object_calls")


@contextmanager
def charged_to(operation: str) -> Iterator[None]:
    outer = current_context()
    token = _context.set(outer if outer.operation == UNCOUNTED else WorkContext(outer.work_counters, operation))
    try:
        yield
    finally:
        _context.reset(token)


def stats(backlog: int, counts: Mapping[str, int], headline: tuple[str, ...]) -> Stats:
    """`headline` names the system's counters that are reported even at zero."""
    by_operation: dict[str, dict[str, int]] = {}
    apart: dict[str, dict[str, int]] = {}
    totals = dict.fromkeys(_ALWAYS_REPORTED + headline, 0)
    for key, amount in sorted(counts.items()):
        operation, name = key.split(".")
        if operation in _REPORTED_APART:
            apart.setdefault(operation, {})[name] = amount
        else:
            by_operation.setdefault(operation, {})[name] = amount
            totals[name] = totals.get(name, 0) + amount
    return Stats(backlog, totals, by_operation, apart)
