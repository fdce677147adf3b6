"""Makes the trace, a second at a time: which item is read or created, and when."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fanbench.core.trace import PLACEHOLDER, Schedule
from fanbench.core.units import NS_PER_S
from fanbench.core.workload import Workload
from fanbench.generator.arrivals import Mix, Stream
from fanbench.generator.encoding import uncounted
from fanbench.generator.pacing import steady_arrivals, surge_arrivals
from fanbench.systems.codes.api.contract import OPERATION_HEADER
from fanbench.systems.codes.popularity import Popularity
from fanbench.systems.codes.spec import Items, ItemsSpec, Operation
from fanbench.systems.repeats import traffic_random

BOUND_FIELDS = ["code"]
SURGE, VIRAL = "surge", "viral"

_SAMPLED_READS = 5_000
_SAMPLED_BYTES = 64 * 1024 * 1024
_BYTES_PER_SCHEDULE = 32 * 1024 * 1024
# Time enough for the reply that holds the code.
_SOONEST_REVISIT_NS = NS_PER_S
_READ = b"GET /%b HTTP/1.1\r\n%b\r\n"
_CREATE = b"POST %b HTTP/1.1\r\n%bContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
_ROW = np.dtype([("due_ns", np.int64), ("operation", np.int16), ("item", np.int64), ("needs", np.int64)])
Rows = NDArray[np.void]


def create_request(items: Items, item: int) -> bytes:
    owner, body = items.owner(item), items.body(item)
    return _CREATE % (items.create_path.encode(), b"X-User-Id: %d\r\n" % owner if owner else b"", len(body), body)


def unknown_code(number: int) -> str:
    return f"never-made-{number}"


def _rows(due_ns: NDArray[np.int64], operation: int | NDArray[np.int16], item: int = -1) -> Rows:
    rows = np.zeros(len(due_ns), dtype=_ROW)
    rows["due_ns"], rows["operation"], rows["item"], rows["needs"] = due_ns, operation, item, -1
    return rows


class Traffic:
    def __init__(
        self,
        workload: Workload,
        names: Sequence[str],
        spec: ItemsSpec,
        items: Items,
        popularity: Popularity,
        repeat: int = 0,
    ) -> None:
        """`names` are the system's own for the operations."""
        load = self._load = workload.load
        self._spec, self._items, self._popularity = spec, items, popularity
        rates = [load.per_second.get(name, 0) for name in names]
        self._random, mix, steady, surges = traffic_random(workload.seed, 3, repeat).spawn(4)
        self._kinds = np.flatnonzero(rates).astype(np.int16)
        self._mix = Mix([rate for rate in rates if rate], mix if load.arrivals == "poisson" else None)
        self._steady = Stream(steady_arrivals(load, steady))
        self._surges: list[tuple[Stream, Operation, int]] = []
        self.viral: list[int] = []
        """For each viral event, an item that nobody has read for a long time."""
        for event in workload.traffic_events.values():
            if event.kind == VIRAL:
                self.viral.append(int(popularity.last_read[-1 - len(self.viral) % items.seeded]))
            for surge, operation in ((event.read_surge, Operation.READ), (event.write_surge, Operation.CREATE)):
                if surge is not None and surge.lasting_s:
                    stream = surge_arrivals(load, names[operation], event.at_s, surge, surges.spawn(1)[0])
                    item = self.viral[-1] if event.kind == VIRAL and operation is Operation.READ else -1
                    self._surges.append((stream, operation, item))
        named = [b"%b: %b\r\n" % (OPERATION_HEADER.encode(), name.encode()) for name in names]
        self._reads = [_READ % (PLACEHOLDER, named[kind] if kind != Operation.READ else b"") for kind in Operation]
        self._revisits = bool(rates[Operation.READ_NEW])
        reads = (rates[Operation.READ] + rates[Operation.READ_NEW]) * (load.duration_s + load.warmup_s)
        self._sampled_share = min(_SAMPLED_READS, _SAMPLED_BYTES / items.mean_bytes) / max(1.0, reads)
        self._next_item = items.seeded
        self._made = np.empty(0, dtype=_ROW)
        """The creations that are young enough to be read again, each with its own row in `needs`."""

    def schedules(self) -> Iterator[Schedule]:
        first_row = 0
        for second in range(math.floor(-self._load.warmup_s), math.ceil(self._load.duration_s)):
            rows = self._window((second + 1) * NS_PER_S, first_row)
            first_row += len(rows)
            created_bytes = np.count_nonzero(rows["operation"] == Operation.CREATE) * self._items.mean_bytes
            yield from map(self._encode, np.array_split(rows, 1 + int(created_bytes / _BYTES_PER_SCHEDULE)))

    def _window(self, end_ns: int, first_row: int) -> Rows:
        due_ns = self._steady.before(end_ns)
        parts = [_rows(due_ns, self._kinds[self._mix.choose(len(due_ns))])]
        parts += [_rows(stream.before(end_ns), operation, item) for stream, operation, item in self._surges]
        rows = np.concatenate(parts)
        rows = rows[np.argsort(rows["due_ns"], kind="stable")]
        creating = np.flatnonzero(rows["operation"] == Operation.CREATE)
        rows["item"][creating] = self._new_items(len(creating))
        if self._revisits:
            made = rows[creating]
            made["needs"] = first_row + creating
            young = self._made["due_ns"] >= end_ns - (1 + self._spec.revisit_s) * NS_PER_S
            self._made = np.concatenate([self._made[young], made])
            self._revisit(rows)
        reading = (rows["operation"] == Operation.READ) & (rows["item"] < 0)
        rows["item"][reading] = self._popularity.draw(int(reading.sum()), self._random)
        unknown = rows["operation"] == Operation.READ_UNKNOWN
        rows["item"][unknown] = self._random.integers(self._spec.unknown_codes, size=int(unknown.sum()))
        return rows

    def _new_items(self, count: int) -> NDArray[np.int64]:
        items = self._next_item + np.arange(count)
        self._next_item += count
        again = self._random.random(count) < self._items.repeat_share
        items[again] = self._random.integers(self._items.seeded, size=int(again.sum()))
        return items

    def _revisit(self, rows: Rows) -> None:
        at = np.flatnonzero(rows["operation"] == Operation.READ_NEW)
        made_ns, due_ns = self._made["due_ns"], rows["due_ns"][at]
        first = np.searchsorted(made_ns, due_ns - round(self._spec.revisit_s * NS_PER_S))
        end = np.searchsorted(made_ns, due_ns - _SOONEST_REVISIT_NS, side="right")
        possible = first < end
        # With nothing to read again, as in the first second, it becomes an ordinary read.
        rows["operation"][at[~possible]] = Operation.READ
        chosen = self._made[self._random.integers(first[possible], end[possible])]
        rows["item"][at[possible]], rows["needs"][at[possible]] = chosen["item"], chosen["needs"]

    def _encode(self, rows: Rows) -> Schedule:
        due_ns, operations, item, needs = (np.ascontiguousarray(rows[name]) for name in _ROW.names or ())
        requests = [self._reads[operation] for operation in operations.tolist()]
        creating, unknown = operations == Operation.CREATE, operations == Operation.READ_UNKNOWN
        for at in np.flatnonzero(creating).tolist():
            requests[at] = create_request(self._items, int(item[at]))
        for at in np.flatnonzero(unknown).tolist():
            requests[at] = requests[at].replace(PLACEHOLDER, unknown_code(item[at]).encode())
        warmup = int(np.searchsorted(due_ns, 0))
        requests[:warmup] = map(uncounted, requests[:warmup])
        return Schedule(
            due_ns=due_ns,
            operations=operations,
            requests=requests,
            keep=creating | (~unknown & (self._random.random(len(rows)) < self._sampled_share)),
            binds=(creating & self._revisits).astype(np.int8),
            needs=needs,
            arguments={"item": item, "made_in_row": needs},
        )
