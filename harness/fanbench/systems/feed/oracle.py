"""What a feed may and must hold, given the dataset and the writes in a history.

A write counts from some moment between its sending and its reply. One that got no good reply may have
happened at any time since it was sent, or never.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fanbench.core.history import NEVER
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

_REMEMBERED_POSTS = 10_000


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
    has_media: bool = False


def possible_values(initial: bool, changes: Sequence[Change], window: Window) -> set[bool]:
    """Returns the values that a flag can have had during the window."""
    acknowledged = [change for change in changes if change.acknowledged_ns < window.start_ns]
    overwritten_before_ns = max((change.sent_ns for change in acknowledged), default=NEVER)
    return {
        change.value
        for change in changes
        if change.sent_ns <= window.end_ns and change.acknowledged_ns >= overwritten_before_ns
    } | (set() if acknowledged else {initial})


class Oracle:
    def __init__(self, seed: Seed, writes: NDArray[np.void], readers: Collection[int]) -> None:
        """`writes` are those that were sent, in order of row. Only these readers can be asked about."""
        self._seed = seed
        self._posts_by_text: dict[str, Post | None] = {}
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

        id_of_row = dict(self._published[["row", "post_id"]].tolist()) if len(self._deleted) else {}
        self._deleted_ids = np.array([id_of_row.get(row, NO_ID) for row in self._deleted_rows.tolist()], np.int64)
        self._seen_unacknowledged: dict[int, tuple[int, int]] = {}

        # Every acknowledged post that nobody tried to delete, by author.
        is_lasting = (self._published["post_id"] != NO_ID) & ~np.isin(self._published_rows, self._deleted_rows)
        lasting = self._published[is_lasting]
        self._lasting_ids = np.concatenate([seed.post_ids, lasting["post_id"]])
        self._lasting_authors = np.concatenate([seed.post_authors, lasting["actor"]])
        self._lasting_since_ns = np.concatenate([np.full(len(seed.post_ids), NEVER), lasting["acknowledged_ns"]])
        positions = np.arange(len(self._lasting_ids), dtype=np.int32)
        self._lasting_by = Index.of(self._lasting_authors, positions, seed.id_limit)
        self._seeded_by = Index.of(seed.post_authors, positions[: len(seed.post_ids)], seed.id_limit)
        places = np.arange(len(self._published), dtype=np.int32)
        self._published_by = Index.of(self._published["actor"], places, seed.id_limit)

    def clashing_ids(self) -> list[int]:
        given = self._published["post_id"]
        ids = np.sort(np.concatenate([self._seed.post_ids, given[given != NO_ID]]))
        return [int(post_id) for post_id in ids[1:][np.diff(ids) == 0]]

    def post_with(self, text: str) -> Post | None:
        """The newest posts are on many pages, so the answers are remembered."""
        if text not in self._posts_by_text:
            if len(self._posts_by_text) == _REMEMBERED_POSTS:
                self._posts_by_text.clear()
            self._posts_by_text[text] = self._find_post(text)
        return self._posts_by_text[text]

    def _find_post(self, text: str) -> Post | None:
        match parse_tag(text):
            case (origin, number) if origin == SEEDED and number < len(self._seed.post_ids):
                author, post_id = int(self._seed.post_authors[number]), int(self._seed.post_ids[number])
                return Post(SEEDED, number, author, post_id, NEVER)
            case (origin, number) if origin == TRACED:
                for write in _rows_at(self._published, self._published_rows, number):
                    author, post_id, sent_ns = int(write["actor"]), int(write["post_id"]), int(write["sent_ns"])
                    return Post(TRACED, number, author, post_id, sent_ns, has_media=bool(write["subject"]))
        return None

    def note_seen(self, post: Post, post_id: int) -> int:
        """An unacknowledged post was seen, so it has happened for everyone. Returns the id that it first had."""
        return self._seen_unacknowledged.setdefault(post.number, (post_id, post.author))[0]

    def seen_unacknowledged_posts(self) -> Collection[tuple[int, int]]:
        """Returns the id and author of each. Nobody can delete one, since nobody was told its id."""
        return self._seen_unacknowledged.values()

    def surely_deleted(self, post: Post, window: Window) -> bool:
        return post.origin == TRACED and any(
            write["acknowledged_ns"] < window.start_ns
            for write in _rows_at(self._deleted, self._deleted_rows, post.number)
        )

    def sources(self, reader: int, window: Window) -> tuple[set[int], set[int]]:
        """Returns the authors whose posts the reader must see, and those whose posts the reader may see."""
        at_first = self._first_followees(reader)
        must, may = set(at_first), set(at_first)
        for author, (follows, muted, blocked) in self._relations(reader, at_first, window).items():
            (must.add if follows == {True} and muted | blocked == {False} else must.discard)(author)
            (may.add if True in follows and False in muted and False in blocked else may.discard)(author)
        return must, may

    def lasting_posts(
        self, authors: Collection[int], by_ns: int = FOREVER
    ) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Returns the ids and authors of undeleted posts acknowledged by then. NEVER selects the seeded ones."""
        positions = _positions(self._lasting_by, authors)
        positions = positions[self._lasting_since_ns[positions] <= by_ns]
        return self._lasting_ids[positions], self._lasting_authors[positions]

    def possible_posts(self, reader: int, until_ns: int) -> NDArray[np.int64]:
        """Returns the ids of all posts that can be in the reader's inbox by then, deleted and hidden ones too.

        An unacknowledged post has NO_ID.
        """
        _, authors = self.sources(reader, Window(-FOREVER, until_ns))
        new = self._published[_positions(self._published_by, authors)]
        seeded = self._seed.post_ids[_positions(self._seeded_by, authors)]
        return np.concatenate([seeded, new["post_id"][new["sent_ns"] <= until_ns]])

    def steady_sources(self, reader: int, until_ns: int = FOREVER) -> set[int]:
        """Returns the authors whom the reader followed from the start, with no write about them until then."""
        changed = {
            author
            for (author, _), changes in self._changes[reader].items()
            if any(change.sent_ns <= until_ns for change in changes)
        }
        return self._first_followees(reader) - changed

    def writes_deciding(self, reader: int, window: Window, oldest: int, before: int) -> set[Operation]:
        """Returns the kinds of write that, had the service ignored them, would have changed this range of the feed."""
        found, at_first = set[Operation](), self._first_followees(reader)
        for author, flags in self._relations(reader, at_first, window).items():
            ids, _ = self.lasting_posts([author], window.start_ns)
            if all(len(values) == 1 for values in flags) and ((ids >= oldest) & (ids < before)).any():
                match [True in values for values in flags]:
                    case [True, False, False] if author not in at_first:
                        found.add(Operation.follow)
                    case [False, False, False] if author in at_first:
                        found.add(Operation.unfollow)
                    case [True, True, False]:
                        found.add(Operation.mute)
                    case [True, False, True]:
                        found.add(Operation.block)
        gone = self._deleted["acknowledged_ns"] < window.start_ns
        gone &= (self._deleted_ids >= oldest) & (self._deleted_ids < before)
        if gone.any() and not self.sources(reader, window)[0].isdisjoint(self._deleted["actor"][gone].tolist()):
            found.add(Operation.delete)
        return found

    def _first_followees(self, reader: int) -> set[int]:
        seed = self._seed
        if reader >= seed.id_limit:
            return set(seed.passive_authors[seed.passive_counts > reader - seed.id_limit].tolist())
        return set(self._followees[reader].tolist())

    def _relations(self, reader: int, at_first: set[int], window: Window) -> dict[int, list[set[bool]]]:
        """Returns, for each author with a write, whether the reader can have followed, muted and blocked them."""
        changes = self._changes[reader]
        return {
            author: [
                possible_values(
                    flag is Operation.follow and author in at_first, changes.get((author, flag), []), window
                )
                for flag in (Operation.follow, Operation.mute, Operation.block)
            ]
            for author in {author for author, _ in changes}
        }


def _positions(index: Index, authors: Collection[int]) -> NDArray[np.int32]:
    return index.gather(np.fromiter(authors, dtype=np.int32, count=len(authors)))[0]


def _rows_at(writes: NDArray[np.void], keys: NDArray[np.int64], key: int) -> Iterator[np.void]:
    at = int(keys.searchsorted(key))
    if at < len(keys) and keys[at] == key:
        yield writes[at]
