"""What is refused in a routes file, and how requests and replies are translated."""

import json

import pytest

from fanbench.core.errors import InputError
from fanbench.core.routes import RouteMap
from fanbench.generator.connection import Reply
from fanbench.generator.translation import Translator
from fanbench.inputs.routes_file import read_routes
from fanbench.inputs.workload_files import bundled_workloads
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.feed import requests
from fanbench.systems.registry import SYSTEMS
from support.foreign import Links, Notes, Timelines

PASTES, LINKS, FEED = (
    ("pastebin/steady", Notes.ROUTES),
    ("shortener/steady", Links.ROUTES),
    ("feed/churn", Timelines.ROUTES),
)


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTES_PASSWORD", "secret")
    monkeypatch.delenv("NOT_SET", raising=False)

    def fit(name, text, *assignments):
        (tmp_path / "routes.toml").write_text(text)
        workload = resolve_workload(name, SYSTEMS, Adjustments(assignments=assignments))
        return SYSTEMS[workload.system].map_routes(workload, read_routes(tmp_path / "routes.toml"))

    return fit


@pytest.mark.parametrize(
    ("example", "old", "new", "message"),
    [
        (PASTES, "[read_paste]", "[read_past]", "unknown route of the pastebin 'read_past'; did you mean 'read_paste'"),
        (PASTES, "statuses.missing", "status.missing", "unknown key 'read_paste.status'"),
        (PASTES, 'path = "/query"', "", "read_paste: needs path"),
        (PASTES, '"/query"', '"query"', "read_paste.path must begin with /"),
        (PASTES, "${code}", "${id}", "read_paste.body uses ${id}, and this route offers ${code}, ${token}"),
        (PASTES, "/ping", "/ping/${token}", "health.path uses ${token}, and this route offers no values"),
        (PASTES, "${text}", "hello", "[create_paste] does not use ${text}"),
        (PASTES, "key-in-the-file", "${env.NOT_SET}", "[create_paste]: headers.X-Key uses ${env.NOT_SET}"),
        (PASTES, "NOTES_PASSWORD", "NOT_SET", "the step 'number 1' of the set-up: body uses ${env.NOT_SET}"),
        (PASTES, "extract.token", "extract.code", "extract.code has the name of one of the contract's values"),
        (
            PASTES,
            "extract.code",
            "extract.id",
            "create_paste.extract.id is no field of the contract's reply; it takes code",
        ),
        (PASTES, "extract.code", "# ", "[create_paste] needs extract.code"),
        (PASTES, "([^?]+)", "([^?]+", "[create_paste]: extract.code.regex is not a regular expression"),
        (PASTES, "X-Token", "Host", "read_paste.headers cannot have Host"),
        (PASTES, "X-Token", '"X Token"', "[read_paste] cannot be sent"),
        (PASTES, "= 410", "= 200", "200 cannot mean both ok and missing"),
        (PASTES, "missing = 410", "ok = 404", "read_paste.statuses.ok must be below 400"),
        (LINKS, "extract.code", "statuses.missing = 410\nextract.code", "shorten.statuses.missing has no meaning"),
        (LINKS, "[redirect]", '[redirect]\nmethod = "head"', "redirect.method cannot be HEAD"),
        (FEED, "count=${limit}&", "", "[read_more] does not use ${limit}"),
        (FEED, "[read_more]", '[read_more]\nextract.items = { json = "$" }', "those of [read_feed] apply"),
        (FEED, '{ json = "$" }', '{ regex = "x" }', "read_feed.extract.items takes json alone"),
        (FEED, '"account.id"', '"account["', "[read_feed]: each.author_id.json is not a path"),
        (FEED, ', text = { json = "content" }', "", "[read_feed] needs each.text"),
    ],
)
def test_a_mistake_is_refused_with_the_route_and_the_key(fit, example, old, new, message):
    name, routes = example
    assert old in routes
    with pytest.raises(InputError, match=r"^routes\.toml: ") as refusal:
        fit(name, routes.replace(old, new))
    assert message in str(refusal.value)


def test_a_route_is_needed_only_if_the_workload_sends_it(fit):
    routes = Timelines.ROUTES.partition("[block]")[0]
    with pytest.raises(InputError, match=r"no \[block\], whose request can use \$\{user\}, \$\{other\}"):
        fit("feed/churn", routes)
    assert isinstance(fit("feed/churn", routes, "load.per_second.block=0"), RouteMap)


@pytest.mark.parametrize(("system", "reason"), [("social", "cannot be seeded"), ("crawler", "its own rules")])
def test_a_system_that_cannot_be_mapped_says_why(fit, system, reason):
    name = next(name for name in bundled_workloads() if name.startswith(system))
    with pytest.raises(InputError, match=reason):
        fit(name, Timelines.ROUTES)


def test_a_cursor_stays_a_value_and_an_empty_one_asks_for_the_first_page(fit):
    translator = Translator(fit(*FEED))
    lines = [
        translator.request(requests.without_body(b"GET /v1/feed?cursor=" + cursor, 7)).partition(b" HTTP")[0]
        for cursor in (b"a%26b%3D%0D%0A", b"")
    ]
    assert lines == [b"GET /users/7/home?count=20&max_id=a%26b%3D%0D%0A", b"GET /users/7/home?count=20"]


@pytest.mark.parametrize(("entries", "cursor"), [(None, None), (1, None), (2, "8")])
def test_without_a_cursor_of_its_own_only_a_full_page_goes_on(fit, entries, cursor):
    page = entries and [{"id": 9 - at, "account": {"id": 3}, "content": "hi"} for at in range(entries)]
    route = Translator(fit(*FEED)).routes["read_more"]
    translated = json.loads(route.body(Reply(200, body=json.dumps(page).encode()), {"limit": "2"}))
    assert (len(translated["items"]), translated["next_cursor"]) == (entries or 0, cursor)


def test_a_reply_that_cannot_be_read_is_described_and_not_kept(fit):
    route = Translator(fit(*LINKS)).routes["shorten"]
    assert route.reply(Reply(200, body=b'{"key": "private"}'), {}) == (200, b"(the reply has nothing for extract.code)")
