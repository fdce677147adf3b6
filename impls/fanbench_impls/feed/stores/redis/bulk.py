"""The commands that load a dataset."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fanbench.core.ids import ID_EPOCH_MS, TIME_SHIFT
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.redis import Command
from fanbench_impls.feed.seeding import Seeding
from fanbench_impls.feed.stores.redis.inboxes import LARGEST_WITH_SPARE_ROOM, inbox_ttl_ms
from fanbench_impls.feed.stores.redis.relations import pack_sources
from fanbench_impls.feed.stores.redis.schema import (
    CHUNK_HEADER,
    CHUNK_NAME,
    GROUP_INDEX,
    INBOX_HEADER,
    INBOX_MARK,
    Keys,
)

Row = TypeVar("Row", bound=tuple[Any, ...])

# Short commands keep a server that others share responsive. Even, so that pairs stay together.
_ARGUMENTS_AT_ONCE = 10_000
_USERS_AT_ONCE = 1_000
_CHUNKS_AT_ONCE = 100
_FILL_KEYS = (files(__package__) / "lua" / "fill_keys.lua").read_bytes()


def _split(name: bytes, key: bytes, arguments: Sequence[bytes | int]) -> Iterator[Command]:
    for start in range(0, len(arguments), _ARGUMENTS_AT_ONCE):
        yield (name, key, *arguments[start : start + _ARGUMENTS_AT_ONCE])


def seed_commands(seeding: Seeding, keys: Keys, settings: Settings, shard: int, shards: int) -> Iterator[Command]:
    """Yields the commands for one shard's users."""
    yield from _post_commands(seeding, keys, shard, shards)
    # These posts are not in the change feed. Its loss makes a process that is already running empty its cache.
    yield (b"DEL", keys.changes)
    yield from _follow_commands(seeding, keys, settings, shard, shards)
    # A snapshot would hold commands for each passive user, and replaying those takes longer than this.
    if not seeding.is_amended_later:
        yield from _passive_commands(seeding, keys, settings, shard, shards)


def amending_commands(
    before: Seeding, after: Seeding, keys: Keys, settings: Settings, shard: int, shards: int
) -> Iterator[Command]:
    for key in dict.fromkeys(command[1] for command in _follow_commands(before, keys, settings, shard, shards)):
        yield (b"DEL", key)
    yield from _follow_commands(after, keys, settings, shard, shards)
    yield from _passive_commands(after, keys, settings, shard, shards)


def _own(shard: int, shards: int, rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if row[0] % shards == shard)


def _post_commands(seeding: Seeding, keys: Keys, shard: int, shards: int) -> Iterator[Command]:
    packed = seeding.packed_entries()

    bodies = _own(shard, shards, ((author, b"%d" % post_id, body) for (post_id, author), body in seeding.bodies()))
    posts = chain.from_iterable(row[1:] for row in bodies)
    while batch := tuple(islice(posts, 1_000)):
        yield (b"HSET", keys.posts, *batch)
    latest: list[bytes | int] = []
    for author, positions in _own(shard, shards, seeding.timelines()):
        entries = packed[positions].tolist()
        latest += (author, entries[-1])
        yield from _split(b"ZADD", keys.timeline % author, [part for entry in entries for part in (b"0", entry)])
    yield from _split(b"HSET", keys.latest, latest)


def _follow_commands(seeding: Seeding, keys: Keys, settings: Settings, shard: int, shards: int) -> Iterator[Command]:
    packed = seeding.packed_entries()
    celebrities = [each for each in seeding.celebrities() if each % shards == shard]
    yield from _split(b"SADD", keys.celebrities, celebrities)
    yield from _split(b"ZADD", keys.versions, [n for each in celebrities for n in (0, each)])

    for reader, sources in _own(shard, shards, seeding.sources(passive=False)):
        yield (b"SET", keys.sources % reader, pack_sources(sources))
    counted = seeding.layout.grouping.capacity is not None
    for author, groups in _own(shard, shards, seeding.follower_groups()):
        yield from _follower_commands(keys, author, groups, counted, settings.scan_size)
    ttl_ms, post_ids = inbox_ttl_ms(settings), packed.view(">i8")[::2].astype(np.int64)
    for reader, last_read_ms, floor, positions in _own(shard, shards, seeding.inboxes(passive=False)):
        # The order of what came since the last read is for the next read to check, as in a running service.
        first_unread = post_ids.searchsorted((last_read_ms - ID_EPOCH_MS) << TIME_SHIFT)
        header = INBOX_HEADER.pack(INBOX_MARK + int(positions.searchsorted(first_unread)), 0, last_read_ms, floor)
        yield (b"SET", keys.inbox % reader, header + packed[positions].tobytes(), b"PX", ttl_ms)


def _passive_commands(seeding: Seeding, keys: Keys, settings: Settings, shard: int, shards: int) -> Iterator[Command]:
    for each in seeding.passive_users():
        header = INBOX_HEADER.pack(INBOX_MARK + len(each.positions), 0, each.last_read_ms, each.floor)
        pieces = [header, *seeding.packed_entries()[each.positions].tolist()]
        # A small inbox in use has room to grow, which only appending gives it.
        if sum(map(len, pieces)) > LARGEST_WITH_SPARE_ROOM:
            pieces = [b"".join(pieces)]
        users, sources = each.users[(shard - each.users.start) % shards :: shards], pack_sources(each.sources)
        for start in range(0, len(users), _USERS_AT_ONCE):
            some = users[start : start + _USERS_AT_ONCE]
            pairs = [sources] * (2 * len(some))
            pairs[::2] = [keys.sources % user for user in some]
            yield (b"MSET", *pairs)
            if seeding.layout.inboxes:
                inboxes = [keys.inbox % user for user in some]
                yield (b"EVAL", _FILL_KEYS, len(some), *inboxes, inbox_ttl_ms(settings), *pieces)


def _follower_commands(
    keys: Keys, author: int, groups: dict[int, NDArray[np.int32]], counted: bool, chunk_size: int
) -> Iterator[Command]:
    sizes: list[bytes | int] = [b"total", sum(map(len, groups.values()))]
    if counted:
        sizes += (b"current", max(groups))
    sizes += chain.from_iterable((group, len(members)) for group, members in groups.items())
    yield from _split(b"HSET", keys.groups % author, sizes)

    lists = [_chunks(group, np.sort(members)[:, None], chunk_size) for group, members in groups.items()]
    if counted and (
        indexed := [(members.astype(np.int64) << 32) | group for group, members in groups.items() if group]
    ):
        pairs = np.concatenate(indexed)
        pairs.sort()
        lists.append(_chunks(GROUP_INDEX, pairs.astype(">u8").view(">u4").reshape(-1, 2), chunk_size))
    chunks = chain.from_iterable(lists)
    while some := list(islice(chunks, _CHUNKS_AT_ONCE)):
        yield (b"HSET", keys.chunks % author, *chain.from_iterable(some))
        names = [part for name, _ in some if CHUNK_NAME.unpack(name)[1] for part in (b"0", name)]
        yield from _split(b"ZADD", keys.chunk_names % author, names)


def _chunks(list_id: int, records: NDArray[np.integer], size: int) -> Iterator[tuple[bytes, bytes]]:
    """Yields each chunk's name and value. A record is a row that begins with an id, and the rows are sorted."""
    lowest = 0
    for end in range(size, len(records) + size, size):
        following = int(records[end, 0]) if end < len(records) else 0
        packed = records[end - size : end].astype(">u4").tobytes()
        yield CHUNK_NAME.pack(list_id, lowest), CHUNK_HEADER.pack(following, 4) + packed
        lowest = following
