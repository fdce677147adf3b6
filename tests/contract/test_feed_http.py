"""The HTTP contract, on real processes."""

import json

import msgspec
import psutil
import pytest

from fanbench.core.workload import Contender
from fanbench.systems.feed.api.settings import Settings
from support.feeds import VARIANTS
from support.hosted import as_user, check_against_openapi, drained_feed, hosted_api, publish


def served(supervisor, variant, store, urls):
    impl, own = VARIANTS[variant]
    settings = msgspec.to_builtins(Settings(workers=1, celebrity_threshold=2, group_size=2, **own))
    return hosted_api(supervisor, "feed", Contender(impl, impl, store, settings), urls)


@pytest.fixture(scope="module")
def api(supervisor, variant, store):
    name, urls = store
    with served(supervisor, variant, name, urls.values()) as client:
        yield client


def test_a_post_reaches_followers_exactly_as_written(api):
    author, text = 2**63 - 1, 'é 🎉 "quoted" <b>\n\x00 %d \\'
    for reader in (11, 12, 13):
        assert api.post("/v1/follow", headers=as_user(reader), json={"user_id": author}).status_code == 204
    post_id = publish(api, author, text, media_ids=["m1"])
    page = drained_feed(api, 13)
    created_at = page["items"][0].pop("created_at")
    assert page == {
        "items": [{"post_id": post_id, "author_id": author, "text": text, "media_ids": ["m1"]}],
        "next_cursor": None,
    }
    assert created_at.endswith("Z")
    assert drained_feed(api, author)["items"] == []
    assert api.get(f"/v1/users/{author}/posts").json()["items"][0]["post_id"] == post_id


def test_pages_are_twenty_long_and_end_with_a_null_cursor(api):
    posts = [publish(api, 20, "text") for _ in range(25)][::-1]
    api.post("/v1/follow", headers=as_user(21), json={"user_id": "20"})
    first = drained_feed(api, 21)
    second = drained_feed(api, 21, cursor=first["next_cursor"], limit=5)
    assert [item["post_id"] for item in first["items"]] == posts[:20]
    assert ([item["post_id"] for item in second["items"]], second["next_cursor"]) == (posts[20:], None)


@pytest.mark.parametrize(("relation", "author"), [("mute", 30), ("block", 32)])
def test_hiding_an_author_is_idempotent_and_can_be_lifted(api, relation, author):
    reader = as_user(author + 1)
    api.post("/v1/follow", headers=reader, json={"user_id": author})
    publish(api, author, "text")
    for _ in range(2):
        assert api.post(f"/v1/{relation}", headers=reader, json={"user_id": author}).status_code == 204
    assert drained_feed(api, author + 1)["items"] == []
    for _ in range(2):
        assert api.delete(f"/v1/{relation}/{author}", headers=reader).status_code == 204
    assert len(drained_feed(api, author + 1)["items"]) == 1
    assert api.delete(f"/v1/follow/{author}", headers=reader).status_code == 204
    assert drained_feed(api, author + 1)["items"] == []


def test_only_the_author_deletes(api):
    api.post("/v1/follow", headers=as_user(41), json={"user_id": 40})
    post = f"/v1/posts/{publish(api, 40, 'text')}"
    assert [api.delete(post, headers=as_user(user)).status_code for user in (41, 40, 40)] == [403, 204, 404]
    assert drained_feed(api, 41)["items"] == []


def test_the_callers_faults_are_json_errors(api):
    deep = b'{"text":"a","x":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    cases = [("GET", "/v1/feed", user, None, 400) for user in ("", "0", "-1", "abc", "1.5", str(2**63), "9" * 5000)]
    cases += [
        ("GET", f"/v1/feed?{query}", "1", None, 400) for query in ("limit=0", "limit=1001", "cursor=20", "limit=x")
    ]
    bodies = (b"", b"{", b"[]", b"{}", b'{"text":1}', b'{"text":""}', b'{"text":"\xff"}', b'{"text":"\\ud800"}', deep)
    cases += [("POST", "/v1/posts", "1", body, 400) for body in bodies]
    cases += [("POST", "/v1/follow", "1", b'{"user_id":%b}' % user, 400) for user in (b"1", b"0", b"true", b"null")]
    cases += [
        ("POST", "/v1/posts", "1", json.dumps({"text": "a" * 10_001}), 400),
        ("POST", "/v1/posts", "1", json.dumps({"text": "a" * 270_000}), 413),
        ("DELETE", "/v1/posts/abc", "1", None, 400),
        ("GET", "/v1/nothing", "1", None, 404),
        ("PUT", "/v1/feed", "1", None, 405),
    ]
    for method, path, user, body, status in cases:
        reply = api.request(method, path, headers=as_user(user), content=body)
        assert (reply.status_code, list(reply.json())) == (status, ["error"]), (method, path, user[:20])
        assert "connection" not in reply.headers


def test_every_route_of_the_openapi_document_answers_as_documented(api):
    def path_values():
        return {"user_id": 51, "post_id": publish(api, 50, "text")}

    check_against_openapi(api, "feed", {"text": "text", "user_id": 51}, path_values, as_user(50))


def test_a_process_loads_the_client_library_of_its_store_and_no_other(api, store, variant):
    libraries = {"hiredis", "psycopg_binary", "cassandra", "obstore", "numpy"}
    expected = {"memory": set(), "postgres": {"psycopg_binary"}, "cassandra": {"cassandra", "hiredis"}}
    expected["memory-log"] = {"hiredis", "numpy"}
    for child in api.hosted.children:
        folders = {part for each in psutil.Process(child.pid).memory_maps() for part in each.path.split("/")}
        # Cassandra's driver imports numpy by itself.
        loaded = folders & (libraries - {"numpy"} if store[0] == "cassandra" else libraries)
        has_timeline_cache = child.role == "api" and store[0].startswith("redis") and variant in ("pull", "adaptive")
        assert loaded == expected.get(store[0], {"hiredis", "numpy"} if has_timeline_cache else {"hiredis"})
