"""Ordinary Locust users for the three contracts, to be imported into a locustfile.

They wait for each reply and check only its status. For figures to decide by, use `fanbench run --target`.
"""

import random
import secrets
from collections import deque
from typing import Any, ClassVar

from locust import FastHttpUser, constant_throughput, task

__all__ = ["FeedUser", "PastebinUser", "ShortenerUser"]

_REMEMBERED_CODES = 10_000


class FeedUser(FastHttpUser):
    """Follows a few accounts, and then reads twenty times for each post."""

    wait_time = constant_throughput(1)
    accounts = 1_000
    """Each user is one of these. Set it to about the number of users, or most feeds stay empty."""
    follows = 20

    def on_start(self) -> None:
        self._me = random.randint(1, self.accounts)
        for _ in range(self.follows):
            self.follow()

    @task(200)
    def read_feed(self) -> None:
        self._send("GET", "/v1/feed", "read_feed")

    @task(10)
    def publish(self) -> None:
        self._send("POST", "/v1/posts", "publish", json={"text": secrets.token_hex(60)})

    @task
    def follow(self) -> None:
        self._send("POST", "/v1/follow", "follow", json={"user_id": self._somebody_else()})

    @task
    def unfollow(self) -> None:
        self._send("DELETE", f"/v1/follow/{self._somebody_else()}", "unfollow")

    def _somebody_else(self) -> int:
        # Low ids are the popular ones.
        other = int((self.accounts + 1) ** random.random())
        return other if other != self._me else other + 1

    def _send(self, method: str, path: str, name: str, **options: Any) -> None:
        self.client.request(method, path, name, headers={"X-User-Id": str(self._me)}, **options)


class _CodeUser(FastHttpUser):
    abstract = True
    wait_time = constant_throughput(1)
    _codes: ClassVar[deque[str]]
    """Shared by the users of one process."""

    def _create(self, path: str, name: str, body: dict[str, str]) -> None:
        reply = self.client.post(path, name=name, json=body, headers={"X-User-Id": str(random.randint(1, 1_000))})
        if reply.status_code == 201:
            self._codes.append(reply.json()["code"])

    def _read(self, name: str, status: int) -> None:
        if self._codes:
            path = f"/{random.choice(self._codes)}"
            with self.client.get(path, name=name, allow_redirects=False, catch_response=True) as reply:
                if reply.status_code == status:
                    reply.success()
                else:
                    reply.failure(f"status {reply.status_code}, not {status}")


class ShortenerUser(_CodeUser):
    """Fifty redirects for each new link. A redirect is not followed."""

    _codes: ClassVar[deque[str]] = deque(maxlen=_REMEMBERED_CODES)

    def on_start(self) -> None:
        self.shorten()

    @task
    def shorten(self) -> None:
        self._create("/v1/links", "shorten", {"url": f"https://example.com/{secrets.token_hex(16)}"})

    @task(50)
    def redirect(self) -> None:
        self._read("redirect", 301)


class PastebinUser(_CodeUser):
    """Ten reads for each new paste of 1.27 KB."""

    _codes: ClassVar[deque[str]] = deque(maxlen=_REMEMBERED_CODES)

    def on_start(self) -> None:
        self.create_paste()

    @task
    def create_paste(self) -> None:
        self._create("/v1/pastes", "create_paste", {"text": secrets.token_hex(635)})

    @task(10)
    def read_paste(self) -> None:
        self._read("read_paste", 200)
