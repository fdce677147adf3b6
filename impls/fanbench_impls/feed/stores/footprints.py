"""Estimates the room that each store takes for a dataset. The figures are rounded from measurements."""

from collections.abc import Mapping
from typing import NamedTuple

from fanbench.core.footprint import Footprint
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.strategy import Layout
from fanbench_impls.provider import API


class _Holder(NamedTuple):
    """A server, or each API process, with the bytes that it takes for one of each thing."""

    name: str
    user: int
    follow: int
    """Where there are inboxes, a follow is kept on the author's side too."""
    post: int
    inbox: int
    entry: int
    on_disk: bool = False


_REDIS = _Holder("redis", user=90, follow=6, post=400, inbox=155, entry=19)
_POSTGRES = _Holder("postgres", user=0, follow=100, post=400, inbox=100, entry=80, on_disk=True)
_HOLDERS = {
    "redis": [_REDIS],
    "redis-cluster": [_REDIS._replace(name="redis-cluster")],
    "postgres": [_POSTGRES, _POSTGRES._replace(name="postgres-replica")],
    "cassandra": [_Holder("cassandra", user=30, follow=20, post=300, inbox=50, entry=20, on_disk=True)],
    "memory-log": [
        _Holder("redis", user=0, follow=5, post=250, inbox=10, entry=5),
        _Holder(API, user=45, follow=5, post=500, inbox=20, entry=6),
    ],
    "memory": [_Holder(API, user=300, follow=70, post=500, inbox=250, entry=8)],
}


def footprints(store: str, layout: Layout, settings: Settings, counts: Mapping[str, int]) -> dict[str, Footprint]:
    users, follows = counts["users"] + counts["passive_users"], counts["follows"] + counts["passive_follows"]
    # No celebrity is larger than the one whom all passive users follow.
    are_pulled = layout.listed_from is not None and counts["passive_users"] >= layout.listed_from
    entries = counts["entries"] + (0 if are_pulled else counts["passive_entries"])
    found = {}
    for holder in _HOLDERS.get(store, ()):
        size = users * holder.user + follows * holder.follow + counts["posts"] * holder.post
        if layout.inboxes:
            size += users * holder.inbox + follows * holder.follow + entries * holder.entry
        size *= settings.api_processes if holder.name == API and store != "memory" else 1
        found[holder.name] = Footprint(disk_bytes=size) if holder.on_disk else Footprint(memory_bytes=size)
    return found
