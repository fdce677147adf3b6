"""Turns a recording into a trace. The requests wait on disk, and memory holds a few numbers for each."""

import os
import re
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from fanbench.core.errors import InputError
from fanbench.core.secrets import shown_names
from fanbench.core.trace import Schedule
from fanbench.core.units import NS_PER_S, SECONDS_PER_DAY
from fanbench.generator.encoding import SAFE_METHODS, encode_request
from fanbench.inputs.text import file_error
from fanbench.systems.http.hosts import ANOTHER_HOST, Hosts
from fanbench.systems.http.recordings.reading import read_recording
from fanbench.systems.http.recordings.recorded import WEBSOCKET, Recorded
from fanbench.systems.http.routes import METHODS, OTHER, Routes
from fanbench.systems.http.spec import RecordingSpec

MAX_REQUESTS = 50_000_000
MAX_LEADING_SKIPS = 1_000_000
ROWS_PER_BLOCK = 4096

# Far above a quiet night or a holiday.
_MAX_GAP_DAYS = 30
_MAX_DURATION_S = 100 * 365 * SECONDS_PER_DAY
_FORMATS = "give a HAR file, or an access log in one of the formats of docs/logs.md"
# Proxies log these for a connection that was closed without a reply.
_NOT_REPLIES = (444, 460, 499)
_OF_THE_CONNECTION = re.compile(
    r"host|connection|keep-alive|proxy-.*|te|trailers?|transfer-encoding|upgrade|http2-settings|content-length|expect"
)
_CREDENTIAL = re.compile(
    r"auth(?!or$)|cookie|token|secret|passw|session|signature|credential|assertion|jwt|[cx]srf|bearer|oidc"
    r"|(?:api|app|access)[-_]?key|(?<!idempotency)[-_]key\b|^key$"
)


class Replay:
    """Reads the recording once. `scratch` must be private, and must last as long as `schedules` is used."""

    def __init__(self, spec: RecordingSpec, scratch: Path) -> None:
        path = _checked(spec)
        self.skipped: dict[str, int] = {}
        self.first_skipped: dict[str, int] = {}
        self.hosts = Hosts(spec.hosts)
        try:
            descriptor, self._spool_path = tempfile.mkstemp(prefix="requests-", dir=scratch)
            with os.fdopen(descriptor, "wb") as file:
                spool = _Spool(file, spec.headers)
                self._read(path, spool)
        except OSError as error:
            raise file_error(path, None, f"its requests cannot be kept in {scratch} ({error.strerror})") from error

        self.format: str = Counter(spool.formats).most_common(1)[0][0]
        self.requests: int = len(spool.stamps_ns)
        self.methods: dict[str, int] = dict(Counter(spool.methods).most_common())
        self.only_safe_methods: bool = all(method in SAFE_METHODS for method in self.methods)
        self._offsets = np.asarray(spool.offsets)
        shapes = np.asarray(spool.shapes)
        names, places = spool.routes.named(np.bincount(shapes).tolist())
        self.operations: list[str] = shown_names(names)
        self._operations = np.array(places, np.int16)[shapes]
        self.route_counts = dict(zip(self.operations, np.bincount(self._operations).tolist(), strict=True))

        stamps_ns = np.asarray(spool.stamps_ns)
        self._order = np.argsort(stamps_ns, kind="stable")
        self.statuses: NDArray[np.int16] = np.asarray(spool.statuses)[self._order]
        """The recorded status of each row of the trace, or 0."""
        stamps_ns.sort()
        self.span_s: float = int(stamps_ns[-1] - stamps_ns[0]) / NS_PER_S
        if spec.rate is None and spec.max_gap_s is None:
            _check_gaps(path, stamps_ns)
        times_ns = _times_ns(stamps_ns, np.frombuffer(spool.whole_seconds, np.bool_)[self._order], spec)
        if not times_ns[-1] <= _MAX_DURATION_S * NS_PER_S:
            raise file_error(
                path, None, "the replay would last over 100 years; raise the speed or rate, or cap the gaps"
            )
        self._due_ns = np.rint(times_ns[:-1]).astype(np.int64)
        self.duration_s: float = max(float(times_ns[-1]) / NS_PER_S, int(self._due_ns[-1]) / NS_PER_S + 1e-6, 0.001)

    def schedules(self) -> Iterator[Schedule]:
        with Path(self._spool_path).open("rb", buffering=0) as file:
            for first in range(0, self.requests, ROWS_PER_BLOCK):
                block = slice(first, first + ROWS_PER_BLOCK)
                rows = self._order[block]
                extents = zip(self._offsets[rows].tolist(), self._offsets[rows + 1].tolist(), strict=True)
                requests = [os.pread(file.fileno(), end - start, start) for start, end in extents]
                yield Schedule(self._due_ns[block].copy(), self._operations[rows], requests)

    def _read(self, path: Path, spool: "_Spool") -> None:
        with closing(read_recording(path)) as records:
            for number, record in records:
                if isinstance(record, str):
                    reason = record
                elif record.status == 101:
                    reason = WEBSOCKET
                else:
                    reason = spool.add(record) if self.hosts.admits(record) else ANOTHER_HOST
                if reason:
                    self.skipped[reason] = self.skipped.get(reason, 0) + 1
                    self.first_skipped.setdefault(reason, number)
                    if number >= MAX_LEADING_SKIPS and not spool.stamps_ns and not self.hosts.left_out:
                        break
                elif len(spool.stamps_ns) > MAX_REQUESTS:
                    raise file_error(path, None, f"holds over {MAX_REQUESTS:,} requests; replay it in parts")
        if (spool.stamps_ns or ANOTHER_HOST in self.skipped) and (problem := self.hosts.problem()):
            raise file_error(path, None, problem)
        if not spool.stamps_ns:
            causes = ", ".join(f"{reason}: {count:,}" for reason, count in Counter(self.skipped).most_common(3))
            raise file_error(path, None, f"no request found ({causes or 'it is empty'}); {_FORMATS}")


class _Spool:
    """Encoded requests in file order, with a column for each thing that ordering and grouping need."""

    def __init__(self, file: BinaryIO, own_headers: dict[str, str]) -> None:
        self._file = file
        self._own_headers = list(own_headers.items())
        self._own_names = {name.lower() for name in own_headers}
        self.routes = Routes()
        # These count faster than a Counter.
        self.formats: dict[str, int] = defaultdict(int)
        self.methods: dict[str, int] = defaultdict(int)
        self.statuses = array("h")
        self.offsets = array("q", [0])
        self.stamps_ns = array("q")
        self.whole_seconds = bytearray()
        self.shapes = array("i")

    def add(self, record: Recorded) -> str:
        """Adds a request, or returns the reason why it cannot be sent."""
        method, target, stamp, status = record.method, record.target, record.stamp, record.status
        headers = self._own_headers
        if record.headers:
            headers = _forwarded(record.headers, self._own_names) + headers
        try:
            request = encode_request(method, target, headers, record.body)
        except ValueError:
            return "a character that HTTP does not allow"
        self.offsets.append(self.offsets[-1] + self._file.write(request))
        self.stamps_ns.append(stamp.ns)
        self.whole_seconds.append(stamp.whole_second)
        self.shapes.append(self.routes.shape(method, target))
        self.formats[record.format] += 1
        self.statuses.append(status if 200 <= status < 600 and status not in _NOT_REPLIES else 0)
        self.methods[method if method in METHODS else OTHER] += 1
        return ""


def _checked(spec: RecordingSpec) -> Path:
    if spec.recording is None:
        raise InputError(f"no recording is named; {_FORMATS}")
    if spec.rate == 0:
        raise InputError("the rate of a replay must be above 0")
    try:
        encode_request("GET", "/", spec.headers.items())
    except ValueError as error:
        raise InputError(str(error)) from None
    return Path(spec.recording)


def _check_gaps(path: Path, stamps_ns: NDArray[np.int64]) -> None:
    gaps = np.flatnonzero(np.diff(stamps_ns) > _MAX_GAP_DAYS * SECONDS_PER_DAY * NS_PER_S)
    if len(gaps):
        before = int(gaps[0]) + 1
        last, following = (
            np.datetime64(int(ns), "ns").astype("datetime64[D]") for ns in stamps_ns[before - 1 : before + 1]
        )
        raise file_error(
            path,
            None,
            f"no request was recorded between {last} and {following}, with {before:,} before that and "
            f"{len(stamps_ns) - before:,} after. A replay does not wait out over {_MAX_GAP_DAYS} days: remove any "
            "line whose time is wrong, or cut the pauses with --max-gap 5s (dataset.max_gap in a workload)",
        )


def _forwarded(headers: Sequence[tuple[str, str]], replaced: set[str]) -> list[tuple[str, str]]:
    kept, for_one_hop = [], []
    for header in headers:
        name = header[0].lower()
        if name == "connection":
            # It names further headers that were meant for one hop.
            for_one_hop += header[1].lower().split(",")
        elif name not in replaced and _may_forward(name):
            kept.append(header)
    return _without(kept, set(map(str.strip, for_one_hop))) if for_one_hop else kept


def _without(headers: list[tuple[str, str]], names: set[str]) -> list[tuple[str, str]]:
    return [header for header in headers if header[0].lower() not in names]


@lru_cache(maxsize=256)
def _may_forward(name: str) -> bool:
    return not (_OF_THE_CONNECTION.fullmatch(name) or _CREDENTIAL.search(name))


def _times_ns(stamps_ns: NDArray[np.int64], whole: NDArray[np.bool_], spec: RecordingSpec) -> NDArray[np.float64]:
    """Returns when each request is due, and then when the schedule ends."""
    if spec.rate is not None:
        return np.arange(len(stamps_ns) + 1, dtype=np.float64) * (NS_PER_S / spec.rate)
    pauses_ns = _pauses_ns(stamps_ns, whole)
    if spec.max_gap_s is not None:
        np.minimum(pauses_ns, round(spec.max_gap_s * NS_PER_S), out=pauses_ns)
    times_ns = np.zeros(len(stamps_ns) + 1)
    times_ns[1:] = np.cumsum(pauses_ns, out=pauses_ns)
    times_ns /= spec.speed
    return times_ns


def _pauses_ns(stamps_ns: NDArray[np.int64], whole: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Returns the pause after each request. Those that share a whole-second stamp are spread evenly over it."""
    pauses_ns = np.diff(stamps_ns, append=stamps_ns[-1] + NS_PER_S * int(whole[-1]))
    lasts = np.append(np.flatnonzero(pauses_ns[:-1]), len(stamps_ns) - 1)
    sizes = np.diff(lasts, prepend=-1)
    # A finer stamp later in the same second shortens the room, which keeps the order.
    steps_ns = np.minimum(pauses_ns[lasts], NS_PER_S) * whole[lasts] // sizes
    pauses_ns[lasts] -= steps_ns * sizes
    pauses_ns += np.repeat(steps_ns, sizes)
    return pauses_ns
