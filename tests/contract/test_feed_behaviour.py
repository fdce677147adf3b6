import time
from dataclasses import replace

import numpy as np
import pytest

from fanbench.systems.feed.api.contract import NewPost
from fanbench.systems.feed.dataset import build_dataset
from fanbench.systems.feed.spec import DatasetSpec
from fanbench_impls.feed.ports import END_OF_TIME, FanOut, Page, Relation

STAR = 1


def test_paging_while_posts_arrive_gives_each_earlier_post_once(open_feed, variant):
    feed = open_feed(variant, celebrity_threshold=1, inbox_size=10)
    earlier = [feed.publish(STAR) for _ in range(50)]
    feed.follow(2, STAR)
    feed.drain()
    seen, cursor = feed.page(2, 7)
    while cursor:
        feed.publish(STAR)
        feed.drain()
        more, cursor = feed.page(2, 7, cursor)
        seen += more
    assert seen == earlier[::-1]


def test_crossing_the_threshold_either_way_loses_and_doubles_nothing(open_feed, variant):
    feed = open_feed(variant, celebrity_threshold=3)
    posts = []
    for change in (
        lambda: feed.follow(2, STAR, STAR),
        lambda: feed.follow(3, STAR),
        lambda: feed.follow(4, STAR, STAR),
        lambda: feed.unfollow(4, STAR),
        lambda: feed.follow(5, STAR),
    ):
        change()
        posts.insert(0, feed.publish(STAR))
        feed.drain()
        assert feed.whole_feed(2) == posts
    assert feed.whole_feed(5) == posts
    assert feed.whole_feed(4) == []


def test_two_processes_under_a_frozen_clock_give_distinct_ids(open_feed, variant):
    feed = open_feed(variant)
    apis = [feed.feed, feed.run(feed.another_api())]
    assert len({feed.run(apis[user % 2].publish(user, NewPost("same"))) for user in range(1, 51)}) == 50


def test_a_long_run_of_hidden_posts_does_not_end_the_feed(open_feed, variant):
    feed = open_feed(variant)
    feed.follow(9, 1, 2)
    wanted = [feed.publish(1) for _ in range(3)]
    for _ in range(150):
        feed.publish(2)
    feed.drain()
    feed.relate(9, 2, Relation.BLOCK)
    assert feed.page(9) == (wanted[::-1], None)


def test_work_counts_show_each_idea(open_feed, variant):
    feed = open_feed(variant, celebrity_threshold=5, group_size=2)
    for reader in range(10, 15):
        feed.follow(reader, STAR)
    feed.follow(10, 2)
    feed.drain()
    feed.publish(STAR)
    feed.publish(2)
    assert feed.backlog() == {"pull": 0, "hybrid": 1}.get(variant, 6)
    feed.drain()
    assert feed.stats().work["inbox_writes"] == {"pull": 0, "hybrid": 1}.get(variant, 6)


def test_calls_side_by_side_are_one_round_trip_on_every_real_store(open_feed, store):
    if store[0] in ("memory", "memory-log"):
        pytest.skip("its reads make none")
    for variant, round_trips in (("push", 2), ("pull", 4)):
        feed = open_feed(variant, post_cache_bytes=0, timeline_cache_bytes=0)
        feed.follow(2, STAR, 3)
        feed.publish(STAR)
        feed.publish(3)
        feed.drain()
        feed.page(2)
        assert feed.stats().by_operation["read_feed"]["round_trips"] == round_trips


def test_the_page_cache_lives_by_the_injected_clock(open_feed, variant):
    feed = open_feed(variant, page_cache_s=60)
    feed.follow(2, STAR)
    assert feed.page(2) == ([], None)
    post = feed.publish(STAR)
    feed.drain()
    feed.now_ms += 59_999
    assert feed.page(2) == ([], None)
    feed.now_ms += 1
    assert feed.page(2) == ([post], None)
    feed.unfollow(2, STAR)
    assert feed.page(2) == ([], None)
    assert (feed.stats().work["page_hits"], feed.stats().work["page_lookups"]) == (1, 4)


@pytest.mark.parametrize("settings", [{"skip_inactive_after_s": 60}, {"inbox_life_s": 60}])
def test_an_absent_reader_is_skipped_and_then_rebuilt(open_feed, settings):
    feed = open_feed("push", **settings)
    feed.follow(2, STAR)
    feed.follow(3, STAR)
    feed.drain()
    rebuilds = feed.stats().apart["rebuild"]["rebuilds"]
    feed.now_ms += 40_000
    feed.page(2)
    feed.now_ms += 40_000
    posts = [feed.publish(STAR), feed.publish(STAR)]
    feed.drain()
    assert feed.stats().by_operation["publish"]["inbox_writes"] == 2
    assert feed.stats().by_operation["publish"]["inboxes_skipped"] == 2
    assert feed.whole_feed(3) == feed.whole_feed(2) == posts[::-1]
    assert feed.stats().apart["rebuild"]["rebuilds"] == rebuilds + 1


def test_sequential_groups_fill_reuse_and_merge(open_feed):
    feed = open_feed("grouped", group_size=10)
    for reader in range(100, 130):
        feed.follow(reader, STAR)
    assert feed.group_sizes(STAR) == {0: 10, 1: 10, 2: 10}
    for reader in (100, 101, 102, 110, 111, 112, 113):
        feed.unfollow(reader, STAR)
    feed.follow(200, STAR)
    assert feed.group_sizes(STAR) == {0: 7, 1: 7, 2: 10}
    for reader in range(201, 205):
        feed.follow(reader, STAR)
    assert feed.group_sizes(STAR) == {0: 7, 1: 10, 2: 10, 3: 1}
    feed.unfollow(103, STAR)
    feed.drain()
    assert feed.group_sizes(STAR) == {0: 7, 1: 10, 2: 10}
    feed.unfollow(204, STAR)
    assert feed.group_sizes(STAR) == {0: 6, 1: 10, 2: 10}


def test_a_follower_moved_during_a_fan_out_still_gets_the_post(open_feed):
    feed = open_feed("grouped", group_size=10)
    for reader in range(100, 111):
        feed.follow(reader, STAR)
    feed.drain()
    post = feed.publish(STAR)
    feed.complete(*feed.take())
    first, second = feed.take()
    assert (first.job, second.job) == (FanOut((post, STAR), 0), FanOut((post, STAR), 1))
    feed.complete(first)
    for reader in range(100, 104):
        feed.unfollow(reader, STAR)
    while feed.backlog() > 1:
        for claim in feed.take():
            feed.complete(claim)
    assert feed.group_sizes(STAR) == {0: 7}
    feed.complete(second)
    assert feed.whole_feed(110) == [post]


def test_hash_groups_spread_a_small_author_thin(open_feed):
    feed = open_feed("grouped-hash")
    for reader in range(100, 112):
        feed.follow(reader, STAR)
    assert sorted(feed.group_sizes(STAR)) == [0, 1, 2]


def test_the_job_of_a_dead_worker_is_redelivered_and_counted_apart(open_feed, store):
    feed = open_feed("push", job_lease_s=0.1)
    if store[0] == "memory":
        pytest.skip("its workers cannot die alone")
    feed.follow(2, STAR)
    feed.drain()
    post = feed.publish(STAR)
    [abandoned] = feed.take()
    time.sleep(0.15)
    feed.drain()
    assert feed.whole_feed(2) == [post]
    assert feed.stats().apart["redelivery"]["inbox_writes"] == 1
    assert feed.stats().work["inbox_writes"] == 0
    feed.complete(abandoned)
    assert (feed.whole_feed(2), feed.backlog()) == ([post], 0)


def test_bulk_loading_equals_seeding_through_the_api(open_feed, variant, tmp_path):
    spec = DatasetSpec(users=30, mean_followers=5, celebrities=[20], posts_per_day=2, history_days=2)
    seed = build_dataset(spec, 7).seed
    # As through the API, where nobody's habits are known.
    seed = replace(seed, views_per_day=np.ones_like(seed.views_per_day), posts_per_day=seed.posts_per_day * 0)
    seed.save(tmp_path / "dataset.npz")
    settings = {"inbox_size": 10, "celebrity_threshold": 12, "group_size": 4}
    loaded = open_feed(variant, dataset_file=tmp_path / "dataset.npz", **settings)
    built = open_feed(variant, **settings)
    for reader, author in zip(seed.followers.tolist(), seed.followees.tolist(), strict=True):
        built.follow(reader, author)
    built.drain()
    same_post = {0: 0}
    for post_id, author in zip(seed.post_ids.tolist(), seed.post_authors.tolist(), strict=True):
        same_post[built.publish(author)] = post_id
        built.drain()

    def state(feed, user, renumber):
        async def read():
            store = feed.store
            entries, floor = await store.inboxes.read(user, Page(END_OF_TIME, 99), feed.now_ms, 0) or ([], 0)
            groups = await store.followers.groups(user)
            # With several lanes, the current group is of whichever was joined last.
            groups = groups._replace(current=0) if feed.settings.group_zones > 1 else groups
            members = {group: sorted((await store.followers.scan(user, group, 0, 99))[1]) for group in groups.sizes}
            inbox = [(renumber(post), author) for post, author in entries], renumber(floor)
            return inbox, groups, members, await store.celebrities.includes(user)

        return feed.run(read()), [renumber(post) for post in feed.whole_feed(user)]

    users = sorted({*seed.followers.tolist(), *seed.followees.tolist()})
    expected = [state(built, user, same_post.get) for user in users]
    assert [state(loaded, user, int) for user in users] == expected
    assert max(len(feed) for _, feed in expected) > settings["inbox_size"]
