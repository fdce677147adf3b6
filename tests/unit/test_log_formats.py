import gzip
import json
from datetime import UTC, datetime

import pytest

from fanbench.core.errors import InputError
from fanbench.systems.http.recordings.log_formats import FORMATS
from fanbench.systems.http.recordings.reading import read_recording

NOON_MS = int(datetime(2025, 6, 2, 12, tzinfo=UTC).timestamp()) * 1000
TARGET = "/find?q=a%20b"
REQUEST = f"PUT {TARGET} HTTP/1.1"
AGENT = "probe/1 (x)"
HOST = "app.test"

COMMON = f'192.0.2.1 - - [02/Jun/2025:14:00:00 +0200] "{REQUEST}" 201 5'
ELB = f'192.0.2.1:99 10.0.0.1:80 0.250 1.500 0.000 201 500 1 2 "PUT https://{HOST}:443{TARGET} HTTP/2.0" "{AGENT}" - -'
ALB = f'h2 2025-06-02T12:00:02.000000Z app/a/1 {ELB} arn:group "Root=1" "{HOST}" "-"'
HAPROXY = f'192.0.2.1:99 [02/Jun/2025:12:00:00.250] in~ out/s 0/0/-1/2/+9 201 +5 - - ---- 1/1/0/0/0 0/0 "{REQUEST}"'
S3 = f'0f bucket [02/Jun/2025:12:00:00 +0000] 192.0.2.1 - A1 REST.PUT.OBJECT find "{REQUEST}" 201 - 1 1 9 8 "-"'
ENVOY = f'[2025-06-02T12:00:00.250Z] "{REQUEST}" 201 - 0 5 9 8 "-" "{AGENT}" "1f" "{HOST}" "10.0.0.1:80"'
IIS = (
    "#Software: Microsoft Internet Information Services 10.0\n#Version: 1.0\n"
    "#Fields: date time cs-method cs-uri-stem cs-uri-query cs(User-Agent) cs-host sc-status time-taken\n"
    f"2025-06-02 12:00:02 PUT /find q=a%20b probe/1+(x) {HOST} 201 2100"
)
EDGE = {
    "date": "2025-06-02",
    "time": "12:00:02",
    "x-edge-location": "FRA1",
    "cs-method": "PUT",
    "cs(Host)": "d1.cdn.test",
    "cs-uri-stem": "/find",
    "sc-status": "201",
    "cs(User-Agent)": "probe/1%20(x)",
    "cs-uri-query": "q=a%2520b",
    "x-host-header": HOST,
    "time-taken": "1.900",
}
CLOUDFRONT = "#Version: 1.0\n#Fields: " + " ".join(EDGE) + "\n" + "\t".join(EDGE.values())
TRAEFIK = {
    "RequestMethod": "PUT",
    "RequestPath": TARGET,
    "RequestHost": HOST,
    "OriginStatus": 500,
    "DownstreamStatus": 201,
    "StartUTC": "2025-06-02T12:00:00.250000001Z",
    "time": "2025-06-02T12:00:02Z",
    "request_User-Agent": AGENT,
    "request_Accept": "REDACTED",
}
ISTIO = {
    "start_time": "2025-06-02T12:00:00.250Z",
    "method": "PUT",
    "path": TARGET,
    "response_code": 201,
    "authority": HOST,
    "user_agent": AGENT,
    "duration": 1750,
}
NGINX = {"msec": f"{NOON_MS // 1000 + 2}.000", "request": REQUEST, "status": "201", "request_time": "1.750"}
CADDY = {"method": "PUT", "uri": TARGET, "host": HOST, "headers": {"User-Agent": [AGENT]}}

# The format, a file, and its request's milliseconds after noon, host and user agent.
SAMPLES = [
    ("Common access log", COMMON, 0, "", None),
    ("Combined access log", f'{HOST}:80 {COMMON} "-" "{AGENT}"', 0, f"{HOST}:80", AGENT),
    ("Traefik access log", f'{COMMON} "-" "{AGENT}" 7 "web@file" "http://10.0.0.1" 1750ms', 0, "", AGENT),
    ("Envoy access log", ENVOY, 250, HOST, AGENT),
    (
        "Envoy access log",
        ENVOY.replace(" - ", ' - via_upstream - "TLS error: x" ') + " inbound|80|| -",
        250,
        HOST,
        AGENT,
    ),
    ("AWS ALB log", ALB, 250, f"{HOST}:443", AGENT),
    ("AWS ALB log", f'{ALB} 0 2025-06-02T12:00:00.100000Z "forward" "-"', 100, f"{HOST}:443", AGENT),
    ("AWS ELB log", f"2025-06-02T12:00:00.250000Z lb {ELB}", 250, f"{HOST}:443", AGENT),
    ("AWS S3 log", f'{S3} "{AGENT}" - aG9zdA== SigV4 AES AuthHeader {HOST} TLSv1.3 - -', 0, HOST, AGENT),
    ("AWS S3 log", f'{S3} "{AGENT}" -', 0, "", AGENT),
    ("HAProxy log", HAPROXY, 250, "", None),
    ("HAProxy log", f"Jun  2 12:00:02 lb haproxy[7]: {HAPROXY}", 250, "", None),
    ("HAProxy log", HAPROXY.replace(' "', ' {a.test|b [c] #22} {} "') + " 0/0/0/0/0 a.test/TLSv1.3", 250, "", None),
    ("HAProxy log", HAPROXY.replace(REQUEST, f"PUT https://{HOST}{TARGET} HTTP/2.0"), 250, HOST, None),
    ("IIS log", IIS, 0, HOST, AGENT),
    ("CloudFront log", CLOUDFRONT, 0, HOST, AGENT),
    ("CloudFront log", CLOUDFRONT.replace("1%20(", "1%2520("), 0, HOST, AGENT),
    ("CloudFront log", json.dumps(EDGE), 0, HOST, AGENT),
    ("CloudFront log", json.dumps(EDGE | {"timestamp(ms)": str(NOON_MS + 2150)}), 250, HOST, AGENT),
    (
        "W3C extended log",
        "#Date: 2025-06-02 00:00:00\n#Fields: time cs-method cs-uri sc-status cs(user-agent)\n"
        f'12:00:00.25 PUT {TARGET} 201 "{AGENT}"',
        250,
        "",
        AGENT,
    ),
    ("Traefik JSON lines", json.dumps(TRAEFIK), 250, HOST, AGENT),
    ("Envoy JSON lines", json.dumps(ISTIO), 250, HOST, AGENT),
    ("Envoy JSON lines", json.dumps(ISTIO | {"response_code": 201.0}), 250, HOST, AGENT),
    ("nginx JSON lines", json.dumps(NGINX), 250, "", None),
    ("nginx JSON lines", json.dumps(NGINX | {"request_time": "1750"}), 2000, "", None),
    (
        "Caddy JSON lines",
        json.dumps({"ts": NOON_MS / 1000 + 2, "duration": 1.75, "status": 201, "request": CADDY}),
        250,
        HOST,
        AGENT,
    ),
]


@pytest.fixture
def read(tmp_path):
    def read(text, saved=bytes):
        path = tmp_path / "log"
        path.write_bytes(saved(text.encode()))
        return [record for _, record in read_recording(path)]

    return read


def from_windows(data):
    return gzip.compress(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n")


def test_every_format_has_a_sample():
    assert {name for name, *_ in SAMPLES} == {form.name for form in FORMATS}


@pytest.mark.parametrize("saved", [bytes, from_windows])
@pytest.mark.parametrize(("name", "text", "after_noon_ms", "host", "agent"), SAMPLES)
def test_a_line_of_each_format(read, saved, name, text, after_noon_ms, host, agent):
    [record] = read(text, saved)
    assert (record.format, record.method, record.target, record.status) == (name, "PUT", TARGET, 201)
    assert (record.stamp.ns, record.host) == ((NOON_MS + after_noon_ms) * 10**6, host)
    assert record.headers == ([("User-Agent", agent)] if agent else [])


def test_a_line_is_read_alike_whatever_came_before(read):
    texts = [text for _, text, *_ in SAMPLES if text[0] != "#"]
    alone = {text: read(text)[0] for text in texts}
    pairs = [text for first in texts for second in texts for text in (first, second)]
    assert read("\n".join(pairs)) == [alone[text] for text in pairs]


@pytest.mark.parametrize("text", [text for _, text, *_ in SAMPLES])
def test_a_line_cut_anywhere_never_gives_another_target(read, text):
    last = text.rpartition("\n")[2]
    cuts = [f"{text}\n{last[:length]}" for length in range(1, len(last))]
    assert {record.target for record in read("\n".join([*cuts, text])) if not isinstance(record, str)} == {TARGET}


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (ALB.replace(TARGET, r"/a\x22b"), '/a"b'),
        (ALB.replace(TARGET, '/a"b'), '/a"b'),
        (HAPROXY.replace(TARGET, "/a#22#C3#A9\\x41"), '/a"é\\x41'),
        (CLOUDFRONT.replace("q=a%2520b", "-"), "/find"),
        (CLOUDFRONT.replace("q=a%2520b", "a%5B%5D=%2526%2F%252525%23"), "/find?a[]=%26%2F%2525%23"),
        (CLOUDFRONT.replace("/find", "/caf%25C3%25A9"), "/caf%C3%A9?q=a%20b"),
        (IIS.replace("/find q=a%20b", "/5%+off#é q=a+b"), "/5%25%20off%23é?q=a+b"),
        (IIS.replace("q=a%20b", "-"), "/find"),
    ],
)
def test_targets_are_as_the_client_sent_them(read, text, target):
    assert [record.target for record in read(text)] == [target]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (ALB.replace("h2", "wss", 1), "a WebSocket handshake"),
        (COMMON.replace(" 201 ", " 101 "), "a WebSocket handshake"),
        (ALB.replace("h2", "grpcs", 1), "gRPC call"),
        ('http 2025-06-02T12:00:00.1Z a 192.0.2.1:9 - -1 -1 -1 400 - 0 0 "- http://lb:80- -" "-" - -', "empty request"),
        ('2025-06-02T12:00:00.1Z a 192.0.2.1:9 10.0.0.1:80 0.1 0.1 0.1 - - 8 9 "- - - " "-" - -', "empty request"),
        (S3.replace(f'"{REQUEST}"', "-"), "empty request"),
        (S3.replace(REQUEST, "-"), "empty request"),
        (ENVOY.replace(f'{REQUEST}" 201', '- - -" 0'), "empty request"),
        (json.dumps(ISTIO | {"method": None, "path": None}), "empty request"),
        (HAPROXY.replace(REQUEST, "<BADREQ>"), "not an HTTP request"),
        (HAPROXY.replace(" HTTP/1.1", ""), "the log cut the request short"),
        (IIS.replace("/find", "/a b"), "not the columns that #Fields names"),
        ("#Fields: date time cs-uri-stem\n2025-06-02 12:00:00 /a", "no method beside the path"),
    ],
)
def test_lines_that_cannot_be_replayed(read, text, reason):
    assert read(text) == [reason]


def test_fields_may_change_within_a_file(read):
    first, second = read(f"{IIS}\n#Fields: cs-uri-stem cs-method time date\n/b GET 12:00:00 2025-06-02")
    assert (first.target, second.method, second.target, second.stamp) == (TARGET, "GET", "/b", first.stamp)


def test_a_file_that_is_mostly_not_understood_is_refused(read):
    assert len(read(f"TP/1.1\n{COMMON}\n192.0")) == 3
    assert len(read(f"{COMMON}\n" + '{"level": "info", "msg": "serving"}\n' * 9)) == 10
    with pytest.raises(InputError, match=r"line 3: .* 3 lines that are not understood \(not an access log line: 3\)"):
        read(f"{COMMON}\n" * 2 + "GET /a took 3 ms\n" * 3)


def test_a_json_array_is_refused_with_the_cause(read):
    with pytest.raises(InputError, match="is a JSON array"):
        read(json.dumps([ISTIO, ISTIO], indent=1))
