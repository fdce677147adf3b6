import gzip
import tomllib
import zlib

import pytest

from fanbench.core.history import PASSED
from fanbench.core.requests import Step
from fanbench.generator.checks import ReplyCheck, describe_reply
from fanbench.generator.connection import MAX_KEPT_REPLY_BYTES, Reply
from fanbench.generator.reading import compiled, json_path
from fanbench.generator.templates import text_of
from fanbench.inputs.tables import read_table

ORDER = b"""{"id": 7, "code": "7", "paid": true, "note": null, "a.b": {"0": "zero"}, "day": "2026-01-02",
    "items": [{"id": 1, "name": "K\\u00f6ln"}, {"id": 2}]}"""


def check_of(keys):
    return ReplyCheck(read_table(tomllib.loads(f'path = "/"\n{keys}'), Step))


def outcome(keys, body=ORDER, status=200, headers=()):
    """Returns the value of `extract.x`, or else what the check says."""
    values = {"n": "7"}
    cause = check_of(keys).failure(Reply(status, headers, body), values)
    return text_of(values["x"]) if "x" in values else cause


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("id", "7"),
        ("$.items[0].name", "Köln"),
        ("items.1.id", "2"),
        ("items[-1]", '{"id":2}'),
        ('["a.b"].0', "zero"),
        ("$['a.b'][0]", "zero"),
        *(
            (path, "the reply has nothing for extract.x")
            for path in ("note", "ID", "items[2]", "items[-3]", "items.id", "code[0]")
        ),
    ],
)
def test_a_json_path(path, value):
    assert outcome(f"extract.x.json = '''{path}'''") == value


@pytest.mark.parametrize("path", ["$..id", "items[*]", "items.*", "items[", "a.", "items[?(@.id)]", "items[0:1]"])
def test_a_path_that_asks_for_more_is_refused(path):
    with pytest.raises(ValueError, match="is not a path"):
        json_path(path)


def test_a_regex_narrows_a_body_a_field_or_the_first_header_that_it_matches():
    assert outcome(r"extract.x.regex = '\d{4}-\d\d'") == "2026-01"
    assert outcome("extract.x = { json = 'day', regex = '(x)|-(..)$' }") == "02"
    headers = [(b"set-cookie", b"a=1"), (b"set-cookie", b" csrf=t; Path=/")]
    assert outcome("extract.x = { header = 'Set-Cookie', regex = '^csrf=([^;]+)' }", headers=headers) == "t"


@pytest.mark.parametrize(
    ("expected", "cause"),
    [
        ('id = 7.0, code = "7", paid = true, day = 2026-01-02', PASSED),
        ('id = "${n}", code = "${n}", "items[0]" = { name = "Köln" }', PASSED),
        ('items = [{ id = 1 }, {}], "items[1]" = {}', PASSED),
        ('id = "7"', "id is not the expected value"),
        ("code = 7", "code is not the expected value"),
        ("paid = 1", "paid is not the expected value"),
        ("items.0.id = true", "items.0.id is not the expected value"),
        ('note = "${n}"', "note is not the expected value"),
        ("items = [{ id = 1 }]", "items is not the expected value"),
        ("items = [{ id = 2 }, { id = 1 }]", "items is not the expected value"),
        ("id = {}", "id is not the expected value"),
        ("absent = {}", "the reply has no absent"),
    ],
)
def test_expected_json(expected, cause):
    assert outcome(f"expect.json = {{ {expected} }}") == cause


def test_expected_statuses_and_texts():
    assert [outcome("", status=status) for status in (302, 404)] == [PASSED, None]
    assert outcome("expect.status = [404, 410]", status=404) == PASSED
    assert outcome("expect.status = [404, 410]") == "status 200, expected 404 or 410"
    assert outcome("expect.contains = 'paid'", status=500) is None
    assert outcome("expect.contains = [': ${n},', 'Paid']") == "the reply lacks the expected text number 2"


@pytest.mark.parametrize(
    ("coding", "encode", "result"),
    [
        (b"GZIP", gzip.compress, "7"),
        (b"deflate", zlib.compress, "7"),
        (b"identity", bytes, "7"),
        (b"gzip", bytes, "cannot be decompressed"),
        (b"gzip", lambda body: gzip.compress(body)[:-4], "cannot be decompressed"),
        (b"br", bytes, "change Accept-Encoding"),
        (b"gzip", lambda body: gzip.compress(body.ljust(2 * MAX_KEPT_REPLY_BYTES), 1), "too large to check"),
        (b"", lambda body: body.ljust(MAX_KEPT_REPLY_BYTES), "too large to check"),
    ],
)
def test_a_compressed_or_huge_reply(coding, encode, result):
    assert outcome("extract.x.json = 'id'", encode(ORDER), headers=[(b"content-encoding", coding)]).endswith(result)


@pytest.mark.parametrize(
    "body",
    [b"", b"<html>", b"[" * 200_000, b'{"id": "\xff"}', b'{"id": "\\ud800"}', b'{"id": 1e999}', b"9" * 50_000],
    ids=lambda body: ascii(body[:20]),
)
def test_a_reply_that_cannot_be_parsed_fails_and_can_be_described(body):
    assert outcome("extract.x.json = 'id'", body) == "the reply is not JSON"
    assert describe_reply(Reply(200, (), body)) == "status 200" + f", {len(body):,} bytes" * bool(body)


def test_text_is_found_in_a_reply_that_is_not_utf_8():
    assert outcome("expect.contains = 'id='\nextract.x.regex = 'id=(.+)'", b"\xff\xfe id=7\xe9") == "7\ufffd"


def test_an_example_shows_the_shape_of_a_reply_and_no_value():
    body = b'{"user": {"name": "private", "a@b.test": 1}, "f3a9c1": [[[["private"]]], 2], "paid": false}'
    headers = [(b"content-type", b"application/json; key=private"), (b"set-cookie", b"sid=private")]
    assert describe_reply(Reply(200, headers, body)) == (
        f"status 200, application/json, {len(body)} bytes: "
        "{user: {name: text, REDACTED: number}, REDACTED: [[[...]], ...], paid: boolean}"
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "a" * 1_001,
        "a{99999}" * 2,
        r"(?:(?:\\{1000}){100}){10}",
        "(" * 18 + "a" + ")+" * 18,
        "(a{1000}[)(]){1000}",
        "(a{1000})(?#a comment){1000}",
        "(?x)(a{ 1000}){ 1000}",
    ],
    ids=lambda pattern: pattern[:30],
)
def test_a_regex_that_would_take_long_to_compile_is_refused(pattern):
    with pytest.raises(ValueError, match=r"over the limit|not supported"):
        compiled(pattern)


def test_repeats_side_by_side_are_not_multiplied():
    assert compiled(r"(\w{32})-(\w{64})-(\w{64,})").search("-".join(["a" * 32, "b" * 64, "c" * 64]))


@pytest.mark.parametrize("pattern", ["(a|aa)+$", "(?R)"])
def test_a_regex_that_does_not_end_is_stopped_and_not_tried_again(pattern):
    check = check_of(f"extract.x.regex = '{pattern}'")
    cause = check.failure(Reply(200, (), b"a" * 80 + b"!"), {})
    assert cause.startswith("extract.x.regex took ")
    assert check.failure(Reply(200, (), b"a"), {}) == check.gave_up == cause


@pytest.mark.parametrize("keys", ["extract.x = {}", "extract.x.json = '$'"])
def test_an_extracted_value_may_have_1_mb(keys):
    def body(letters):
        return ('["' + "é" * letters + '"]').encode()

    assert outcome(keys, body(2**19 - 2)) == body(2**19 - 2).decode()
    assert outcome(keys, body(2**19 - 1)) == "the value for extract.x is over 1 MB, which is the limit"


def test_a_reply_that_only_claims_to_be_json_is_said_to():
    cause = outcome("extract.x.json = 'id'", b"<form>", headers=[(b"content-type", b"application/json")])
    assert cause == "the reply is not JSON, despite its Content-Type"
