"""Services with routes of their own, each with the routes file that maps a contract onto it."""

import itertools
import json
import time
from collections import defaultdict
from urllib.parse import parse_qsl, urlsplit


def reply(status, document=None, **headers):
    body = b"" if document is None else json.dumps(document).encode()
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return b"HTTP/1.1 %d X\r\n%bContent-Length: %d\r\n\r\n%b" % (status, lines.encode(), len(body), body)


class Notes:
    """A pastebin under /app, with a log-in, forms, a read by POST, and 410 for what it does not have."""

    ENV = {"NOTES_PASSWORD": "hunter2-in-the-environment"}  # noqa: RUF012
    SECRETS = (
        "hunter2-in-the-environment",
        "key-in-the-file",
        "token-from-the-log-in",
        "cookie-from-the-log-in",
        "removal-key",
    )
    ROUTES = """
        [[setup]]
        method = "POST"
        path = "/login"
        body = '{"password": "${env.NOTES_PASSWORD}"}'
        extract.token = { json = "token" }

        [health]
        path = "/ping"

        [create_paste]
        method = "POST"
        path = "/notes"
        headers = { Content-Type = "application/x-www-form-urlencoded", X-Key = "key-in-the-file" }
        body = "content=${text}"
        extract.code = { header = "Location", regex = "/n/([^?]+)" }

        [read_paste]
        method = "POST"
        path = "/query"
        headers = { X-Token = "${token}" }
        body = '{"id": "${code}"}'
        extract.text = { json = "note.content" }
        statuses.missing = 410
    """
    EXPIRING = """
        [create_expiring_paste]
        method = "POST"
        path = "/notes"
        headers = { Content-Type = "application/x-www-form-urlencoded", X-Key = "key-in-the-file" }
        body = "content=${text}&ttl=${expires_in_s}"
    """

    def __init__(self, fault=""):
        self.fault, self.notes, self.ids = fault, {}, itertools.count(1)

    async def __call__(self, request):
        if (request.method, request.target) == ("GET", "/app/ping"):
            return reply(204)
        if request.target == "/app/login" and json.loads(request.body)["password"] == self.SECRETS[0]:
            return reply(200, {"token": self.SECRETS[2]}, Set_Cookie=f"session={self.SECRETS[3]}; Path=/app")
        if request.header("cookie") != [f"session={self.SECRETS[3]}"] or len(request.header("host")) != 1:
            return reply(401)
        if request.target == "/app/notes" and request.header("x-key") == [self.SECRETS[1]]:
            return self.create(**dict(parse_qsl(request.body.decode())))
        if request.target == "/app/query" and request.header("x-token") == [self.SECRETS[2]]:
            return self.read(json.loads(request.body)["id"])
        return reply(400)

    def create(self, content, ttl="inf"):
        number = next(self.ids)
        fault = self.fault if number % 7 == 0 else ""
        if fault == "swaps":
            content = self.notes[f"a+{number - 1}"][0]
        if fault != "loses":
            life_s = float("inf" if self.fault == "keeps" else ttl)
            self.notes[f"a+{number}"] = content.strip() if fault == "trims" else content, time.monotonic() + life_s
        return reply(303, Location=f"/app/n/a+{number}?remove={self.SECRETS[4]}")

    def read(self, code):
        content, ends_at = self.notes.get(code, ("", 0))
        return reply(200, {"note": {"content": content}}) if time.monotonic() < ends_at else reply(410)


class Links:
    """A shortener that writes on a GET, redirects with 302, and sends unknown codes to its front page."""

    ROUTES = """
        [shorten]
        path = "/add?long=${url}"
        extract.code = { json = "id" }

        [redirect]
        path = "/go/${code}"
        statuses = { ok = 302, missing = 303 }
    """

    def __init__(self, lowers=False):
        self.lowers, self.links = lowers, {}

    async def __call__(self, request):
        url = urlsplit(request.target)
        if url.path == "/add":
            long = dict(parse_qsl(url.query))["long"]
            self.links[str(number := len(self.links))] = long.lower() if self.lowers else long
            return reply(200, {"id": number})
        long = self.links.get(url.path.removeprefix("/go/"))
        return reply(302, Location=long) if long else reply(303, Location="/")


class Timelines:
    """A feed whose pages are bare lists, continued with `max_id` or a Link header. Posts show after a delay."""

    ROUTES = """
        [read_feed]
        path = "/users/${user}/home?count=${limit}"
        extract.items = { json = "$" }
        each = { post_id = { json = "id" }, author_id = { json = "account.id" }, text = { json = "content" } }

        [read_more]
        path = "/users/${user}/home?count=${limit}&max_id=${cursor}"

        [publish]
        method = "POST"
        path = "/users/${user}/statuses"
        body = '{"status": "${text}"}'
        extract.post_id = { json = "id" }

        [delete]
        method = "DELETE"
        path = "/users/${user}/statuses/${post_id}"

        [follow]
        method = "PUT"
        path = "/users/${user}/follows/${other}"

        [unfollow]
        method = "DELETE"
        path = "/users/${user}/follows/${other}"

        [mute]
        method = "PUT"
        path = "/users/${user}/mutes/${other}"

        [block]
        method = "PUT"
        path = "/users/${user}/blocks/${other}"
    """
    WITH_LINK_AND_STATS = (
        ROUTES.replace("each = {", 'extract.next_cursor = { header = "Link", regex = "max_id=([0-9]+)" }\neach = {')
        + '[stats]\npath = "/queue"\nextract.backlog = { json = "jobs.waiting" }'
    )

    def __init__(self, delay_s=0.0, loses=False):
        self.delay_s, self.loses = delay_s, loses
        self.ids, self.posts, self.related = itertools.count(1), {}, defaultdict(set)

    async def __call__(self, request):
        url = urlsplit(request.target)
        match request.method, url.path.split("/")[1:]:
            case "GET", ["queue"]:
                return reply(200, {"jobs": {"waiting": sum(at > time.monotonic() for *_, at in self.posts.values())}})
            case "GET", ["users", user, "home"]:
                return self.page(user, **dict(parse_qsl(url.query)))
            case "POST", ["users", user, "statuses"]:
                if (number := next(self.ids)) % 5 or not self.loses:
                    self.posts[number] = user, json.loads(request.body)["status"], time.monotonic() + self.delay_s
                return reply(200, {"id": number})
            case "DELETE", ["users", _, "statuses", number]:
                self.posts.pop(int(number), None)
            case "PUT", ["users", user, relation, other]:
                self.related[relation, user].add(other)
            case "DELETE", ["users", user, relation, other]:
                self.related[relation, user].discard(other)
            case _:
                return reply(404)
        return reply(200, {})

    def page(self, user, count, max_id=2**63):
        sources = self.related["follows", user] - self.related["mutes", user] - self.related["blocks", user]
        count, max_id, now = int(count), int(max_id), time.monotonic()
        entries = [
            {"id": number, "account": {"id": author}, "content": text}
            for number, (author, text, at) in reversed(self.posts.items())
            if author in sources and number < max_id and at <= now
        ]
        link = {"Link": f"<?max_id={entries[count - 1]['id']}>"} if len(entries) > count else {}
        return reply(200, entries[:count], **link)
