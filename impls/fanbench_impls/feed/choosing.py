"""Lets a strategy choose which followers get a post.

A follower who is passed over loses their inbox, so that none is left with a gap. Their next read rebuilds it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fanbench_impls.feed.ports import Entry, UserId
from fanbench_impls.feed.strategy import Parts, Strategy
from fanbench_impls.serving.work import count


class Follower(NamedTuple):
    id: UserId
    away_s: float
    """The time since they last read their feed."""


PushesTo = Callable[[Follower, Entry], bool]


def rule_of(strategy: type[Strategy], parts: Parts) -> PushesTo | None:
    """A worker makes an instance of a strategy only if it has the method."""
    rule: PushesTo | None = getattr(strategy(parts), "pushes_to", None) if hasattr(strategy, "pushes_to") else None
    return rule


async def chosen(parts: Parts, pushes_to: PushesTo, followers: Sequence[UserId], entry: Entry) -> list[UserId]:
    """A follower who has no inbox is not asked about, since the rebuild will find the post."""
    last_reads_ms = await parts.store.inboxes.last_reads(followers)
    now_ms, kept, passed_over = parts.clock(), list[UserId](), list[UserId]()
    for follower, last_read_ms in last_reads_ms.items():
        is_wanted = pushes_to(Follower(follower, max(0, now_ms - last_read_ms) / 1000), entry)
        if is_wanted is None:
            raise TypeError("pushes_to returned None, and must return True or False")
        (kept if is_wanted else passed_over).append(follower)
    if passed_over:
        await parts.store.inboxes.drop(passed_over)
        count("inboxes_dropped", len(passed_over))
    count("inboxes_skipped", len(followers) - len(kept))
    return kept
