"""Counts what a feed's dataset will hold, without making it."""

from collections.abc import Iterable

from fanbench.core.footprint import DatasetSize, Footprint
from fanbench.core.workload import Event
from fanbench.systems.feed.api.settings import Settings
from fanbench.systems.feed.dataset import CELEBRITY_ACTIVITY
from fanbench.systems.feed.scaling import passive_deliveries
from fanbench.systems.feed.spec import DatasetSpec

# Bytes at the harness's peak, as it generates and seeds, and in the dataset's file. Passive users take none.
_IN_MEMORY = {"users": 200, "follows": 55, "posts": 400}
_ON_DISK = {"users": 16, "follows": 8, "posts": 150}


def size_of(spec: DatasetSpec, settings: Settings, events: Iterable[Event]) -> DatasetSize:
    """The entries are those of inboxes to which every post is pushed."""
    posts_each = spec.posts_per_day * spec.history_days
    follows = max(spec.users * spec.mean_followers, sum(spec.active_followers))
    passive_users, passive_follows = max(spec.passive_followers, default=0), sum(spec.passive_followers)
    # A celebrity's few posts are a matter of chance, so a standard deviation is added.
    celebrity_posts = posts_each * CELEBRITY_ACTIVITY
    celebrity_posts += celebrity_posts**0.5
    passive_entries = passive_follows * celebrity_posts + sum(passive_deliveries(spec, events))
    counts = {
        "users": spec.users,
        "follows": round(follows),
        "posts": round(spec.users * posts_each),
        "entries": round(min(follows * posts_each, spec.users * settings.inbox_size)),
        "passive_users": passive_users,
        "passive_follows": passive_follows,
        "passive_entries": round(min(passive_entries, passive_users * settings.inbox_size)),
    }
    own = Footprint(*(sum(counts[name] * each for name, each in sizes.items()) for sizes in (_IN_MEMORY, _ON_DISK)))
    return DatasetSize(counts, own, ["dataset.passive_users"] if passive_users else [])
