"""Long lists of followers, and the passive users who fill them."""

import asyncio
import random
from dataclasses import replace

import numpy as np
import pytest

from fanbench.systems.feed.dataset import build_dataset
from fanbench.systems.feed.spec import DatasetSpec
from fanbench_impls.feed.groups import _all_hashed, _hashed
from fanbench_impls.feed.ports import END_OF_TIME, Page

STAR, OTHER = 1, 2
on_redis = pytest.mark.parametrize(
    "store", ["redis", pytest.param("redis-cluster", marks=pytest.mark.slow)], indirect=True
)


async def members(followers, author, group, between_pages=None):
    found, cursor = [], None
    while cursor != 0:
        cursor, page = await followers.scan(author, group, cursor or 0, 500)
        assert len(page) <= 512
        found += page
        if between_pages:
            await between_pages()
    return found


def with_passive_users(tmp_path, counts):
    seed = build_dataset(DatasetSpec(users=8, mean_followers=2, posts_per_day=3, history_days=2), 7).seed
    seed = replace(seed, views_per_day=np.ones_like(seed.views_per_day), posts_per_day=seed.posts_per_day * 0)
    seed.save(tmp_path / "active.npz")
    seed = replace(seed, passive_authors=np.array([STAR, OTHER], np.int32), passive_counts=np.array(counts))
    seed.save(tmp_path / "passive.npz")
    return seed


def test_an_array_of_followers_is_hashed_as_each_would_be():
    followers = np.random.default_rng(1).integers(1, 2**31, 2_000, dtype=np.int32)
    for places in (1, 3, 10_000):
        assert _all_hashed(followers, places).tolist() == [_hashed(each, places) for each in followers.tolist()]


@on_redis
@pytest.mark.parametrize("variant", ["push", "grouped"])
def test_a_scan_yields_all_who_stay_while_others_come_and_go(open_feed, variant, store, tmp_path):
    seed = with_passive_users(tmp_path, [2_400, 0])
    feed = open_feed(variant, dataset_file=tmp_path / "passive.npz", group_size=1_200)
    followers, chance = feed.store.followers, random.Random(1)
    group, capacity = (1, 10_000) if variant == "grouped" else (0, None)
    everyone = set(feed.run(members(followers, STAR, group)))
    others, stayed, rounds = int(seed.follower_counts()[STAR]) - len(everyone), set(everyone), iter(range(3))

    async def churn():
        if next(rounds, None) is None:
            return
        gone = chance.sample(sorted(everyone), 100)
        come = gone[:50] + [chance.randrange(3_000, 2 ** chance.choice([13, 33, 63])) for _ in range(400)]
        await asyncio.gather(*(followers.remove(STAR, each, None if capacity else 0) for each in gone * 2))
        await asyncio.gather(*(followers.add(STAR, each, group, capacity) for each in come * 2))
        stayed.difference_update(gone)
        everyone.difference_update(gone)
        everyone.update(come)

    assert stayed < set(feed.run(members(followers, STAR, group, churn)))
    assert feed.run(members(followers, STAR, group)) == sorted(everyone)
    assert feed.run(followers.count(STAR)) == others + len(everyone)


@on_redis
@pytest.mark.parametrize("variant", ["push", "pull", "hybrid", "grouped", "grouped-hash", "adaptive"])
def test_passive_users_are_as_those_who_followed_through_the_api(open_feed, variant, store, tmp_path):
    seed = with_passive_users(tmp_path, [11, 4])
    # The same authors are pulled with and without the passive users.
    settings = {"group_size": 4, "celebrity_threshold": 1}
    loaded = open_feed(variant, dataset_file=tmp_path / "passive.npz", **settings)
    built = open_feed(variant, dataset_file=tmp_path / "active.npz", **settings)
    for users, authors in seed.passive_ranges():
        for user in users:
            built.follow(user, *authors.tolist())
    built.drain()
    passive = range(seed.id_limit, seed.id_limit + 12)

    def state(feed):
        async def read(store):
            inboxes = [await store.inboxes.read(user, Page(END_OF_TIME, 99), feed.now_ms, 0) for user in passive]
            sizes = (await store.followers.groups(STAR)).sizes
            return inboxes, sizes, {group: await members(store.followers, STAR, group) for group in sizes}

        return feed.run(read(feed.store)), [feed.whole_feed(user) for user in passive]

    assert state(loaded) == state(built)
    for feed in (loaded, built):
        feed.unfollow(passive[1], STAR)
        feed.follow(passive[2], passive[9])
        posts = [feed.publish(STAR), feed.publish(passive[9])]
        feed.drain()
        assert feed.page(passive[2], 2)[0] == posts[::-1]
        assert posts[0] not in feed.whole_feed(passive[1])
    assert state(loaded) == state(built)
