"""Seeds an external feed service through its public API, and adapts the prepared workload to the ids it gave."""

import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import msgspec
import numpy as np

from fanbench.core.errors import ServiceError
from fanbench.core.system import PreparedWorkload, Send
from fanbench.core.trace import Schedule, Trace
from fanbench.generator.encoding import uncounted
from fanbench.generator.fetcher import all_ok
from fanbench.generator.trace_file import read_schedules, write_trace
from fanbench.systems.common import check_seeding
from fanbench.systems.feed import requests
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.feed.api.settings import Settings
from fanbench.systems.feed.check import FeedChecker, published_id
from fanbench.systems.feed.spec import Operation

# Ids stay within a 32-bit column.
_HIGHEST_USER = 2**31 - 1
_FOLLOWS_AT_ONCE = 10_000
_READS_AT_ONCE = 8
_TRIED_TEXT, _DELIVERY_WAIT_S = b"A first post to try the service out", 5.0


@dataclass(frozen=True)
class ApiSeeder:
    checker: FeedChecker
    folder: Path

    def check_size(self) -> None:
        seed = self.checker.seed
        check_seeding(int(seed.follower_counts().sum()) + len(seed.post_ids), "fewer --users or a smaller graph")

    def try_out(self, send: Send, reads_back: bool) -> None:
        """No trial has these two users."""
        reader, author = _HIGHEST_USER - 1, _HIGHEST_USER
        all_ok("POST /v1/follow", send([uncounted(requests.encode(Operation.follow, 0, reader, author))]))
        _published(send, [requests.publish(author, _TRIED_TEXT)])
        if reads_back:
            # The fields of an entry can be tried only once the post has been delivered.
            deadline = time.monotonic() + _DELIVERY_WAIT_S
            while _TRIED_TEXT not in send([requests.poll(reader)])[0][1] and time.monotonic() < deadline:
                time.sleep(0.1)

    def seeded(self, prepared: PreparedWorkload, send: Send, is_empty: bool) -> PreparedWorkload:
        """A service that still holds earlier trials gets the same users under ids that it has not seen."""
        seed = self.checker.seed
        block = 10 ** len(str(seed.id_limit + seed.passive_counts.max(initial=0)))
        offset = 0 if is_empty else block * (1 + secrets.randbelow(_HIGHEST_USER // block - 1))
        for pairs in _follows(seed):
            follows = (requests.encode(Operation.follow, 0, each + offset, author + offset) for each, author in pairs)
            all_ok("POST /v1/follow", send(map(uncounted, follows)))
        posts = map(requests.publish, (seed.post_authors + offset).tolist(), seed.post_texts.tolist())
        seed = replace(seed, post_ids=np.array(_published(send, posts), dtype=np.int64))
        # Its inboxes are its own affair, and it may take few connections.
        passive = self.checker.passive and replace(self.checker.passive, inboxes_last=False, at_once=_READS_AT_ONCE)
        checker = replace(self.checker, seed=seed, page_size=Settings().page_size, id_offset=offset, passive=passive)
        trace = self._shifted(prepared.trace, offset) if offset else prepared.trace
        return replace(prepared, checker=checker, trace=trace)

    def _shifted(self, trace: Trace, offset: int) -> Trace:
        path = self.folder / "shifted.arrows"
        write_trace(path, _shifted_schedules(Path(trace.path), offset))
        probes = [
            msgspec.structs.replace(probe, polls=[requests.shifted_poll(poll, offset) for poll in probe.polls])
            for probe in trace.probes
        ]
        return msgspec.structs.replace(trace, path=str(path), probes=probes)


def _published(send: Send, posts: Iterable[bytes]) -> list[int]:
    replies = all_ok("POST /v1/posts", send(map(uncounted, posts)))
    try:
        return [published_id(body) for _, body in replies]
    except (ValueError, RecursionError) as error:
        raise ServiceError(f'POST /v1/posts must answer {{"post_id": "<digits>"}}: {error}') from None


def _follows(seed: Seed) -> Iterator[Iterable[tuple[int, int]]]:
    """Yields the followers and followees in parts, since the replies to a part are kept."""
    yield zip(seed.followers.tolist(), seed.followees.tolist(), strict=True)
    for users, authors in seed.passive_ranges():
        for start in range(0, len(users), _FOLLOWS_AT_ONCE):
            yield product(users[start : start + _FOLLOWS_AT_ONCE], authors.tolist())


def _shifted_schedules(path: Path, offset: int) -> Iterator[Schedule]:
    first_row = 0
    for rows in read_schedules(path):
        actors, subjects = (rows.arguments[name] + offset for name in ("actor", "subject"))
        yield replace(rows, requests=requests.encode_rows(first_row, rows.due_ns, rows.operations, actors, subjects))
        first_row += len(rows.due_ns)
