import re

import pytest

from fanbench.core.errors import InputError
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.registry import SYSTEMS

HEAD = 'system = "http"\nload = { rate = 50, duration = "2s" }\nvariables.n.uniform = [1, 1000]\n'
SHARE = """
[[journeys]]
name = "share"
[[journeys.steps]]
name = "create"
path = "/notes"
extract.id.json = "id"
[[journeys.steps]]
name = "read"
path = "/notes/${id}"
"""


def resolved(folder, text, *assignments):
    (folder / "w.toml").write_text(HEAD + text)
    return resolve_workload(str(folder / "w.toml"), SYSTEMS, Adjustments(assignments))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('body = "${later}"\nextract.later.json = "a"', "body uses ${later} before it is extracted"),
        ('expect.json.a.b = ["${idd}"]', "expect.json.a.b: 'idd'; did you mean 'id'?"),
        ('expect.contains = "${id.part}"', "expect.contains uses ${id.part}, but id has no parts"),
        ('headers.Key = "${env.ABSENT}"', "headers.Key uses ${env.ABSENT}, and the environment variable ABSENT is not"),
        ('body = "${env.EMPTY}"', "body uses ${env.EMPTY}, and the environment variable EMPTY is empty"),
        ('body = "${env.BYTES}"', "body uses ${env.BYTES}, whose value is not UTF-8"),
        ('headers.Key = "${env.LINES}"', "the header Key has a line break"),
        ('extract.x.regex = "(private"', "extract.x.regex is not a regular expression: missing )"),
        ('extract.x.regex = "(a{1000}){1000}"', "extract.x.regex is over the limit"),
        ('extract.x.regex = "private ${n}"', "extract.x.regex has a variable"),
        ('extract.x.json = "items[*].id"', "extract.x.json is not a path"),
        ('extract.x.json = "items.${n}"', "extract.x.json has a variable"),
        ('extract.x.header = "a b"', "extract.x.header: a header's name"),
        ('extract.x = { json = "a", header = "b" }', "extract.x: a value comes from json or from a header"),
        ('extract.x = "private"', "extract.x: expected object, got str"),
        ("extract.x.regex = 5", "extract.x.regex: expected str"),
        ('extract.x.jsn = "a"', "unknown key 'extract.x.jsn'; did you mean 'extract.x.json'?"),
        ('extract.n.json = "a"', "extract.n has the name of a variable"),
        ('expects.contains = "private"', "unknown key 'expects'; did you mean 'expect'?"),
        ("expect.status = 99", "expect.status: expected int >= 200"),
        ("expect.contains = 5", "expect.contains: expected str | array, got int"),
        ('expect.contains = ""', "expect.contains has an empty text"),
        ('expect.json = "private"', "expect.json: expected object, got str"),
        ('expect.json."a..b" = "private"', "expect.json.a..b is not a path"),
        ("headers.Version = 2", "headers.Version: expected str, got int"),
        ('body = { password = "private" }', "body: expected str, got object"),
        ('body = "private"\nbody_file = "b"', "has both body and body_file"),
        ('think = "soon"', "think: "),
        ('method = "head"\nexpect.contains = "private"', "expect.contains reads the body"),
        ('method = "HEAD"\nextract.x.json = "a"', "extract.x reads the body"),
    ],
)
def test_a_mistake_names_the_step_and_the_key_and_no_value(keys, message, tmp_path, monkeypatch):
    for name, value in {"EMPTY": "", "LINES": "private\nline", "BYTES": "private\udcff"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("ABSENT", raising=False)
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        resolved(tmp_path, SHARE + keys)
    assert "the step 'read' of the journey 'share'" in str(raised.value)
    assert "private" not in str(raised.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SHARE + '[[journeys.steps]]\nmethod = "GET"', "step 3 of the journey 'share': needs path"),
        (SHARE + '[[journeys]]\nsteps = [{ path = "/" }]', "journey 2: needs name"),
        (SHARE + '[[journeys]]\nname = "idle"\nsteps = []', "the journey 'idle': steps: expected array of length >= 1"),
        (SHARE + '[[setup]]\nname = "in"\npath = "/"\nthink = 1', "the step 'in' of the set-up: unknown key 'think'"),
        (SHARE + '[[requests]]\npath = "/"\nextract.a.json = "a"', "request 1 has extract, but no step follows it"),
        (SHARE + '[[requests]]\nname = "r"\npath = "/${id}"', "the request 'r': path uses ${id} before it is"),
        (SHARE + '[[requests]]\nname = "read"\npath = "/"', "two requests, journeys or steps are called 'read'"),
        (SHARE + 'think = "2h"', "the think times of the journey 'share' add up to more than"),
        (SHARE.replace("extract", "think = 1\nextract"), "the step 'create' of the journey 'share' has think"),
        (SHARE + "[sweep]\nread = [1, 2]", "a rate for the step 'read'"),
        (SHARE + '[limits]\nraed.p99 = "1s"', "did you mean 'read.p99'?"),
        ('journeys = ["share"]', "journeys[0]: expected object, got str"),
    ],
)
def test_a_mistake_in_the_structure_is_named(text, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        resolved(tmp_path, text)


def test_the_default_warm_up_grows_by_the_longest_journeys_think_time(tmp_path):
    text = SHARE + 'think = "7s"\n[[journeys]]\nname = "j"\nsteps = [{ path = "/a" }, { path = "/b", think = 3 }]'
    assert resolved(tmp_path, text).load.warmup_s == 9
    assert resolved(tmp_path, text, "load.warmup=1s").load.warmup_s == 1


def test_a_new_password_is_the_same_workload_and_a_new_check_is_not(tmp_path, monkeypatch):
    def trace_hash(password, status):
        monkeypatch.setenv("PASSWORD", password)
        workload = resolved(tmp_path, SHARE + f'body = "${{env.PASSWORD}}"\nexpect.status = {status}')
        return SYSTEMS["http"].prepare(workload, tmp_path).trace.sha256

    assert trace_hash("one", 200) == trace_hash("two", 200) != trace_hash("two", 201)


def test_plain_requests_have_the_trace_that_the_first_release_gave_them(tmp_path):
    (tmp_path / "rows.csv").write_text("a\n7\n<é> &\\/\n")
    text = """
        variables.row.csv = "rows.csv"
        [[requests]]
        path = "/é b/${row.a}?n=${n}&as=$${n}"
        weight = 3
        headers = { Key = " ${row.a} ", Connection = "close" }
        [[requests]]
        method = "post"
        path = "/json"
        body = '{"in": "x ${row.a}", "bare": [${row.a}, ${n}]}'
        [[requests]]
        path = "/form"
        headers.content-type = "application/x-www-form-urlencoded"
        body = "a=${row.a}"
    """
    trace = SYSTEMS["http"].prepare(resolved(tmp_path, text), tmp_path).trace
    assert (trace.sha256, trace.script) == ("8f1478a934427e9cfcb5eb5d5e6b58f843aa07d2be1733188c0df2f2e81f53db", None)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("limits.errors=1%", "infinitely slow, so a p99 limit .* allows 1% of errors"),
        ("limits.read.http_req_failed=0.01", "allows 1% of errors"),
        ("load.vus=10", "open loop.* load.rate"),
    ],
)
def test_a_key_of_another_tool_is_answered_with_ours(assignment, message, tmp_path):
    with pytest.raises(InputError, match=message):
        resolved(tmp_path, SHARE, assignment)
