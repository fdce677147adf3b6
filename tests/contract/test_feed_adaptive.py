import pytest

from fanbench.systems.feed.dataset import build_dataset
from fanbench.systems.feed.spec import DatasetSpec
from fanbench_impls.feed.pairs import pulled_by
from fanbench_impls.feed.ports import END_OF_TIME, Page

LOUD, QUIET, READER = 1, 2, 9


def pulled(feed, reader):
    return sorted(feed.run(feed.store.relations.sources(pulled_by(reader))))


def view(feed, times):
    for _ in range(times):
        feed.now_ms += 1_000
        page, _ = feed.page(READER, 100)
    return page


@pytest.fixture
def feed(open_feed):
    """Five posts against two views have just moved LOUD to the pulled side."""
    feed = open_feed("adaptive", review_after_views=2, push_cost=1)
    feed.follow(READER, LOUD, QUIET)
    view(feed, 1)
    feed.posts = [feed.publish(author) for author in (QUIET, *[LOUD] * 5)][::-1]
    feed.drain()
    assert pulled(feed, READER) == []
    view(feed, 2)
    feed.drain()
    return feed


def test_an_author_who_posts_more_than_the_reader_looks_is_pulled(feed):
    assert pulled(feed, READER) == [LOUD]
    before = feed.stats().work["inbox_writes"]
    loud, quiet = feed.publish(LOUD), feed.publish(QUIET)
    assert view(feed, 1) == [loud, *feed.posts]
    feed.drain()
    assert feed.stats().work["inbox_writes"] == before + 1
    assert view(feed, 1) == [quiet, loud, *feed.posts]


def test_an_author_who_falls_silent_is_pushed_again_and_no_post_vanishes_meanwhile(feed):
    feed.posts.insert(0, feed.publish(LOUD))
    feed.drain()
    for _ in range(4):
        assert view(feed, 1) == feed.posts
    assert pulled(feed, READER) == []
    feed.drain()
    assert feed.group_sizes(LOUD) == {0: 1}
    assert feed.stats().apart["review"]["pairs_moved"] == 2


def test_reads_of_the_warm_up_do_not_make_a_reader_look_eager(feed):
    for _ in range(10):
        feed.now_ms += 1_000
        feed.run(feed.feed.read(READER, Page(END_OF_TIME, 20)))
    assert pulled(feed, READER) == [LOUD]


def test_an_unfollow_ends_the_pulling(feed):
    feed.unfollow(READER, LOUD)
    assert view(feed, 1) == feed.posts[-1:]
    feed.drain()
    assert (pulled(feed, READER), feed.group_sizes(LOUD)) == ([], {})


def test_a_dataset_starts_with_each_pair_on_its_cheaper_side_and_the_same_feeds(open_feed, tmp_path):
    seed = build_dataset(DatasetSpec(users=30, mean_followers=5, posts_per_day=2, history_days=2), 7).seed
    seed.save(path := tmp_path / "dataset.npz")
    adaptive = open_feed("adaptive", dataset_file=path, inbox_size=10, push_cost=3, review_after_views=1000)
    plain = open_feed("pull", dataset_file=path)
    pairs = list(zip(seed.followers.tolist(), seed.followees.tolist(), strict=True))
    cheaper_pulled = {pair for pair in pairs if seed.views_per_day[pair[0]] < 3 * seed.posts_per_day[pair[1]]}
    assert 0 < len(cheaper_pulled) < len(pairs)
    readers, authors = map(set, zip(*pairs, strict=True))
    assert {(reader, author) for reader in readers for author in pulled(adaptive, reader)} == cheaper_pulled
    assert sum(sum(adaptive.group_sizes(author).values()) for author in authors) == len(pairs) - len(cheaper_pulled)
    for reader in readers:
        assert adaptive.whole_feed(reader, 4) == plain.whole_feed(reader, 4)
