"""Encodes the social product's requests."""

from urllib.parse import quote_plus

import msgspec
import numpy as np

from fanbench.core.trace import PLACEHOLDER
from fanbench.generator.uploads import encode_upload
from fanbench.systems.feed import requests as feed
from fanbench.systems.feed.api.contract import NewPost
from fanbench.systems.feed.requests import with_body, without_body
from fanbench.systems.feed.spec import Operation as FeedOperation
from fanbench.systems.feed.texts import TRACED, text_of
from fanbench.systems.social.api.contract import NewMedia, NewText, media_id_of
from fanbench.systems.social.api.seed import COMMENT_TEXT
from fanbench.systems.social.dataset import Dataset
from fanbench.systems.social.spec import KIND_OF, Operation
from fanbench.systems.social.texts import Query, hashtag, query_of

_GETS: dict[int, bytes] = {
    Operation.read_ranked: b"/v1/feed/ranked",
    Operation.ranked_more: b"/v1/feed/ranked?cursor=" + PLACEHOLDER,
    Operation.read_tray: b"/v1/stories/tray",
    Operation.read_trending: b"/v1/trending",
    Operation.read_explore: b"/v1/explore",
}


def search_target(query: Query) -> str:
    return f"/v1/search?q={quote_plus(query.text)}" + "&order=top" * query.by_weight


def media_id(uploader: int, row: int) -> str:
    """Returns the id of what the request in this row asked to upload."""
    return media_id_of(uploader, f"m{row}")


def media_content(row: int, size: int) -> bytes:
    """Returns random bytes, which compress as badly as pictures do."""
    return np.random.default_rng(row).bytes(size)


def encode(dataset: Dataset, operation: int, row: int, actor: int, subject: int) -> bytes:
    """A post's subject is 1 more than the row that asked to upload its media, or 0."""
    if operation == FeedOperation.publish:
        post = {"text": dataset.texts.draft(TRACED, row).text}
        body = NewPost(post["text"], [media_id(actor, subject - 1)]) if subject else post
        return with_body(b"posts", actor, msgspec.json.encode(body))
    if operation < Operation.like:
        return feed.encode(operation, row, actor, subject)
    post_ids = dataset.feed.seed.post_ids
    match operation:
        case Operation.unlike:
            return without_body(b"DELETE /v1/posts/%d/likes" % post_ids[subject], actor)
        case Operation.like | Operation.share | Operation.save | Operation.comment:
            text = msgspec.json.encode(NewText(COMMENT_TEXT)) if operation == Operation.comment else b""
            kind = KIND_OF[Operation(operation)].name.encode()
            return with_body(b"posts/%d/%b" % (post_ids[subject], kind), actor, text)
        case Operation.post_story:
            return with_body(b"stories", actor, b'{"text":"%b"}' % text_of(TRACED, row))
        case Operation.view_story:
            return with_body(b"stories/%d/views" % dataset.engagement.story_ids[subject], actor, b"")
        case Operation.request_upload:
            return with_body(b"media", actor, msgspec.json.encode(NewMedia(f"m{row}")))
        case Operation.upload:
            return encode_upload(media_content(subject, dataset.spec.media_size))
        case Operation.read_post:
            target = b"/v1/posts/%d" % post_ids[subject]
        case Operation.read_profile:
            target = b"/v1/users/%d" % subject
        case Operation.read_hashtag:
            target = b"/v1/hashtags/%b/posts" % hashtag(subject).encode()
        case Operation.read_mentions:
            target = b"/v1/users/%d/mentions" % actor
        case Operation.search:
            target = search_target(query_of(row)).encode()
        case _:
            target = _GETS[operation]
    return without_body(b"GET " + target, actor)
