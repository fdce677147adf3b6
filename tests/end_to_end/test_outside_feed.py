"""Somebody else's feed as a contender."""

import itertools
import json
import time
from collections import defaultdict
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.cli import fanbench, serving, summary_of
from support.mock_server import mock_server

SMALL = ["--users", 60, "--rate", 150, "--duration", "0.5s", "--warmup", 0, "--set", "audit.lag=30s"]


class PlainFeed:
    """The contract and no more: small ids, no /v1/stats, and posts that show after a delay."""

    def __init__(self, delay_s=0.0, loses=False):
        self.delay_s, self.loses = delay_s, loses
        self.ids = itertools.count(1)
        self.posts, self.related = {}, defaultdict(set)

    async def __call__(self, request):
        status, document = self.answer(request)
        body = b"" if document is None else json.dumps(document).encode()
        return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)

    def answer(self, request):
        url, user = urlsplit(request.target), int([*request.header("x-user-id"), 0][0])
        match request.method, url.path.split("/")[1:]:
            case "GET", ["healthz"]:
                return 200, None
            case "POST", ["v1", "posts"]:
                post_id = next(self.ids)
                if not (self.loses and post_id % 5 == 0):
                    self.posts[post_id] = (user, json.loads(request.body)["text"], time.time())
                return 201, {"post_id": str(post_id)}
            case "DELETE", ["v1", "posts", post_id]:
                self.posts.pop(int(post_id), None)
            case "POST", ["v1", relation]:
                self.related[relation, user].add(json.loads(request.body)["user_id"])
            case "DELETE", ["v1", relation, other]:
                self.related[relation, user].discard(int(other))
            case "GET", ["v1", "feed"]:
                return 200, self.page(user, **dict(parse_qsl(url.query)))
            case _:
                return 404, {"error": "no such route"}
        return 204, None

    def page(self, user, limit=20, cursor=2**63):
        sources = self.related["follow", user] - self.related["mute", user] - self.related["block", user]
        items = [
            {"post_id": str(post_id), "author_id": author, "text": text, "created_at": at}
            for post_id, (author, text, at) in reversed(self.posts.items())
            if author in sources and post_id < int(cursor) and at + self.delay_s <= time.time()
        ]
        limit = int(limit)
        return {"items": items[:limit], "next_cursor": items[limit - 1]["post_id"] if len(items) > limit else None}


def test_a_plain_feed_without_stats_gets_the_same_trace_twice_with_no_reset(tmp_path):
    flags = [*SMALL, "--impl", "pull", "--store", "memory", "--repeats", 2, "--duration", "1.2s"]
    flags += ["--set", "load.quiet=700ms"]
    with mock_server(PlainFeed(delay_s=0.4)) as mock:
        trials = summary_of("run", "feed/churn", "--target", mock.url, *flags, "--out", tmp_path)["trials"]
    assert [(trial["impl"], trial["verdict"]) for trial in trials] == [
        (impl, "valid") for impl in ("pull", "target", "target", "pull")
    ]
    assert len({(trial["repeat"], trial["trace_sha256"]) for trial in trials}) == 2
    theirs = trials[1]
    assert theirs["requests"]["ok"] == theirs["requests"]["scheduled"]
    assert (theirs["drain"]["drained"], theirs["freshness_ms"]["p50"] >= 400) == (True, True)
    assert (theirs["work"], theirs["metrics"]["cpu"]) == ({}, None)


def test_a_feed_that_loses_posts_is_wrong_and_the_reset_hook_runs(tmp_path):
    flags = [*SMALL, "--impl", "target", "--repeats", 1, "--set", "load.quiet=100ms", "--out", tmp_path / "run"]
    hook = f"echo $FANBENCH_TARGET >> {tmp_path}/resets; echo noise"
    with mock_server(PlainFeed(loses=True)) as mock:
        [trial] = summary_of("run", "feed/steady", "--target", mock.url, "--reset", hook, *flags, status=1)["trials"]
    assert (trial["verdict"], trial["counterexamples"][0]["kind"]) == ("wrong", "lost post")
    assert (tmp_path / "resets").read_text() == f"{mock.url}\n"


@pytest.mark.slow
def test_passive_followers_are_seeded_through_the_api_and_checked(tmp_path):
    flags = [*SMALL, "--impl", "target", "--repeats", 1, "--set", "load.quiet=300ms", "--out", tmp_path]
    with mock_server(PlainFeed()) as mock:
        [trial] = summary_of("run", "feed/celebrity-burst", "--target", mock.url, *flags)["trials"]
    assert (trial["verdict"], trial["checked"]["passive_feeds"]) == ("valid", 1_185)
    assert (trial["freshness"]["celebrity"]["samples"], trial["freshness"]["celebrity"]["never_seen"]) == (48, 0)


def test_a_service_that_is_no_feed_is_refused_at_seeding(tmp_path):
    with mock_server() as mock:
        done = fanbench("run", "feed/steady", "--target", mock.url, *SMALL, "--impl", "target", "--out", tmp_path)
    assert (done.returncode, "POST /v1/posts must answer" in done.stderr) == (2, True)


def test_our_own_service_from_outside_does_the_same_work_as_from_inside(tmp_path):
    with serving("feed", "--impl", "push", "--store", "memory", "--port", 0) as server:
        flags = [*SMALL, "--impl", "push", "--store", "memory", "--repeats", 1, "--out", tmp_path]
        ours, theirs = summary_of("run", "feed/steady", "--target", server.url, *flags)["trials"]
    assert (ours["verdict"], theirs["verdict"]) == ("valid", "valid")
    assert ours["work"]["inbox_writes"] == theirs["work"]["inbox_writes"] > 0
