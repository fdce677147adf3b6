"""The commands that load a dataset."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.redis import Command
from fanbench_impls.feed.seeding import Seeding
from fanbench_impls.feed.stores.redis.inboxes import inbox_ttl_ms
from fanbench_impls.feed.stores.redis.schema import ENTRY, TRAILER, Keys

Row = TypeVar("Row", bound=tuple[Any, ...])

# Short commands keep a server that others share responsive. Even, so that pairs stay together.
_ARGUMENTS_AT_ONCE = 10_000


def _split(name: bytes, key: bytes, arguments: Sequence[bytes | int]) -> Iterator[Command]:
    for start in range(0, len(arguments), _ARGUMENTS_AT_ONCE):
        yield (name, key, *arguments[start : start + _ARGUMENTS_AT_ONCE])


def seed_commands(seeding: Seeding, keys: Keys, settings: Settings, shard: int, shards: int) -> Iterator[Command]:
    """Yields the commands for one shard's users. Every shard holds the whole set of celebrities."""
    yield from _post_commands(seeding, keys, shard, shards)
    yield from _follow_commands(seeding, keys, settings, shard, shards)


def amending_commands(before: Seeding, after: Seeding, keys: Keys, settings: Settings) -> Iterator[Command]:
    for key in dict.fromkeys(command[1] for command in _follow_commands(before, keys, settings, 0, 1)):
        yield (b"DEL", key)
    yield from _follow_commands(after, keys, settings, 0, 1)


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
    # Each id is encoded once, not once for each follow.
    encoded = np.array([b"%d" % user for user in range(seeding.id_limit)], dtype=object)
    celebrities = seeding.celebrities()
    yield from _split(b"SADD", keys.celebrities, celebrities)
    yield from _split(b"ZADD", keys.versions, [n for each in celebrities if each % shards == shard for n in (0, each)])

    # In rising order, a small set grows at its end without moving its members.
    for reader, sources in _own(shard, shards, seeding.sources()):
        yield from _split(b"SADD", keys.sources % reader, encoded[np.sort(sources)].tolist())
    counted = seeding.layout.grouping.capacity is not None
    for author, groups in _own(shard, shards, seeding.follower_groups()):
        sizes: list[bytes | int] = [b"total", sum(map(len, groups.values()))]
        if counted:
            sizes += (b"current", max(groups))
        for group, members in groups.items():
            sizes += (group, len(members))
            yield from _split(b"SADD", keys.group % (author, group), encoded[np.sort(members)].tolist())
            if counted and group:
                yield from _split(b"HSET", keys.group_of % author, [n for member in members for n in (member, group)])
        yield from _split(b"HSET", keys.groups % author, sizes)

    ttl_ms = inbox_ttl_ms(settings)
    for reader, last_read_ms, floor, positions in _own(shard, shards, seeding.inboxes()):
        # Appending leaves the room to grow that an inbox in use has. Set whole, each would be copied
        # by its first delivery, and a short trial would measure little else.
        yield (b"SET", keys.inbox % reader, ENTRY.pack(floor, 0), b"PX", ttl_ms)
        rest = packed[positions].tobytes() + TRAILER.pack(last_read_ms, len(positions), 0)
        yield (b"APPEND", keys.inbox % reader, rest)
