"""`serve` as separate API processes and workers on one store."""

import secrets
from contextlib import ExitStack

import httpx
import pytest

from fanbench.core.ids import MACHINE_BITS, SEQUENCE_BITS
from support import dying_feed
from support.cli import fanbench, installed_in, serving
from support.feeds import REAL_STORES, urls_of
from support.hosted import as_user, drained_feed, follow, ids_in, publish


def shared(store, urls, impl="push"):
    flags = ["feed", "--impl", impl, "--store", store, "--namespace", secrets.token_hex(4), "--port", 0]
    return [*flags, "--set", "workers=1", "--set", "job_lease=1s", *(f"--set=store.url={url}" for url in urls)]


def client_of(process):
    return httpx.Client(base_url=process.url, trust_env=False, timeout=30)


@pytest.mark.parametrize("store", [each for each in REAL_STORES if each.values != ("memory-log",)])
def test_a_post_whose_api_process_is_killed_before_queueing_it_reaches_every_follower_once(request, store, tmp_path):
    flags = shared(store, urls_of(request, store).values(), "dies")
    env = installed_in(tmp_path, dying_feed.ENTRY_POINTS)
    with ExitStack() as stack:
        doomed, other = (stack.enter_context(serving(*flags, "--role", "api", env=env)) for _ in range(2))
        doomed_api, api = stack.enter_context(client_of(doomed)), stack.enter_context(client_of(other))
        posts = [publish(doomed_api, 1), publish(api, 1)]
        assert len({int(post) >> SEQUENCE_BITS & (1 << MACHINE_BITS) - 1 for post in posts}) == 2
        for reader in range(10, 20):
            follow(api, reader, dying_feed.DOOMED)
        with serving(*flags, "--role", "worker", env=env):
            assert drained_feed(api, 10)["items"] == []

        with pytest.raises(httpx.TransportError):
            publish(doomed_api, dying_feed.DOOMED)
        assert "status -9" in doomed.communicate(timeout=60)[1]
        [post] = ids_in(api.get(f"/v1/users/{dying_feed.DOOMED}/posts").json())
        assert api.get("/v1/stats").json()["backlog"] > 0
        assert api.get("/v1/feed", headers=as_user(10)).json()["items"] == []

        with serving(*flags, "--role", "worker", env=env):
            assert [ids_in(drained_feed(api, reader)) for reader in range(10, 20)] == [[post]] * 10


@pytest.mark.slow
def test_replicas_share_a_log_and_outlive_each_other(redis_url, tmp_path):
    flags = [*shared("memory-log", [redis_url], "dies"), "--set", "snapshot_every=5"]
    env = installed_in(tmp_path, dying_feed.ENTRY_POINTS)
    with ExitStack() as stack:
        doomed, other = (stack.enter_context(serving(*flags, "--role", "api", env=env)) for _ in range(2))
        doomed_api, api = stack.enter_context(client_of(doomed)), stack.enter_context(client_of(other))
        for reader in range(10, 20):
            follow(api, reader, dying_feed.DOOMED)
            follow(api, reader, 1)
            post = publish(doomed_api, 1)
            assert ids_in(api.get("/v1/users/1/posts").json()) == [post]
            assert api.delete(f"/v1/posts/{post}", headers=as_user(1)).status_code == 204
            assert doomed_api.get("/v1/feed", headers=as_user(reader)).json()["items"] == []
        with pytest.raises(httpx.TransportError):
            publish(doomed_api, dying_feed.DOOMED)
        posts = [publish(api, 1), *ids_in(api.get(f"/v1/users/{dying_feed.DOOMED}/posts").json())]
        assert len(posts) == 2
    with serving(*flags, env=env) as later, client_of(later) as api:
        assert [ids_in(drained_feed(api, reader)) for reader in range(10, 20)] == [posts] * 10


def test_a_namespace_keeps_its_data_and_refuses_another_strategy(redis_url):
    flags = shared("redis", [redis_url])
    with serving(*flags) as process, client_of(process) as api:
        follow(api, 2, 1)
        post = publish(api, 1)
    with serving(*flags) as process, client_of(process) as api:
        assert ids_in(drained_feed(api, 2)) == [post]
    refused = fanbench("serve", *flags, "--impl", "grouped")
    assert refused.returncode == 2
    assert "holds the feed push in storage format 2, not the feed grouped" in refused.stderr


@pytest.mark.parametrize(
    ("system", "impl", "path", "body"),
    [
        ("shortener", "pool", "/v1/links", {"url": "https://example.com/"}),
        pytest.param("pastebin", "object", "/v1/pastes", {"text": "text"}, marks=pytest.mark.slow),
    ],
)
def test_two_servers_of_codes_share_a_namespace(request, redis_url, postgres_url, system, impl, path, body):
    urls = [redis_url, postgres_url, *([request.getfixturevalue("s3_url")] if impl == "object" else [])]
    flags = [system, "--impl", impl, "--namespace", impl, "--port", 0, *(f"--set=store.url={url}" for url in urls)]
    with serving(*flags) as first, client_of(first) as api:
        code = api.post(path, json=body).json()["code"]
        with serving(*flags, "--role", "api") as second, client_of(second) as other:
            assert other.get(f"/{code}").status_code in (200, 301)
            assert other.post(path, json=body).json()["code"] != code


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--role", "api"], "--role needs a --namespace"),
        (["--namespace", "a"], "name your redis with --set store.url="),
        (["--namespace", "a", "--store", "memory"], "cannot be shared"),
        (["--namespace", "a*"], "small letters and digits"),
        (["--namespace", "a", "--role", "wroker", "--set", "store.url=redis://127.0.0.1:1"], "did you mean 'worker'"),
    ],
)
def test_a_part_that_could_not_share_is_refused(flags, cause):
    done = fanbench("serve", "feed", "--impl", "push", *flags)
    assert done.returncode == 2
    assert cause in done.stderr
