"""The `[dataset]` table of a social workload, and the operations that it adds to the feed's."""

from enum import IntEnum, auto
from typing import Annotated

from msgspec import Meta

from fanbench.core.units import Share, Size
from fanbench.systems.feed import spec as feed
from fanbench.systems.social.api.contract import MAX_MEDIA_BYTES, Kind
from fanbench.systems.social.api.settings import Feature

LIKE_STORM = "like_storm"


class Operation(IntEnum):
    """These are numbered on from the feed's."""

    like = len(feed.Operation)
    unlike = auto()
    comment = auto()
    share = auto()
    save = auto()
    read_post = auto()
    read_profile = auto()
    read_hashtag = auto()
    read_mentions = auto()
    read_ranked = auto()
    ranked_more = auto()
    post_story = auto()
    view_story = auto()
    read_tray = auto()
    read_trending = auto()
    read_explore = auto()
    search = auto()
    request_upload = auto()
    upload = auto()


KIND_OF = {
    Operation.like: Kind.likes,
    Operation.unlike: Kind.likes,
    Operation.comment: Kind.comments,
    Operation.share: Kind.shares,
    Operation.save: Kind.saves,
}
READS = [each for each in Operation if each.name.startswith("read_")] + [Operation.ranked_more, Operation.search]
OPERATIONS_OF: dict[Feature, list[Operation]] = {
    "engagement": [each for each in Operation if each <= Operation.read_mentions],
    "ranking": [Operation.read_ranked, Operation.ranked_more],
    "stories": [Operation.post_story, Operation.view_story, Operation.read_tray],
    "trending": [Operation.read_trending],
    "explore": [Operation.read_explore],
    "search": [Operation.search],
    "media": [Operation.request_upload, Operation.upload],
}


class DatasetSpec(feed.DatasetSpec, frozen=True, kw_only=True):
    likes_per_user: Annotated[float, Meta(ge=0, le=1_000)] = 20.0
    """The likes in the history. A tenth as many comments, and fewer shares and saves, come with them."""
    stories_per_day: Annotated[float, Meta(ge=0, le=100)] = 0.3
    private_share: Share = 0.05
    long_post_share: Share = 0.05
    """The share of posts that are too long for one segment."""
    media_size: Size = 100_000

    def __post_init__(self) -> None:
        if self.passive_users:
            raise ValueError('passive_users is for system = "feed"')
        if not 0 < self.media_size <= MAX_MEDIA_BYTES:
            raise ValueError("media_size must be from 1 byte to 32MiB")
