"""The keys of one namespace, and the scripts that change them."""

import struct
from importlib.resources import files

from fanbench_impls.clients import prefix_of
from fanbench_impls.clients.redis import Script

# When its lease ends and when it joined, in Redis's milliseconds; its position, its backlog and its size in bytes.
REPLICA = struct.Struct("<ddddd")


class Keys:
    def __init__(self, namespace: str) -> None:
        prefix = self.prefix = prefix_of(namespace)
        # hash: the log's epoch, which is new whenever it starts from nothing, and its last, trimmed and settled
        # entries; the snapshot's name, its position in the log, and its numbers of records and parts
        self.head = prefix + b"head"
        self.log = prefix + b"log"  # stream: batches of records, numbered from 1
        self.settled = prefix + b"settled"  # stream: its one id is the last entry that every replica has applied
        self.replicas = prefix + b"replicas"  # hash: name -> REPLICA
        self.snapshot = prefix + b"snapshot"  # list of parts
        self.draft = prefix + b"draft"  # list: the parts of the next snapshot
        self.writer = prefix + b"writer"  # string: the draft's name, for as long as its writer's lease lasts


def _script(name: str) -> Script:
    return Script((files(__package__) / "lua" / f"{name}.lua").read_text())


SCRIPTS = SYNC, APPEND, BEGIN_SNAPSHOT, ADD_PART, END_SNAPSHOT = [
    _script(name) for name in ("sync", "append", "begin_snapshot", "add_part", "end_snapshot")
]
