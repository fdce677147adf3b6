"""Real servers that are killed, frozen or behind, under real processes."""

import signal
import time

import msgspec
import pytest

from fanbench.core.workload import Contender
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.stores.memory_log.replica import LEASE_S
from support.cli import eventually
from support.feeds import REAL_STORES
from support.hosted import as_user, drained_feed, follow, hosted_api, ids_in, publish


@pytest.fixture
def serve(supervisor, can_start):
    def serve(store, settings=(), **servers):
        can_start(store)
        chosen = msgspec.to_builtins(Settings(workers=1, job_lease_s=1, celebrity_threshold=2, **dict(settings)))
        return hosted_api(supervisor, "feed", Contender("hybrid", "hybrid", store, chosen), [], **servers)

    return serve


def servers(api, role=None):
    return [child for child in api.hosted.children if child.role == (role or api.hosted.store_role)]


def statuses(api):
    replies = [api.get(path, headers=as_user(1)) for path in ("/v1/feed", "/healthz", "/v1/stats")]
    replies.append(api.post("/v1/posts", headers=as_user(9), json={"text": "text"}))
    assert all(list(reply.json()) == ["error"] for reply in replies if reply.is_error)
    return {reply.status_code for reply in replies}


@pytest.mark.parametrize("store", REAL_STORES)
def test_a_store_that_is_down_is_a_503_and_service_resumes_by_itself(serve, store):
    with serve(store, durable=True) as api:
        follow(api, 1, 2)
        posts = [publish(api, 2)]
        for down, up in [(signal.SIGKILL, None), (signal.SIGSTOP, signal.SIGCONT)]:
            for server in servers(api):
                server.signal_with_children(down)
            if store == "memory-log":
                # Its reads are right for as long as its lease lasts.
                time.sleep(LEASE_S)
            assert statuses(api) == {503}
            for server in servers(api):
                server.signal_with_children(up) if up else server.restart()
            eventually(lambda: statuses(api) == {200, 201}, 180)
            posts.insert(0, publish(api, 2))
            assert ids_in(drained_feed(api, 1)) == posts


@pytest.mark.parametrize("store", ["redis", pytest.param("memory-log", marks=pytest.mark.slow)])
def test_a_redis_that_comes_back_empty_is_served_from_again(serve, store):
    with serve(store) as api:
        for _ in range(2):
            follow(api, 1, 2)
            follow(api, 1, 3)
            follow(api, 4, 3)
            posts = [publish(api, author) for author in (2, 3, 3)]
            assert ids_in(drained_feed(api, 1)) == posts[::-1]
            [redis] = servers(api)
            redis.signal_with_children(signal.SIGKILL)
            redis.restart()
            eventually(lambda: api.get("/healthz").status_code == 200)


def test_reads_come_from_the_replica_and_are_as_late_as_it_is(serve):
    with serve("postgres", {"replica_lag_s": 600}, replica_delay_s=1.5) as api:
        follow(api, 1, 2)
        first = publish(api, 2)
        eventually(lambda: ids_in(drained_feed(api, 1)) == [first])
        posted_at, second = time.monotonic(), publish(api, 2)
        eventually(lambda: ids_in(drained_feed(api, 1)) == [second, first])
        assert time.monotonic() - posted_at >= 1.5
        assert api.get("/v1/stats").json()["work"]["replica_reads"] > 0


@pytest.mark.parametrize("failure", [pytest.param("behind", marks=pytest.mark.slow), "killed"])
def test_the_primary_takes_over_from_a_replica_that_is_too_far_behind_or_gone(serve, failure):
    with serve("postgres", {"replica_lag_s": 0.5}, replica_delay_s=2 * (failure == "behind")) as api:
        if failure == "killed":
            servers(api, "postgres-replica")[0].signal_with_children(signal.SIGKILL)
        follow(api, 1, 2)
        post = publish(api, 2)
        drained_feed(api, 1)
        time.sleep(0.5)
        assert ids_in(drained_feed(api, 1)) == [post]
