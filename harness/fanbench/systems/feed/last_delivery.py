"""Times a celebrity's post to its last delivery, by the service's backlog."""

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
    posts = writes[(writes["post_id"] != NO_ID) & np.isin(writes["actor"], seed.passive_authors)]
    if not len(posts) or not backlog or backlog[-1][1] or stats is None:
        return {}
    deliveries = stats.work.get("inbox_writes", 0) + stats.work.get("inboxes_skipped", 0)
    if deliveries < min(passive[author] for author in posts["actor"].tolist()):
        return {}
    sent_s, acknowledged_s = ((posts[name] / NS_PER_S).tolist() for name in ("sent_ns", "acknowledged_ns"))
    highs_s, lows_s = [], []
    for sent, acknowledged in zip(sent_s, acknowledged_s, strict=True):
        # A sample is timed by its reply, so it was taken at some moment since the one before it.
        later = [(asked, told, size) for (asked, _), (told, size) in pairwise(backlog) if asked >= acknowledged]
        empty_s = next((told for _, told, size in later if not size), backlog[-1][0])
        busy_s = max((asked for asked, told, _ in later if told < empty_s), default=sent)
        # The backlog does not tell overlapping deliveries apart, so they are timed from the latest post.
        latest_s = max(other for other in sent_s if other <= busy_s)
        highs_s.append(empty_s - latest_s)
        lows_s.append(busy_s - latest_s)
    key = LAST_DELIVERY.key
    return {key: round(1000 * max(highs_s), 1), floor_key(key): round(1000 * max(lows_s), 1)}
