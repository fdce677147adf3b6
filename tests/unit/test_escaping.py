import json
import random
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

import pytest

from fanbench.core.requests import Extract, Step
from fanbench.core.script import ScriptStep
from fanbench.generator.connection import Reply
from fanbench.generator.reading import as_value
from fanbench.generator.steps import CompiledStep, JourneyState
from fanbench.generator.target import Target
from fanbench.generator.templates import RequestTemplate

HOSTILE = [
    "a\r\nX-Admin: 1\r\n\r\nGET /admin HTTP/1.1",
    '", "admin": true, "x": "\\',
    "../../admin?a=b&c=d#e",
    "//elsewhere.invalid/ %2F+;",
    "</a><admin b='c'/>&amp;]]>",
    "${v} é \u2028 \U0001f600",
]


def sent(value, prefix="", **keys):
    """Returns the target, the headers and the body of a step that uses `${v}`."""
    step = CompiledStep(ScriptStep(Step(**{"path": "/"} | keys)), Target("shop.test", 80, prefix=prefix), False)
    head, _, body = step.request({"v": as_value(value)}, []).partition(b"\r\n\r\n")
    line, *lines = head.decode().split("\r\n")
    _, target, _ = line.split(" ")
    headers = dict(each.split(": ", 1) for each in lines)
    assert (headers.pop("Host"), int(headers.pop("Content-Length", 0))) == ("shop.test", len(body))
    return target, headers, body.decode()


@pytest.mark.parametrize("value", HOSTILE)
def test_a_value_stays_one_value_wherever_it_goes(value):
    url = urlsplit(sent(value, path="/notes/${v}/text?q=${v}&n=1")[0])
    assert list(map(unquote, url.path.split("/"))) == ["", "notes", value, "text"]
    assert parse_qs(url.query) == {"q": [value], "n": ["1"]}

    in_header = value.replace("\r\n", "%0D%0A")
    assert sent(value, headers={"Key": "k ${v}"})[1] == {"Key": f"k {in_header}", "User-Agent": "fanbench"}

    body = sent(value, body='{"in": "say \\"${v}\\"", "${v}": [${v}]}')[2]
    assert json.loads(body) == {"in": f'say "{value}"', value: [value]}

    body = sent(value, headers={"content-type": "application/x-www-form-urlencoded"}, body="a=${v}&b=1")[2]
    assert parse_qs(body) == {"a": [value], "b": ["1"]}

    body = sent(value, headers={"Content-Type": "text/xml"}, body="<a b='${v}' c=\"${v}\">${v}</a>")[2]
    element = ElementTree.fromstring(body)
    assert (len(element), element.text) == (0, value.replace("\r\n", "\n"))
    assert element.attrib == dict.fromkeys("bc", value.replace("\r\n", " "))


def test_a_value_cannot_add_a_cookie_unless_it_stands_for_whole_cookies():
    template = RequestTemplate(Step(path="/", headers={"cookie": "${all}; me=${value}", "Link": "a=${value}"}))
    values = {"all": "a=1; b=2", "value": "7; admin=1"}
    for request in (template.encode(values), template.checked(values)):
        assert b"\r\ncookie: a=1; b=2; me=7%3B admin=1\r\nLink: a=7; admin=1\r\n" in request


def test_a_value_is_not_sent_as_a_dot_segment():
    paths = [sent(value, path="/notes/${v}/text")[0] for value in (".", "..", "a.b")]
    assert paths == ["/notes/%2E/text", "/notes/%2E%2E/text", "/notes/a.b/text"]


@pytest.mark.parametrize("value", [7, "7", 1.5, "1e3", "007", True, "true", "null", "", 2**70, [1, "a"], {"a": '"'}])
def test_a_value_from_json_keeps_its_type_in_json(value):
    body = json.loads(sent(value, body='{"bare": ${v}, "quoted": "${v}"}')[2])
    assert (body["bare"], type(body["bare"])) == (value, type(value))
    assert (body["quoted"] if isinstance(value, str) else json.loads(body["quoted"])) == value


@pytest.mark.parametrize(
    ("link", "prefix", "target"),
    [
        ("HTTPS://user@elsewhere.invalid:1/a%20b?c=d#e", "", "/a%20b?c=d"),
        ("//elsewhere.invalid?a", "", "/?a"),
        ("/a HTTP/1.1\r\nHost: b", "", "/a%20HTTP/1.1%0D%0AHost:%20b"),
        ("notes/1", "", "/notes/1"),
        ("", "", "/"),
        ("/notes/1", "/api", "/api/notes/1"),
        ("http://elsewhere.invalid/api/notes/1", "/api", "/api/notes/1"),
        ("/api?page=2", "/api", "/api/?page=2"),
        ("/api", "/api", "/api/"),
        ("/apiary", "/api", "/api/apiary"),
    ],
)
def test_a_link_that_is_the_whole_path_goes_to_the_target_with_its_prefix_once(link, prefix, target):
    assert sent(link, prefix, path="${v}")[0] == target


@pytest.mark.parametrize("prefix", ["", "/api"])
@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("?page=2#top", "/a/tickets?page=2"),
        ("next/3", "/a/next/3"),
        ("../b", "/b"),
        ("", "/a/tickets?page=1"),
        ("/b", "/b"),
        ("https://elsewhere.invalid/b", "/b"),
        ("ftp://[", "/ftp://["),
        ("b HTTP/1.1", "/a/b%20HTTP/1.1"),
    ],
)
def test_a_link_is_resolved_against_the_request_that_it_came_from(link, target, prefix):
    steps = [
        Step(path="/a/tickets?page=1", extract={"v": Extract(json="next")}),
        Step(path="/in/between"),
        Step(path="${v}", body="${v}"),
    ]
    shop = Target("shop.test", 80, prefix=prefix)
    state = JourneyState([CompiledStep(ScriptStep(step), shop, False, {"v"}) for step in steps], {}, [])
    for _ in range(2):
        state.take_reply(state.request(), Reply(200, [], json.dumps({"next": link}).encode()))
    assert state.request().startswith(f"GET {prefix}{target} HTTP/1.1\r\nHost: shop.test\r\n".encode())
    assert state.request().endswith(f"\r\n\r\n{link}".encode())


@pytest.mark.parametrize("body", ["a=1&b=${v}", "b=${v}&text=two words&key=QQ==&empty=", "user[id]=1&b=${v}&"])
def test_a_body_that_reads_as_a_form_is_sent_as_one(body):
    _, headers, text = sent("x&y= é+", body=body)
    assert (headers["Content-Type"], parse_qs(text)["b"]) == ("application/x-www-form-urlencoded", ["x&y= é+"])
    assert sent("x&y", body=body, headers={"content-type": "text/plain"})[2] == body.replace("${v}", "x&y")


@pytest.mark.parametrize(
    "body", ["hello ${v}", "${v}", "<a b='${v}'/>", "cpu,host=a load=1", "a=1\nb=${v}", "level=info n=${v}", "QUI="]
)
def test_other_text_is_sent_as_it_is_with_no_type(body):
    assert sent("a=b", body=body)[1:] == ({"User-Agent": "fanbench"}, body.replace("${v}", "a=b"))


def test_a_file_is_not_taken_for_a_form():
    assert b"Content-Type" not in RequestTemplate(Step(path="/"), b"a=1").encode({})


def test_the_quick_encoding_agrees_with_the_checked_one():
    draw = random.Random(1)

    def text(*more):
        return "".join(draw.choices([*"a7/.?#&=%+\"'\\<>{}$é", "x y", "true", *more], k=draw.randrange(6)))

    def template():
        return text("${a}", "${b}", "${ a }", "$${a}").replace("${}", "")

    class Values(dict):
        def __missing__(self, name):
            return self["a"]

    compared = 0
    for _ in range(2_000):
        kind = draw.choice(["application/json", "application/x-www-form-urlencoded", "text/xml", "text/plain"])
        step = Step(
            method=draw.choice(["get", "POST"]),
            path=draw.choice(["${a}", "/" + template(), "/" + template()]),
            headers={"Key": template(), "content-type": kind, "content-length": "${a}", "connection": "close"},
            body=template(),
        )
        values = Values(a=as_value(text("http://host")), b=as_value(draw.choice([7, [text()], text("\n")])))
        request = RequestTemplate(step)
        quick = request.encode(values)
        assert quick.partition(b"\r\n\r\n")[0].count(b"\n") == 4 + (b"\r\nContent-Length: " in quick)
        try:
            checked = request.checked(values)
        except ValueError:
            continue
        assert quick == checked
        compared += 1
    assert compared > 1_000
