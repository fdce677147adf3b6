"""What the log holds. Followers, inboxes and jobs are not in it: each replica derives its own."""

import msgspec
from msgspec import Struct

from fanbench_impls.feed.ports import Entry, Job, UserId


class _Record(Struct, tag=True, array_like=True):
    pass


class Publish(_Record):
    entry: Entry
    body: bytes
    job: Job | None
    listed: bool


class Delete(_Record):
    entry: Entry


class Change(_Record):
    reader: UserId
    author: UserId
    relation: int
    on: bool
    job: Job | None


class DropPages(_Record):
    pass


Record = Publish | Delete | Change | DropPages


class Batch(Struct, array_like=True):
    """One entry of the log: the records that one replica sent together, each with the operation that caused it."""

    replica: bytes
    serial: int
    records: list[tuple[str, Record]]


encode_batch = msgspec.msgpack.Encoder().encode
decode_batch = msgspec.msgpack.Decoder(Batch).decode
