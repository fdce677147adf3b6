"""Makes the feed's trace, a second at a time: who does what, and when."""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from fanbench.core.trace import Schedule
from fanbench.core.units import NS_PER_S
from fanbench.core.workload import Workload
from fanbench.generator.arrivals import Mix, Stream
from fanbench.generator.pacing import steady_arrivals, surge_arrivals
from fanbench.systems.feed import requests
from fanbench.systems.feed.dataset import Dataset, Picker, views_and_posts
from fanbench.systems.feed.probing import ProbePlan
from fanbench.systems.feed.spec import Operation
from fanbench.systems.repeats import traffic_random

EVENT_KINDS = ("celebrity_post", "read_surge")
SAMPLED_READS = 1_000

_READS = [Operation.read_feed, Operation.read_more]
_ON_AN_EXISTING_FOLLOW = [Operation.unfollow, Operation.mute, Operation.block]
_REMEMBERED = 100
_ROW = np.dtype(
    [
        ("due_ns", np.int64),
        ("operation", np.int16),
        ("actor", np.int64),
        ("subject", np.int64),
        ("needs", np.int64),
        ("binds", np.int8),
        ("keep", np.bool_),
        ("is_event", np.bool_),
    ]
)
Rows = NDArray[np.void]


def new_rows(due_ns: NDArray[np.int64], operation: int | NDArray[np.int16]) -> Rows:
    rows = np.zeros(len(due_ns), dtype=_ROW)
    rows["due_ns"], rows["operation"], rows["needs"] = due_ns, operation, -1
    return rows


def _steady_posting(dataset: Dataset) -> NDArray[np.float64]:
    """A celebrity with passive followers posts only in events: one chance post would outweigh all the others."""
    posting = dataset.posting.copy()
    posting[dataset.seed.passive_authors] = 0
    return posting if posting[dataset.users].any() else dataset.posting


class Traffic:
    operations: Sequence[IntEnum] = list(Operation)
    bound_fields: Sequence[str] = ("next_cursor", "post_id")
    sources: Mapping[int, tuple[int, str]] = MappingProxyType(
        {Operation.read_more: (Operation.read_feed, "next_cursor"), Operation.delete: (Operation.publish, "post_id")}
    )
    """Each of these needs a field from the reply to an operation of about a second before."""

    def __init__(self, workload: Workload, dataset: Dataset, repeat: int = 0) -> None:
        load = self._load = workload.load
        self._dataset, self.repeat = dataset, repeat
        self._events = [event for event in workload.traffic_events.values() if event.kind in EVENT_KINDS]
        streams = iter(traffic_random(workload.seed, 3, repeat).spawn(4 + len(self._events)))
        self._random = next(streams)
        mixed = {operation: rate for operation in self.operations if (rate := load.per_second.get(operation.name))}
        self._kinds = np.array(list(mixed), dtype=np.int16)
        mix_random = next(streams)
        self._mix = Mix(list(mixed.values()), mix_random if load.arrivals == "poisson" else None)
        self._steady = Stream(steady_arrivals(load, next(streams)))
        self.probe_plan = ProbePlan(dataset, load, next(streams))
        self._readers, self._authors = dataset.picker(dataset.reading), dataset.picker(_steady_posting(dataset))
        self._surges: list[tuple[Stream, Picker]] = []
        for event, random in zip(self._events, streams, strict=True):
            if (surge := event.read_surge) is not None and surge.lasting_s:
                celebrities = [dataset.celebrities[number - 1] for number in event.celebrities]
                followers = dataset.followers_of(celebrities) if event.kind == "celebrity_post" else None
                stream = surge_arrivals(load, Operation.read_feed.name, event.at_s, surge, random)
                self._surges.append((stream, dataset.picker(dataset.reading, followers)))
        reads_per_s, _ = views_and_posts(load)
        self._sampled_share = SAMPLED_READS / max(1.0, reads_per_s * (load.duration_s + load.warmup_s))
        self.posters: list[int] = []
        self.relation_changers: list[int] = []
        """A sample of those who post, and of those who change a relation, for the final reads."""

    def schedules(self) -> Iterator[Schedule]:
        # A window is held back until the next one has chosen the rows that it refers to.
        first_row, held = 0, np.empty(0, dtype=_ROW)
        for second in range(math.floor(-self._load.warmup_s), math.ceil(self._load.duration_s)):
            window = self._window(second * NS_PER_S, (second + 1) * NS_PER_S)
            self._refer_back(window, held, first_row)
            yield self._encode(held, first_row)
            first_row, held = first_row + len(held), window
        yield self._encode(held, first_row)

    def _window(self, start_ns: int, end_ns: int) -> Rows:
        due_ns = self._steady.before(end_ns)
        parts = [self._choose_users(new_rows(due_ns, self._kinds[self._mix.choose(len(due_ns))]))]
        for stream, followers in self._surges:
            parts.append(new_rows(stream.before(end_ns), Operation.read_feed))
            parts[-1]["actor"] = followers.draw(len(parts[-1]), self._random)
        for event in self._events:
            at_ns = round(event.at_s * NS_PER_S)
            if event.kind == "celebrity_post" and start_ns <= at_ns < end_ns:
                parts.append(new_rows(np.full(len(event.celebrities), at_ns), Operation.publish))
                parts[-1]["actor"] = [self._dataset.celebrities[number - 1] for number in event.celebrities]
                parts[-1]["is_event"] = True
        rows = np.concatenate(parts)
        rows = rows[np.argsort(rows["due_ns"], kind="stable")]
        rows["keep"] = ~np.isin(rows["operation"], _READS) | (self._random.random(len(rows)) < self._sampled_share)
        return rows

    def _choose_users(self, rows: Rows) -> Rows:
        """Chooses who acts, and on whom."""
        random, seed, users = self._random, self._dataset.seed, self._dataset.users
        actors, subjects = self._readers.draw(len(rows), random), np.zeros(len(rows), dtype=np.int32)
        posts = np.isin(rows["operation"], [Operation.publish, Operation.delete])
        actors[posts] = self._authors.draw(int(posts.sum()), random)
        on_existing = np.isin(rows["operation"], _ON_AN_EXISTING_FOLLOW)
        relations = on_existing | (rows["operation"] == Operation.follow)
        # The followee of a random follow is an author drawn by popularity.
        follows = random.integers(len(seed.followers), size=np.count_nonzero(relations))
        follows = self.probe_plan.sparing(follows)
        subjects[relations] = seed.followees[follows]
        actors[on_existing] = seed.followers[follows[on_existing[relations]]]
        same = relations & (actors == subjects)
        actors[same] = users[np.searchsorted(users, actors[same]) - 1]
        rows["actor"], rows["subject"] = actors, subjects
        return rows

    def _refer_back(self, window: Rows, earlier: Rows, first_earlier_row: int) -> None:
        for operation, (source_operation, field) in self.sources.items():
            needing = np.flatnonzero(window["operation"] == operation)
            sources = np.flatnonzero((earlier["operation"] == source_operation) & ~earlier["is_event"])
            # With nothing to refer to, as in the first second, it becomes the operation that it follows.
            window["operation"][needing] = source_operation
            if not len(needing) or not len(sources):
                continue
            nearest = np.searchsorted(earlier["due_ns"][sources], window["due_ns"][needing] - NS_PER_S)
            needing = needing[: len(sources)]
            steps = np.arange(len(needing))
            distinct = np.maximum.accumulate(np.minimum(nearest[steps] - steps, len(sources) - len(needing))) + steps
            chosen = sources[np.maximum(distinct, steps)]
            window["operation"][needing] = operation
            window["actor"][needing] = earlier["actor"][chosen]
            window["needs"][needing] = window["subject"][needing] = first_earlier_row + chosen
            earlier["binds"][chosen] = 1 + self.bound_fields.index(field)
            earlier["keep"][chosen] |= window["keep"][needing]

    def _encode(self, rows: Rows, first_row: int) -> Schedule:
        operations, actors, subjects = (np.ascontiguousarray(rows[name]) for name in ("operation", "actor", "subject"))
        lasting_posts = np.flatnonzero((operations == Operation.publish) & (rows["binds"] == 0))
        for at, (due_ns, author, is_event) in zip(
            lasting_posts.tolist(), rows[["due_ns", "actor", "is_event"]][lasting_posts].tolist(), strict=True
        ):
            self.probe_plan.offer(first_row + at, due_ns, author, is_event)
        self._remember(self.posters, actors[np.isin(operations, [Operation.publish, Operation.delete])])
        is_relation = (operations >= Operation.follow) & (operations <= Operation.block)
        self._remember(self.relation_changers, actors[is_relation])
        return Schedule(
            due_ns=np.ascontiguousarray(rows["due_ns"]),
            operations=operations,
            requests=self._requests(rows, first_row),
            keep=np.ascontiguousarray(rows["keep"]),
            binds=np.ascontiguousarray(rows["binds"]),
            needs=np.ascontiguousarray(rows["needs"]),
            arguments={"actor": actors, "subject": subjects},
        )

    def _requests(self, rows: Rows, first_row: int) -> list[bytes]:
        return requests.encode_rows(first_row, rows["due_ns"], rows["operation"], rows["actor"], rows["subject"])

    def _remember(self, sample: list[int], actors: NDArray[np.int64]) -> None:
        share = _REMEMBERED / (self._load.duration_s + self._load.warmup_s)
        sample += actors[: int(share) + (self._random.random() < share % 1)].tolist()
