"""The tables, each made for the queries beside it. Every query names its partitions."""

TABLES: list[str] = []
QUERIES: list[str] = []


def _table(definition: str) -> None:
    TABLES.append(definition)


def _query(text: str) -> str:
    QUERIES.append(text)
    return text


_table("posts (id bigint PRIMARY KEY, body blob)")
ADD_POST = _query("INSERT INTO {keyspace}.posts (id, body) VALUES (?, ?) USING TIMESTAMP 1")
DELETE_POST = _query("DELETE FROM {keyspace}.posts WHERE id = ?")
BODIES = _query("SELECT id, body FROM {keyspace}.posts WHERE id IN ?")

# A post is written at the beginning of time, so that no replay of it undoes its deletion.
_table("timelines (author bigint, id bigint, PRIMARY KEY (author, id)) WITH CLUSTERING ORDER BY (id DESC)")
ADD_TO_TIMELINE = _query("INSERT INTO {keyspace}.timelines (id, author) VALUES (?, ?) USING TIMESTAMP 1")
DELETE_FROM_TIMELINE = _query("DELETE FROM {keyspace}.timelines WHERE id = ? AND author = ?")
TIMELINES = _query(
    "SELECT id, author FROM {keyspace}.timelines WHERE author IN ? AND id <= ? AND id > ? PER PARTITION LIMIT ?"
)

# One partition, since every hybrid read wants all of it. A version is the time of its write.
_table("celebrities (one int, author bigint, listed boolean, PRIMARY KEY (one, author))")
LIST_CELEBRITY = _query(
    "UPDATE {keyspace}.celebrities USING TIMESTAMP ? SET listed = true WHERE one = 1 AND author = ?"
)
CELEBRITY = _query("SELECT writetime(listed) FROM {keyspace}.celebrities WHERE one = 1 AND author = ?")
CELEBRITIES = _query("SELECT author, writetime(listed) FROM {keyspace}.celebrities WHERE one = 1")

# A column for each relation, so that a follow and a mute do not overwrite each other.
_table(
    "relations (reader bigint, author bigint, follow boolean, mute boolean, block boolean, "
    "PRIMARY KEY (reader, author))"
)
RELATE = {
    name.upper(): _query(
        f"UPDATE {{keyspace}}.relations USING TIMESTAMP ? SET {name} = ? WHERE reader = ? AND author = ?"
    )
    for name in ("follow", "mute", "block")
}
RELATIONS = _query("SELECT author, follow, mute, block FROM {keyspace}.relations WHERE reader = ?")
SOME_RELATIONS = _query(RELATIONS + " AND author IN ?")

# Who is in which group. It changes by compare-and-set on the version, which keeps the sizes exact.
_table(
    "audiences (author bigint, follower bigint, grp int, version bigint STATIC, current int STATIC, "
    "sizes map<int, int> STATIC, PRIMARY KEY (author, follower))"
)
AUDIENCE = _query("SELECT DISTINCT author, version, current, sizes FROM {keyspace}.audiences WHERE author = ?")
MEMBERS = _query("SELECT follower, grp, version FROM {keyspace}.audiences WHERE author = ? AND follower IN ?")
_SET_AUDIENCE = "UPDATE {keyspace}.audiences SET version = ?, current = ?, sizes = sizes + ? WHERE author = ?"
SET_AUDIENCE, SWAP_AUDIENCE = _query(_SET_AUDIENCE), _query(_SET_AUDIENCE + " IF version = ?")
SET_MEMBER = _query("UPDATE {keyspace}.audiences SET grp = ? WHERE author = ? AND follower = ?")

# The same by group, for fan-out. Rows are written at the audience's version, so the latest change wins.
_table("followers (author bigint, grp int, follower bigint, PRIMARY KEY ((author, grp), follower))")
ADD_FOLLOWER = _query("INSERT INTO {keyspace}.followers (author, grp, follower) VALUES (?, ?, ?) USING TIMESTAMP ?")
REMOVE_FOLLOWER = _query(
    "DELETE FROM {keyspace}.followers USING TIMESTAMP ? WHERE author = ? AND grp = ? AND follower = ?"
)
FOLLOWERS = _query("SELECT follower FROM {keyspace}.followers WHERE author = ? AND grp = ? AND follower >= ? LIMIT ?")

_table(
    "inboxes (reader bigint, id bigint, author bigint, opened bigint STATIC, completed bigint STATIC, "
    "last_read bigint STATIC, size int STATIC, floor bigint STATIC, PRIMARY KEY (reader, id)) "
    "WITH CLUSTERING ORDER BY (id DESC)"
)
_HEAD = "reader, opened, completed, last_read, size, floor"
HEADS = _query(f"SELECT DISTINCT {_HEAD} FROM {{keyspace}}.inboxes WHERE reader IN ?")
HEAD_AND_NEWEST = _query(f"SELECT id, author, {_HEAD} FROM {{keyspace}}.inboxes WHERE reader = ? LIMIT ?")
HEAD_AND_OLDER = _query(f"SELECT id, author, {_HEAD} FROM {{keyspace}}.inboxes WHERE reader = ? AND id < ? LIMIT ?")
ENTRIES = _query("SELECT id FROM {keyspace}.inboxes WHERE reader = ? AND id > ? LIMIT ?")
ADD_ENTRY = _query("UPDATE {keyspace}.inboxes SET author = ? WHERE reader = ? AND id = ?")
DELIVER = _query("UPDATE {keyspace}.inboxes SET size = ?, author = ? WHERE reader = ? AND id = ?")
SET_SIZE = _query("UPDATE {keyspace}.inboxes SET size = ? WHERE reader = ?")
OPEN_INBOX = _query("UPDATE {keyspace}.inboxes SET opened = ?, last_read = ? WHERE reader = ?")
COMPLETE_INBOX = _query("UPDATE {keyspace}.inboxes SET completed = ? WHERE reader = ?")
NOTE_READ = _query("UPDATE {keyspace}.inboxes SET last_read = ? WHERE reader = ?")
# Written with itself as the timestamp, a floor can only rise.
RAISE_FLOOR = _query("UPDATE {keyspace}.inboxes USING TIMESTAMP ? SET floor = ? WHERE reader = ?")
CUT_INBOX = _query("DELETE FROM {keyspace}.inboxes WHERE reader = ? AND id <= ?")
DROP_INBOX = _query("DELETE FROM {keyspace}.inboxes WHERE reader = ?")

# A replayed record does no harm, so its tombstone need not be kept.
_table(
    "outbox (stretch bigint, at bigint, ticket bigint, record blob, PRIMARY KEY (stretch, at, ticket)) "
    "WITH gc_grace_seconds = 0 AND default_time_to_live = 604800"
)
ADD_RECORD = _query("INSERT INTO {keyspace}.outbox (stretch, at, ticket, record) VALUES (?, ?, ?, ?)")
DELETE_RECORD = _query("DELETE FROM {keyspace}.outbox WHERE stretch = ? AND at = ? AND ticket = ?")
RECORDS = _query("SELECT stretch, at, ticket, record FROM {keyspace}.outbox WHERE stretch IN ? AND at > ? AND at <= ?")
