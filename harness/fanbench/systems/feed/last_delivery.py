"""Times a celebrity's post to its last delivery, by the service's backlog."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fanbench.analysis.metrics import floor_key
from fanbench.core.deployment import Stats
from fanbench.core.summary import Metric
from fanbench.core.units import NS_PER_S
from fanbench.systems.evidence import Backlog
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.feed.oracle import NO_ID

LAST_DELIVERY = Metric("last_delivery", "celebrity post, last delivery", "ms", kind="freshness")


def last_delivery(seed: Seed, writes: NDArray[np.void], backlog: Backlog, stats: Stats | None) -> dict[str, float]:
    """Returns the longest time from a post until the backlog was seen empty, and the least that it can have been.

    A contender that pulls these posts has no such time.
    """
    passive = dict(zip(seed.passive_authors.tolist(), seed.passive_counts.tolist(), strict=True))
    published = writes[writes["post_id"] != NO_ID]
    posts = published[np.isin(published["actor"], seed.passive_authors)]
    if not len(posts) or not backlog or backlog[-1][1] or stats is None:
        return {}
    deliveries = stats.work.get("inbox_writes", 0) + stats.work.get("inboxes_skipped", 0)
    # In a small dataset the deliveries to active users may outnumber these. Follows change, so they are estimated.
    to_active = np.bincount(seed.followees, minlength=published["actor"].max() + 1)[published["actor"]].sum()
    if deliveries - to_active < min(passive[author] for author in posts["actor"].tolist()) / 2:
        return {}
    sent_s, acknowledged_s = ((posts[name] / NS_PER_S).tolist() for name in ("sent_ns", "acknowledged_ns"))
    highs_s, lows_s = [], []
    for sent, acknowledged in zip(sent_s, acknowledged_s, strict=True):
        # A sample is timed by its reply, so it was taken at some moment since the one before it.
        later = [(asked, told, size) for (asked, _), (told, size) in pairwise(backlog) if asked >= acknowledged]
        empty_s = next((told for _, told, size in later if not size), backlog[-1][0])
        # The backlog does not tell deliveries apart, so after a later post it may hold that one's alone.
        alone_until_s = min((other for other in sent_s if other > acknowledged), default=math.inf)
        busy_s = max((asked for asked, told, _ in later if told < min(empty_s, alone_until_s)), default=sent)
        highs_s.append(empty_s - sent)
        lows_s.append(busy_s - sent)
    key = LAST_DELIVERY.key
    return {key: round(1000 * max(highs_s), 1), floor_key(key): round(1000 * max(lows_s), 1)}
