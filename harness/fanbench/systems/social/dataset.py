"""The feed's dataset with texts that can be searched, and the engagement and stories of its history."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from fanbench.core.errors import InputError
from fanbench.core.workload import Workload
from fanbench.systems.feed import dataset as feed
from fanbench.systems.feed.dataset import PRESENT_MS
from fanbench.systems.feed.texts import SEEDED, text_of
from fanbench.systems.repeats import LastBuilt
from fanbench.systems.social.api.contract import STORY_LIFE_MS, Kind
from fanbench.systems.social.api.seed import REACTION, Engagement
from fanbench.systems.social.preferences import Preferences, posted_ms
from fanbench.systems.social.spec import DatasetSpec, Operation
from fanbench.systems.social.texts import Draft, Texts

MAX_POSTS, MAX_LIKES, MAX_STORIES = 500_000, 10_000_000, 1_000_000

_AS_MANY_AS_LIKES = {Kind.likes: 1.0, Kind.comments: 0.1, Kind.shares: 0.04, Kind.saves: 0.06}
_VERIFIED_SHARE = 0.01
# So that some stories end during every trial.
_ENDING_SHARE, _ENDING_WITHIN_MS = 0.02, 60_000


def postings_of(posts: Iterable[tuple[int, Draft]]) -> defaultdict[str, set[int]]:
    """Returns the ids of the posts that have each term."""
    postings: defaultdict[str, set[int]] = defaultdict(set)
    for post_id, draft in posts:
        for term in draft.terms:
            postings[term].add(post_id)
    return postings


@dataclass(frozen=True)
class Dataset:
    feed: feed.Dataset
    spec: DatasetSpec
    engagement: Engagement
    texts: Texts
    drafts: list[Draft]
    preferences: Preferences

    @cached_property
    def private(self) -> frozenset[int]:
        return frozenset(self.engagement.private.tolist())

    @cached_property
    def is_public(self) -> NDArray[np.bool_]:
        """Marks the seeded posts whose authors are public."""
        return ~np.isin(self.feed.seed.post_authors, self.engagement.private)

    @cached_property
    def likes(self) -> NDArray[np.void]:
        return self.engagement.likes()

    @cached_property
    def postings(self) -> defaultdict[str, set[int]]:
        """Returns the ids of the public seeded posts that have each term."""
        ids = self.feed.seed.post_ids.tolist()
        return postings_of((ids[post], self.drafts[post]) for post in np.flatnonzero(self.is_public).tolist())

    @cached_property
    def hot_post(self) -> int:
        """Returns the post that a like storm goes to, which is the newest public one."""
        return int(np.flatnonzero(self.is_public)[-1]) if self.is_public.any() else 0

    def digest(self) -> bytes:
        parts = (getattr(self.engagement, part.name).tobytes() for part in fields(self.engagement))
        return hashlib.sha256(b"".join(parts)).digest()


_LAST: LastBuilt[Dataset] = LastBuilt()


def dataset_of(workload: Workload) -> Dataset:
    spec = msgspec.convert(workload.dataset, DatasetSpec)
    plain = feed.dataset_of(workload, workload.load.per_second.get(Operation.read_ranked.name, 0))
    return _LAST.get((spec, workload.seed, plain), lambda: _with_engagement(plain, spec, workload.seed))


def _with_engagement(plain: feed.Dataset, spec: DatasetSpec, seed: int) -> Dataset:
    random = np.random.default_rng([seed, 5])
    users, posts = plain.users, len(plain.seed.post_ids)
    likes, stories = round(len(users) * spec.likes_per_user), max(1, round(len(users) * spec.stories_per_day))
    sizes = [("posts", posts, MAX_POSTS), ("likes", likes, MAX_LIKES), ("stories", stories, MAX_STORIES)]
    for what, size, most in sizes:
        if size > most:
            raise InputError(f"the history would hold {size:,} {what}, over the social product's limit of {most:,}")
    if not posts:
        raise InputError("the history has no post to react to; raise dataset.history_days or dataset.posts_per_day")
    texts = Texts(users, spec.long_post_share)
    drafts = [texts.draft(SEEDED, number) for number in range(posts)]
    post_texts = np.array([draft.text.encode() for draft in drafts], np.bytes_)
    plain = replace(plain, seed=replace(plain.seed, post_texts=post_texts))
    private = np.setdiff1d(users[random.random(len(users)) < spec.private_share], plain.celebrities)
    verified = np.union1d(users[random.random(len(users)) < _VERIFIED_SHARE], plain.celebrities).astype(np.int32)
    preferences = Preferences(plain, drafts, verified, random)
    reactions = _reactions(preferences, likes, posted_ms(plain.seed.post_ids), random)
    authors = plain.picker(plain.posting).draw(stories, random)
    story_texts = np.array([text_of(SEEDED, number) for number in range(stories)], np.bytes_)
    engagement = Engagement(reactions, private, verified, _story_ids(stories, random), authors, story_texts)
    return Dataset(plain, spec, engagement, texts, drafts, preferences)


def _reactions(
    preferences: Preferences, likes: int, posted: NDArray[np.int64], random: np.random.Generator
) -> NDArray[np.void]:
    parts = []
    for kind, share in _AS_MANY_AS_LIKES.items():
        users, posts = preferences.liked(round(likes * share), random)
        pairs = np.unique(users.astype(np.int64) << 32 | posts)
        parts.append(part := np.empty(len(pairs), REACTION))
        part["kind"], part["user"], part["post"] = kind, pairs >> 32, pairs & 0xFFFFFFFF
        part["at_ms"] = random.integers(posted[part["post"]], PRESENT_MS)
    reactions = np.concatenate(parts)
    return reactions[np.argsort(reactions["at_ms"], kind="stable")]


def _story_ids(count: int, random: np.random.Generator) -> NDArray[np.int64]:
    left_ms = random.integers(1, np.where(random.random(count) < _ENDING_SHARE, _ENDING_WITHIN_MS, STORY_LIFE_MS))
    return feed.ids_at(np.sort(PRESENT_MS - STORY_LIFE_MS + left_ms))
