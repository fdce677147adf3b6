"""The statements that load a dataset, as batches of one partition each."""

from collections.abc import Iterable, Iterator
from itertools import islice

from cassandra.query import Statement

from fanbench_impls.clients.cassandra import Keyspace
from fanbench_impls.feed.seeding import Seeding
from fanbench_impls.feed.stores.cassandra import cql
from fanbench_impls.feed.stores.cassandra.inboxes import ROWS_PER_BATCH


def seed_statements(keyspace: Keyspace, seeding: Seeding) -> Iterator[Statement]:
    bound, entries = keyspace.bound, seeding.entries

    def batches(statements: Iterable[Statement]) -> Iterator[Statement]:
        left = iter(statements)
        while some := list(islice(left, ROWS_PER_BATCH)):
            yield keyspace.batch(some)

    yield from (bound(cql.ADD_POST, post_id, body) for (post_id, _), body in seeding.bodies())
    for _, positions in seeding.timelines():
        yield from batches(bound(cql.ADD_TO_TIMELINE, *entries[at]) for at in positions.tolist())
    yield from batches(bound(cql.LIST_CELEBRITY, 1, author) for author in seeding.celebrities())
    for reader, sources in seeding.sources():
        yield from batches(bound(cql.RELATE["FOLLOW"], 1, True, reader, author) for author in sources.tolist())

    is_counted = seeding.layout.grouping.capacity is not None
    for author, groups in seeding.follower_groups():
        sizes = {group: len(members) for group, members in groups.items()}
        yield bound(cql.SET_AUDIENCE, 1, max(groups) if is_counted else 0, sizes, author)
        for group, members in groups.items():
            yield from batches(bound(cql.SET_MEMBER, group, author, member) for member in members.tolist())
            yield from batches(bound(cql.ADD_FOLLOWER, author, group, member, 1) for member in members.tolist())

    for reader, last_read_ms, floor, positions in seeding.inboxes():
        head = [bound(cql.OPEN_INBOX, 1, last_read_ms, reader), bound(cql.COMPLETE_INBOX, 1, reader)]
        head += [bound(cql.SET_SIZE, len(positions), reader), bound(cql.RAISE_FLOOR, floor, floor, reader)]
        rows = (bound(cql.ADD_ENTRY, entries[at][1], reader, entries[at][0]) for at in positions.tolist())
        yield from batches([*head, *rows])
