"""A contender's real processes, and a client for them."""

import json
from contextlib import contextmanager
from importlib.resources import files

import httpx

from fanbench.core.workload import Store
from fanbench.machine.affinity import Affinity
from fanbench.runner.deploy.local import LocalDeployer
from fanbench_impls.registry import PROVIDERS
from support.cli import eventually


@contextmanager
def hosted_api(supervisor, system, contender, urls, **store):
    deployer = LocalDeployer(system, PROVIDERS[system], Store(url=list(urls), **store), supervisor, Affinity())
    deployer.locate([contender], print)
    with (
        deployer.running(contender, None, print) as target,
        httpx.Client(base_url=f"http://{target.address.authority}", trust_env=False, timeout=30) as client,
    ):
        client.hosted = target
        yield client


def as_user(user):
    return {"X-User-Id": str(user)}


def follow(api, reader, author):
    assert api.post("/v1/follow", headers=as_user(reader), json={"user_id": author}).status_code == 204


def publish(api, author, text="text", **more):
    reply = api.post("/v1/posts", headers=as_user(author), json={"text": text, **more})
    assert reply.status_code == 201
    return reply.json()["post_id"]


def drained_feed(api, reader, **query):
    eventually(lambda: api.get("/v1/stats").json().get("backlog") == 0)
    return api.get("/v1/feed", headers=as_user(reader), params=query).json()


def ids_in(page):
    return [item["post_id"] for item in page["items"]]


def check_against_openapi(api, system, body, path_values, headers=None):
    """Every route succeeds, with a documented status and body."""
    document = json.loads((files(f"fanbench.systems.{system}.api") / "openapi.json").read_text())
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            sent = body if "requestBody" in operation else None
            reply = api.request(method, path.format(**path_values()), headers=headers, json=sent)
            content = operation["responses"][str(reply.status_code)].get("content", {})
            assert not content or reply.headers["content-type"].partition(";")[0] in content
            if "application/json" in content:
                name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
                schema = document["components"]["schemas"][name]
                assert set(schema["required"]) <= set(reply.json()) <= set(schema["properties"])
