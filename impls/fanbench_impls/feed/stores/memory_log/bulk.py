"""Turns a dataset into the parts of a first snapshot. Its user ids are their own slots."""

from collections.abc import Iterator

import numpy as np

from fanbench_impls.feed.seeding import Seeding
from fanbench_impls.feed.stores.memory_log import parts
from fanbench_impls.feed.stores.memory_log.followers import packed


def seed_parts(seeding: Seeding) -> Iterator[parts.Part | parts.Rows]:
    passive = list(seeding.passive_users())
    yield parts.Start(max([seeding.id_limit, *(each.users.stop for each in passive)]))
    yield from parts.posts_parts(seeding.bodies())
    for each in passive:
        yield parts.SameSources(each.users.start, each.users.stop, np.sort(each.sources).astype(np.int32).tobytes())
    yield from follow_parts(seeding, with_passive=True)


def follow_parts(seeding: Seeding, with_passive: bool) -> Iterator[parts.Part | parts.Rows]:
    """Yields all that depends on the follows. After a snapshot's own parts, these replace what they cover."""
    yield from map(parts.Listed, parts.slices(seeding.celebrities()))
    yield from parts.rows_parts(parts.SourceRows, ((user, np.sort(row)) for user, row in seeding.sources(False)))
    is_counted = seeding.layout.grouping.capacity is not None
    followers = (
        (author, packed({name: np.sort(members) for name, members in groups.items()}, max(groups) * is_counted))
        for author, groups in seeding.follower_groups()
    )
    yield from parts.rows_parts(parts.FollowerRows, followers)
    inboxes = (((*head, len(positions)), positions) for *head, positions in seeding.inboxes(False))
    for table, blocks in parts.batches(inboxes, 4):
        yield parts.SavedInboxes(np.array(table, np.int64).tobytes(), _numbers(np.concatenate(blocks)))
    for each in seeding.passive_users() if with_passive and seeding.layout.inboxes else ():
        users = each.users
        yield parts.SameInboxes(users.start, users.stop, each.last_read_ms, each.floor, _numbers(each.positions))


def _numbers(positions: np.typing.NDArray[np.int32]) -> bytes:
    return (positions + 1).astype(np.int32).tobytes()
