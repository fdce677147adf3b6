"""The keys of one namespace, the byte layouts, and the scripts that change them."""

import struct
from importlib.resources import files

from fanbench_impls.clients import prefix_of
from fanbench_impls.clients.redis import Script
from fanbench_impls.clients.redis_namespace import COUNTS

# A Redis score is a double and cannot hold a Snowflake id, so entries are bytes that sort by id.
ENTRY = struct.Struct(">QQ")
# An inbox is one string: this header, entries in order, and then entries as they were appended, repeats and all.
# The header is the mark plus the number in order, the rebuild token (0 once whole), the last read and the floor.
# No entry begins with the mark, so a key that an append created is not taken for an inbox.
INBOX_HEADER = struct.Struct(">IIdQ")
INBOX_MARK = 0xFF << 24
# A chunk of followers is named by its list and its lowest possible id. Its header is the next chunk's lowest id, or 0,
# and the bytes in each of its ids.
CHUNK_NAME = struct.Struct(">IQ")
CHUNK_HEADER = struct.Struct(">QB")
# Each group is a list. This one holds the members of counted groups other than 0, each followed by its group.
GROUP_INDEX = 0xFFFFFFFF
CONSUMER_GROUP = b"workers"
# Readers share a filter bit if their ids are this far apart, which costs them only a needless check.
FILTER_BITS = 2**23


class Keys:
    """A key with `%d` in it takes a user id."""

    def __init__(self, namespace: str, tag: str = "") -> None:
        """In a cluster, the keys with one tag lie in one slot."""
        prefix = self.prefix = prefix_of(namespace) + (f"{{{tag}}}:".encode() if tag else b"")
        self.posts = prefix + b"posts"  # hash: post id -> JSON
        self.latest = prefix + b"latest"  # hash: author -> newest entry
        self.timeline = prefix + b"timeline:%d"  # sorted set of entries, by bytes
        self.sources = prefix + b"sources:%d"  # packed ids of the authors whose posts are shown
        self.hidden = prefix + b"hidden:%d"  # hash: muted or blocked author -> relation bits
        self.filtered = prefix + b"filtered"  # bitmap: readers who have ever unfollowed, muted or blocked
        self.changes = prefix + b"changes"  # stream: what the API processes' caches must hear of
        self.chunks = prefix + b"followers:%d"  # hash: list and lowest id -> chunk; see lua/chunks.lua
        self.chunk_names = prefix + b"chunks:%d"  # sorted set of those fields, but for each list's first
        self.groups = prefix + b"groups:%d"  # hash: group -> size, with `total` and `current`
        self.inbox = prefix + b"inbox:%d"
        self.celebrities = prefix + b"celebrities"  # set
        self.versions = prefix + b"celebrity-versions"  # sorted set: author by last change
        self.page = prefix + b"page:%d"
        self.jobs = prefix + b"jobs"  # stream
        self.backlog = prefix + b"backlog"  # hash: job -> deliveries left, with `total`
        self.counts = prefix + COUNTS  # hash


SCRIPTS: list[Script] = []


def _script(*names: str) -> Script:
    folder = files(__package__) / "lua"
    script = Script("\n".join((folder / f"{name}.lua").read_text() for name in names))
    SCRIPTS.append(script)
    return script


PUBLISH = _script("queue", "changes", "publish")
DELETE_POST = _script("changes", "delete_post")
JOIN_CHANGES = _script("changes", "join_changes")
READ_TIMELINES = _script("read_timelines")
CHANGE_RELATION = _script("queue", "changes", "sources", "change_relation")
FOLLOWS = _script("sources", "follows")
ADD_FOLLOWER = _script("chunks", "add_follower")
REMOVE_FOLLOWER = _script("chunks", "remove_follower")
MOVE_FOLLOWERS = _script("queue", "chunks", "move_followers")
READ_INBOX = _script("inbox", "read_inbox")
ADD_TO_INBOXES = _script("inbox", "rewrite_inbox", "add_to_inboxes")
LAST_READS = _script("inbox", "last_reads")
BEGIN_INBOX = _script("inbox", "begin_inbox")
COMPLETE_INBOX = _script("inbox", "rewrite_inbox", "complete_inbox")
JOB_PROGRESS = _script("job_progress")
ENQUEUE = _script("queue", "enqueue")
FINISH_JOB = _script("queue", "finish_job")
