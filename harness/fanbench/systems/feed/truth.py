"""What a feed may and must hold, given the dataset and the writes in a history.

A write counts from some moment between its sending and its reply. One that got no good reply may have
happened at any time since it was sent, or never.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fanbench.model.history import NEVER
from fanbench.systems.feed.api.seed import Index, Seed
from fanbench.systems.feed.spec import Operation
from fanbench.systems.feed.texts import SEEDED, TRACED, parse_tag

FOREVER = np.iinfo(np.int64).max
NO_ID = -1

WRITE = np.dtype(
    [
        ("row", np.int64),
        ("operation", np.int8),
        ("actor", np.int32),
        ("subject", np.int64),
        ("sent_ns", np.int64),
        ("acknowledged_ns", np.int64),
        ("post_id", np.int64),
    ]
)


class Window(NamedTuple):
    """The state that a read returns is that of some moment in here."""

    start_ns: int
    end_ns: int


AFTERWARDS = Window(FOREVER, FOREVER)


class Change(NamedTuple):
    sent_ns: int
    acknowledged_ns: int
    value: bool


class Post(NamedTuple):
    origin: str
    number: int
    author: int
    post_id: int
    sent_ns: int


def possible_values(initial: bool, changes: Sequence[Change], window: Window) -> set[bool]:
    """The values that a flag can have had during the window."""
    settled = [change for change in changes if change.acknowledged_ns < window.start_ns]
    overwritten_before_ns = max((change.sent_ns for change in settled), default=NEVER)
    return {
        change.value
        for change in changes
        if change.sent_ns <= window.end_ns and change.acknowledged_ns >= overwritten_before_ns
    } | (set() if settled else {initial})


class Truth:
    def __init__(self, seed: Seed, writes: NDArray[np.void], readers: Collection[int]) -> None:
        """`writes` are those that were sent, in order of row. Only these readers can be asked about."""
        self._seed = seed
        theirs = np.isin(seed.followers, list(readers))
        self._followees = Index.of(seed.followers[theirs], seed.followees[theirs], seed.id_limit)
        self._published = writes[writes["operation"] == Operation.publish]
        self._published_rows = np.ascontiguousarray(self._published["row"])
        self._deleted = np.sort(writes[writes["operation"] == Operation.delete], order="subject")
        self._deleted_rows = np.ascontiguousarray(self._deleted["subject"])
        self._changes: defaultdict[int, defaultdict[tuple[int, Operation], list[Change]]]
        self._changes = defaultdict(lambda: defaultdict(list))
        relations = writes[(writes["operation"] >= Operation.follow) & np.isin(writes["actor"], list(readers))]
        for _, operation, reader, author, sent_ns, acknowledged_ns, _ in relations.tolist():
            lifted = operation == Operation.unfollow
            flag = Operation.follow if lifted else Operation(operation)
            self._changes[reader][author, flag].append(Change(sent_ns, acknowledged_ns, not lifted))

        self._surfaced: dict[int, tuple[int, int]] = {}

        # Every acknowledged post that nobody tried to delete, by author.
        lasting = self._published[
            (self._published["post_id"] != NO_ID) & ~np.isin(self._published_rows, self._deleted_rows)
        ]
        self._lasting_ids = np.concatenate([seed.post_ids, lasting["post_id"]])
        self._lasting_authors = np.concatenate([seed.post_authors, lasting["actor"]])
        positions = np.arange(len(self._lasting_ids), dtype=np.int32)
        self._lasting_by = Index.of(self._lasting_authors, positions, seed.id_limit)
        self._seeded_by = Index.of(seed.post_authors, positions[: len(seed.post_ids)], seed.id_limit)

    def clashing_ids(self) -> list[int]:
        given = self._published["post_id"]
        ids = np.sort(np.concatenate([self._seed.post_ids, given[given != NO_ID]]))
        return [int(post_id) for post_id in ids[1:][np.diff(ids) == 0]]

    def post_with(self, text: str) -> Post | None:
        match parse_tag(text):
            case (origin, number) if origin == SEEDED and number < len(self._seed.post_ids):
                author, post_id = int(self._seed.post_authors[number]), int(self._seed.post_ids[number])
                return Post(SEEDED, number, author, post_id, NEVER)
            case (origin, number) if origin == TRACED:
                for write in _rows_at(self._published, self._published_rows, number):
                    return Post(TRACED, number, int(write["actor"]), int(write["post_id"]), int(write["sent_ns"]))
        return None

    def surface(self, post: Post, post_id: int) -> int:
        """An unacknowledged post was seen, so it has happened for everyone. Returns the id that it first had."""
        return self._surfaced.setdefault(post.number, (post_id, post.author))[0]

    def surfaced_posts(self) -> Collection[tuple[int, int]]:
        """Each id and author. Nobody can delete one, since nobody was told its id."""
        return self._surfaced.values()

    def surely_deleted(self, post: Post, window: Window) -> bool:
        return post.origin == TRACED and any(
            write["acknowledged_ns"] < window.start_ns
            for write in _rows_at(self._deleted, self._deleted_rows, post.number)
        )

    def sources(self, reader: int, window: Window) -> tuple[set[int], set[int]]:
        """The authors whose posts the reader must see, and those whose posts the reader may see."""
        at_first = set(self._followees[reader].tolist())
        must, may = set(at_first), set(at_first)
        changes = self._changes[reader]
        for author in {author for author, _ in changes}:
            follows, muted, blocked = (
                possible_values(
                    flag is Operation.follow and author in at_first, changes.get((author, flag), []), window
                )
                for flag in (Operation.follow, Operation.mute, Operation.block)
            )
            (must.add if follows == {True} and muted | blocked == {False} else must.discard)(author)
            (may.add if True in follows and False in muted and False in blocked else may.discard)(author)
        return must, may

    def lasting_posts(self, authors: Collection[int], seeded_only: bool) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Their ids and their authors."""
        index = self._seeded_by if seeded_only else self._lasting_by
        positions, _ = index.gather(np.fromiter(authors, dtype=np.int32, count=len(authors)))
        return self._lasting_ids[positions], self._lasting_authors[positions]

    def steady_sources(self, reader: int) -> set[int]:
        """Authors whom the reader followed from the start, with no write about them at all."""
        return set(self._followees[reader].tolist()) - {author for author, _ in self._changes[reader]}


def _rows_at(writes: NDArray[np.void], keys: NDArray[np.int64], key: int) -> Iterator[np.void]:
    at = int(keys.searchsorted(key))
    if at < len(keys) and keys[at] == key:
        yield writes[at]
