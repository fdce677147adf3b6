"""A strategy that chooses who gets a post, on every store."""

import random

import pytest

from contract import test_feed_model as model
from support import choosy_feeds

FILE = choosy_feeds.__file__
FICKLE = [
    "Fickle",
    *(pytest.param(f"Fickle{base}", marks=pytest.mark.slow) for base in ("Hybrid", "Grouped", "Adaptive")),
]


def test_a_follower_who_was_passed_over_gets_no_write_and_misses_no_post(open_feed):
    feed = open_feed(f"{FILE}:Recent")
    for reader in (2, 3, 4):
        feed.follow(reader, 1)
    feed.drain()
    feed.now_ms += 20_000_000
    feed.page(3)
    posts = []
    for _ in range(2):
        posts.insert(0, feed.publish(1))
        feed.drain()
    counts = feed.stats().by_operation["publish"]
    assert (counts["inbox_writes"], counts["inboxes_dropped"], counts["inboxes_skipped"]) == (2, 2, 4)
    assert [feed.whole_feed(reader) for reader in (2, 3, 4)] == [posts] * 3
    feed.publish(1)
    feed.drain()
    assert feed.stats().by_operation["publish"]["inbox_writes"] == 2 + 3


@pytest.mark.slow
@pytest.mark.parametrize("name", FICKLE)
def test_any_rule_matches_the_model(name, store):
    model.test_any_sequence_of_operations_matches_the_model(f"{FILE}:{name}", store)


@pytest.mark.parametrize("name", FICKLE)
def test_any_rule_survives_races(name, open_feed):
    model.check_a_race(open_feed, f"{FILE}:{name}", random.Random(name))
