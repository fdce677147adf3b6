import asyncio
from types import SimpleNamespace

import numpy as np
import pytest

from fanbench.core.history import NoStatus
from fanbench.core.trace import Trace
from fanbench.generator.target import Target
from fanbench.generator.uploads import Uploader, encode_upload
from fanbench.systems.social.checks.ranking import ndcg
from fanbench_impls.social.explore.explorer import Explorer
from fanbench_impls.social.explore.routes import Explore
from fanbench_impls.social.explore.similar import Exact
from fanbench_impls.social.ranking.rankers import diversified


def test_ndcg_is_the_gain_as_a_share_of_the_best_orders():
    assert ndcg([True, True, False], 2) == 1
    assert ndcg([False, False, True], 1) == pytest.approx(0.5)
    assert ndcg([False] * 20 + [True], 1) == 0
    assert ndcg([True] * 20, 50) == pytest.approx(1)


def test_diversity_keeps_an_authors_posts_apart_and_loses_none():
    entries = list(enumerate("aaabcde"))
    assert "".join(author for _, author in diversified(entries)) == "abcdaea"
    assert sorted(diversified(entries)) == entries


def test_the_explorer_takes_an_unlike_that_overtook_its_like():
    explorer = Explorer(Exact(), 10, np.empty((0, 2), int), np.empty((0, 3), int), np.empty((0, 3), np.int16))
    shared = [(user, (1, 9), [5], 1, 0) for user in (1, 2)]
    asyncio.run(explorer.apply_events([*shared, (2, (2, 9), [], -1, 0), (2, (2, 9), [], 1, 0), (2, (3, 9), [], 1, 0)]))
    assert explorer.answer((1, [], 0, None, 10, True)) == ([[1_000_000, 3, 9]], [2])


def test_explore_stays_in_order_when_a_score_falls_between_two_rounds():
    async def explorer(question):
        _, _, _, after, asked, _ = question
        return [(1, 100, 7), (1, 5, 7)] if after else [(900 - at, 100 + at, 7) for at in range(asked)], []

    async def public(entries):
        return [entry for entry in entries if entry[0] <= 101]

    async def nobody(reader):
        return []

    app = SimpleNamespace(clock=lambda: 0, route=lambda *_: None, reacted=SimpleNamespace(listeners=[]))
    explore = Explore(app, SimpleNamespace(public=public), SimpleNamespace(related_authors=nobody), explorer, None)
    assert list(asyncio.run(explore.best(1, 3)).scores.values()) == [900, 899, 1]


@pytest.mark.parametrize("url", [b"http://storage.invalid/key", b"file:///key", b"", b"\xff"])
def test_an_upload_goes_to_no_host_that_the_user_did_not_name(url):
    trace = Trace(path="", sha256="", rows=0, duration_ns=1, operations=[])
    uploader = Uploader(Target("127.0.0.1", 1), trace, 1, 1)
    assert asyncio.run(uploader.send(url, encode_upload(b"x"))) == (0, NoStatus.reference_not_bound)
