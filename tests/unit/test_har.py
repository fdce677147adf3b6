import base64
import gzip
import json

import pytest

from fanbench.core.errors import InputError
from fanbench.systems.http.replay import Replay
from fanbench.systems.http.replay_wording import in_full, in_one_line, notes_on
from fanbench.systems.http.spec import RecordingSpec

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=b"
PAGE = {"Sec-Fetch-Dest": "document"}


def entry(url="https://shop.test/a", method="GET", headers=None, request=None, response=None, **marks):
    pairs = [{"name": name, "value": value} for name, value in (headers or {}).items()]
    request = {"method": method, "url": url, "headers": pairs} | (request or {})
    return {"request": request, "response": {"status": 200} | (response or {})} | marks


def redirect(url, to):
    return entry(url, headers=PAGE, response={"status": 302, "headers": [{"name": "Location", "value": to}]})


def post(headers=None, size=-1, **data):
    return entry(method="POST", headers=headers, request={"bodySize": size} | ({"postData": data} if data else {}))


def params(**fields):
    return [{"name": name, "value": value} for name, value in fields.items()]


@pytest.fixture
def replay(tmp_path):
    def replay(*entries, hosts=(), **log):
        timed = [{"startedDateTime": f"2026-03-01T10:00:{at:02}.5Z"} | each for at, each in enumerate(entries)]
        (path := tmp_path / "session.har").write_text(json.dumps({"log": {"entries": timed} | log}))
        return Replay(RecordingSpec(recording=str(path), hosts=list(hosts)), tmp_path)

    return replay


def sent(replay):
    return [request for schedule in replay.schedules() for request in schedule.requests]


@pytest.mark.parametrize(
    ("skipped", "reason"),
    [
        (entry(_fromCache="disk"), "cache"),
        (entry(_fromCache="memory", response={"status": 301}), "cache"),
        (entry(_fetchType="Memory Cache"), "cache"),
        (entry(_fetchType="Disk Cache"), "cache"),
        (entry(response={"_transferSize": 0}), "cache"),
        (entry(response={"bodySize": 0, "content": {"size": 90}}), "cache"),
        (entry(response={"bodySize": 0}, cache={"beforeRequest": {"hitCount": 1}}), "cache"),
        (entry(_fetchType="Service Worker"), "service worker"),
        (entry(response={"_fetchedViaServiceWorker": True}), "service worker"),
        (entry(_wasFulfilled=True), "test's own handler"),
        (entry(_wasAborted=True), "aborted"),
        (entry(response={"status": 0, "_error": "net::ERR_BLOCKED_BY_CLIENT"}), "blocked"),
        (entry(response={"status": 0}), "blocked"),
        (entry(response={"status": -1, "_failureText": "net::ERR_FAILED"}), "blocked"),
        (entry(response={"status": 307, "statusText": "Internal Redirect"}), "browser itself"),
        (entry(headers={"Upgrade": "WebSocket"}), "WebSocket"),
        (entry(response={"status": 101}), "WebSocket"),
        (entry(_resourceType="websocket"), "WebSocket"),
        (entry(headers={"Accept": "text/event-stream"}), "event stream"),
        (post({"Content-Length": "4200"}), "body was not recorded"),
        (post(size=12), "body was not recorded"),
        (post({"Transfer-Encoding": "chunked"}), "body was not recorded"),
        (post(mimeType="application/json"), "body was not recorded"),
        (post(text="", _file="body.json"), "body was not recorded"),
        (post({"Content-Length": "90"}, text='{"cut": "sho'), "as it was sent"),
        (post(size=90, text="a=1"), "as it was sent"),
        (post({"Content-Encoding": "gzip"}, text="{}"), "as it was sent"),
        (post(text="\ufffdPNG"), "as it was sent"),
        (post(text="not base64!", encoding="base64"), "malformed"),
        (post(mimeType="application/json", params=params(a="b")), "not a form"),
        (post(mimeType=FORM, params=params(q="a+b")), "plus or a space"),
        (post(mimeType=MULTIPART, params=[{"name": "f", "fileName": "a.png"}]), "uploaded file"),
        (post(mimeType=MULTIPART, params=params(f="(binary)")), "uploaded file"),
        (post(mimeType=MULTIPART, text='--b\r\nX: filename="a.png"\r\nY: z\r\n\r\n\r\n--b--\r\n'), "uploaded file"),
    ],
)
def test_entries_that_are_skipped(replay, skipped, reason):
    made = replay(entry(), skipped)
    [(said, count)] = made.skipped.items()
    assert (made.requests, count, made.first_skipped[said]) == (1, 1, 2)
    assert reason in said


@pytest.mark.parametrize(
    "kept",
    [
        entry(_fetchType="Disk Cache", response={"status": 304}),
        entry(_fetchType="Network Load", response={"_transferSize": 0}),
        entry(method="OPTIONS", _resourceType="preflight", response={"_transferSize": 0}),
        entry(response={"_transferSize": 300, "bodySize": 0, "content": {"size": 90}}),
        entry(response={"_error": "net::ERR_ABORTED"}),
        entry(response={"status": 0}),
        entry(timings={}, _fromCache=False),
        entry() | {"response": None},
    ],
)
def test_entries_that_a_server_may_have_answered(replay, kept):
    assert replay(kept).skipped == {}


def test_a_status_that_is_not_a_number_is_unknown(replay):
    made = replay(
        entry(response={"status": "404"}), entry(response={"status": "n/a"}), entry(response={"status": 1e99})
    )
    assert made.statuses.tolist() == [404, 0, 0]


def test_firefox_gives_cached_entries_no_timings(replay):
    fetched = entry(timings={"wait": 0}, serverIPAddress="127.0.0.1")
    made = replay(fetched, entry(timings={}), entry(timings={"dns": -1, "wait": 0}), creator={"name": "Firefox"})
    assert (made.requests, made.skipped) == (1, {"answered by the browser's cache": 2})


def test_what_a_service_worker_fetched_is_sent_once(replay):
    passed_on = entry(response={"_fetchedViaServiceWorker": True, "_serviceWorkerResponseSource": "network"})
    assert [replay(passed_on).requests, replay(passed_on, entry()).requests] == [1, 1]


@pytest.mark.parametrize(
    ("recorded", "body"),
    [
        (
            post(mimeType=FORM, params=params(to="kim%40shop.test", at="San%20Remo")),
            b"to=kim%40shop.test&at=San%20Remo",
        ),
        (post(mimeType=FORM, params=params(to="kim@shop.test", off="5%")), b"to=kim%40shop.test&off=5%25"),
        (post(mimeType=FORM, params=params(next="/a?b=%20")), b"next=%2Fa%3Fb%3D%2520"),
        (post({"Content-Length": "5"}, mimeType=FORM, params=params(q="a+b")), b"q=a+b"),
        (post({"Content-Length": "7"}, mimeType=FORM, params=params(q="a+b")), b"q=a%2Bb"),
        (post(size=7, mimeType=FORM, params=params(q="%40")), b"q=%2540"),
        (post(mimeType=FORM, text="q=a+b", params=params(q="other")), b"q=a+b"),
        (post({"Content-Length": "4"}, text="\x89PNG"), b"\x89PNG"),
        (post({"Content-Length": "4"}, text="Zoë"), "Zoë".encode()),
        (post({"Content-Length": "90"}, text='{"password": "x"}'), b'{"password": "x"}'),
        (
            post(
                {"Content-Encoding": "gzip"},
                text=base64.b64encode(gzip.compress(b"a", mtime=0)).decode(),
                encoding="base64",
            ),
            gzip.compress(b"a", mtime=0),
        ),
        (post({"Content-Length": "0"}, mimeType=FORM), b""),
        (post(), b""),
    ],
)
def test_bodies_go_as_they_were_sent(replay, recorded, body):
    assert [request.partition(b"\r\n\r\n")[2] for request in sent(replay(recorded))] == [body]


OTHER, OWN = entry("https://ads.test/x"), entry()


@pytest.mark.parametrize(
    ("entries", "log"),
    [
        ([OWN, OTHER, OTHER], {}),
        ([OTHER, OWN | {"startedDateTime": "2026-03-01T09:00:00Z"}], {}),
        ([entry(_fromCache="disk"), OTHER, OWN], {}),
        ([entry("ads.test:443", "CONNECT"), entry("https://kim:pw@SHOP.test:443/"), OTHER], {}),
        ([OTHER, entry(headers=PAGE)], {}),
        ([entry("https://ads.test/", headers={"Sec-Fetch-Dest": "iframe"}), entry(_resourceType="document")], {}),
        ([entry("https://ads.test/", headers={"Referer": "https://shop.test/"}), OWN], {}),
        ([OTHER | {"pageref": "p"}, OWN | {"pageref": "p"}], {"pages": [{"id": "p", "title": "https://shop.test/"}]}),
        ([OTHER, OWN | {"pageref": "p"}], {"pages": [{"id": "p", "title": "Shop"}]}),
        ([redirect("http://s.test/", "/b"), redirect("http://s.test/b", "https://shop.test/a"), OTHER, OWN], {}),
        ([redirect("https://shop.test/", "https://login.test/"), entry("https://login.test/"), OWN], {}),
        ([redirect("https://shop.test/", "https://gone.test/"), OTHER], {}),
        ([OWN, entry("https://shop.test:8443/")], {}),
    ],
)
def test_only_the_first_pages_host_is_replayed(replay, entries, log):
    assert list(replay(*entries, **log).hosts.replayed) == ["shop.test"]


def test_other_hosts_are_listed_and_can_be_named(replay):
    entries = [OWN, entry("https://kim:s3cret@pay.test:8443/cart?key=s3cret", "DELETE"), OTHER]
    made = replay(*entries)
    assert (made.methods, made.hosts.counts) == ({"GET": 1}, {"shop.test": 1, "pay.test:8443": 1, "ads.test": 1})
    for said in (in_one_line(made), "\n".join(in_full(made))):
        assert "left out: pay.test:8443 (1), ads.test (1)" in said
        assert "s3cret" not in said
    assert replay(*entries, hosts=["PAY.test"]).methods == {"DELETE": 1}
    assert replay(*entries, hosts=["pay.test:8443", "shop.test"]).requests == 2


@pytest.mark.parametrize(
    ("entries", "hosts", "message"),
    [
        ([OWN], ["shop.test", "shpo.test"], r"for shpo.test; its hosts are shop.test \(1\)"),
        ([OWN], ["https://shop.test/"], "not a URL"),
        ([entry(_fromCache="disk"), OTHER], [], "give --host for ads.test"),
        ([entry("/a")], ["shop.test"], "leave out --host"),
    ],
)
def test_hosts_that_do_not_fit_are_refused(replay, entries, hosts, message):
    with pytest.raises(InputError, match=message):
        replay(*entries, hosts=hosts)


def test_every_host_of_a_log_is_replayed_with_a_warning(tmp_path):
    lines = [
        {"ts": 1.5, "request": {"method": "GET", "uri": "/", "host": host}} for host in ("a.test", "b.test", "<b>")
    ]
    (path := tmp_path / "access.log").write_text("\n".join(map(json.dumps, lines)))
    made = Replay(RecordingSpec(recording=str(path)), tmp_path)
    assert made.hosts.replayed == {"a.test": 1, "b.test": 1, "(other)": 1}
    assert [note.level for note in notes_on(made)] == ["warning"]
    assert Replay(RecordingSpec(recording=str(path), hosts=["b.test"]), tmp_path).requests == 1
