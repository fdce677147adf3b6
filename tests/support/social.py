"""The social product in one process, on real servers and a clock that the test moves."""

from contextlib import contextmanager

import httpx
import msgspec

from fanbench.core.deployment import CLOCK_HEADER, CLOCK_PATH
from fanbench.core.workload import Contender, Store
from fanbench.machine.affinity import Affinity
from fanbench.runner.deploy.local import LocalDeployer
from fanbench.systems.feed.dataset import PRESENT_MS
from fanbench.systems.social.api.settings import Settings
from fanbench_impls.registry import PROVIDERS

HOUR_MS = 3_600_000


class Social:
    def __init__(self, client, settings):
        self.client, self.settings, self.now_ms = client, settings, PRESENT_MS
        self._last_user = 1_000_000

    def users(self, count):
        self._last_user += count
        return range(self._last_user - count, self._last_user)

    def send(self, user, method, path, status=None, **options):
        headers = {"X-User-Id": str(user), CLOCK_HEADER: str(self.now_ms)}
        reply = self.client.request(method, path, headers=headers, **options)
        assert reply.status_code == status if status else reply.is_success, reply.text
        return reply

    def get(self, user, path, **query):
        return self.send(user, "GET", path, params=query).json()

    def ids(self, user, path, **query):
        return [item["post_id"] for item in self.get(user, path, **query)["items"]]

    def walk(self, user, path, between=lambda: None, **query):
        page = self.get(user, path, **query)
        items = page["items"]
        while page["next_cursor"] is not None:
            between()
            page = self.get(user, path, **query, cursor=page["next_cursor"])
            items += page["items"]
        return [item["post_id"] for item in items]

    def follow(self, reader, *authors):
        for author in authors:
            self.send(reader, "POST", "/v1/follow", json={"user_id": author})

    def publish(self, author, text="text"):
        return self.send(author, "POST", "/v1/posts", json={"text": text}).json()["post_id"]

    def react(self, users, post, kind="likes"):
        for user in users:
            self.send(user, "POST", f"/v1/posts/{post}/{kind}", json={"text": "a comment"})

    def story(self, author):
        return self.send(author, "POST", "/v1/stories", json={"text": "a story"}).json()["story_id"]

    def wait(self, ms):
        self.now_ms += ms
        self.send(1, "GET", CLOCK_PATH)

    def catch_up(self):
        """Long enough for the counters to be folded, and then for trending to be recomputed from them."""
        self.wait(2 * HOUR_MS)


@contextmanager
def social(supervisor, urls, impl, store, dataset_file=None, starts_ms=PRESENT_MS, **chosen):
    hourly = dict.fromkeys(["counter_flush", "trending_refresh", "index_refresh"], 3600)
    settings = msgspec.convert(hourly | chosen, Settings)
    contender = Contender(impl, impl, store, msgspec.to_builtins(settings))
    deployer = LocalDeployer("social", PROVIDERS["social"], Store(url=list(urls)), supervisor, Affinity())
    deployer.locate([contender], print)
    with (
        deployer.running(contender, (dataset_file, starts_ms), print, stepped=True) as target,
        httpx.Client(base_url=f"http://{target.address.authority}", trust_env=False, timeout=30) as client,
    ):
        app = Social(client, settings)
        app.now_ms = starts_ms
        yield app
