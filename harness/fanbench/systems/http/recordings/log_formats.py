"""The access log formats, as data: how a line falls into named fields, and what each field means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from fanbench.systems.http.recordings import escapes
from fanbench.systems.http.recordings.recorded import WEBSOCKET

Names = tuple[str, ...]


@dataclass(frozen=True)
class LogFormat:
    """Each part of a request lists the fields that may hold it. The first that has a value is used."""

    name: str
    pattern: str = ""
    """Names the fields of a text line. Without it, they are a JSON line's keys or the columns of `#Fields`."""
    inside: str = ""
    """The key of a JSON object whose fields count as the line's own."""
    marks: Names = ()
    """A line needs one of these fields, if there are any. Of a pattern's groups, only the last that matched counts."""
    only: Mapping[str, str] = field(default_factory=dict)
    """How a field must begin if the line is to be an access line."""
    skip: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """The reason for skipping a line in which a field has a certain value."""

    start: Names = ("start",)
    end: Names = ("end",)
    date: Names = ()
    """The day, if `end` is only a time of day."""
    seconds: Names = ()
    """Durations that add up to the time from start to end. Only numbers with a decimal point are believed."""
    milliseconds: Names = ()

    request: Names = ("request",)
    """The request line, which is preferred to `method`, `target` and `query`."""
    method: Names = ()
    target: Names = ()
    query: Names = ()
    host: Names = ("host",)
    status: Names = ("status",)
    body: Names = ()
    headers: Mapping[str, str] = field(default_factory=lambda: {"referer": "Referer", "agent": "User-Agent"})
    header_prefix: str = ""
    """Every field whose name begins with this is a header."""
    header_object: str = ""

    unescape: Callable[[str], str] = str
    unescape_field: Mapping[str, Callable[[str], str]] = field(default_factory=dict)


def _quoted(name: str) -> str:
    # The first form finds the same end several times faster, unless a backslash stands before the quote.
    return rf'"(?P<{name}>(?>[^"]*+(?<!\\)|[^"\\]*+(?:\\.[^"\\]*+)*+))"'


# To keep matching linear in a line's length, a repeat is possessive or bounded, or nothing after it can fail.
_STATUS = r"(?:\d{3}|-|0)(?!\S)"
# Old servers did not escape quotes, so the request ends at the quote that a status follows.
_REQUEST_AND_STATUS = rf'"(?P<request>[^"\\]*+(?:(?:\\.|"(?!\s++{_STATUS}))[^"\\]*+)*+)"\s++(?P<status>{_STATUS})'
# What stands before the time varies (syslog's prefix, client, user), and none of it is needed.
_TO_TIME = r"[^[]*+(?:\[[^[]*+){0,8}?\[(?P<start>[^][]{10,40}+)\]"
_NCSA = (
    rf'(?:(?P<host>[\w.-]++:\d++) \S++ \S++ \S++ (?=\[))?+(?>{_TO_TIME}\s++(?=")){_REQUEST_AND_STATUS}'
    rf'(?:\s++\S++\s++{_quoted("referer")}\s++{_quoted("agent")}(?: \d++ "[^"]*+" \S++ (?P<traefik_ms>\d++)ms)?'
    # Istio puts up to four fields of its own after Envoy's response flags.
    r'| [A-Z,-]++(?: "[^"]*+"| [^\s"]++){0,4}? \d++ \d++ \S++ \S++ "[^"]*+" "(?P<envoy_agent>[^"]*+)" "[^"]*+"'
    r' "(?P<authority>[^"]*+)")?'
)
_ELB = (
    r"\S++ \S++ \S++ (?P<receiving>[-\d.]++) (?P<waiting>[-\d.]++) (?P<replying>[-\d.]++) (?P<status>\S++) \S++"
    rf' \d++ \d++ "(?P<request>(?:[^"]++|"(?! |$))*+)"(?: {_quoted("agent")})?'
)
_ISO_TIME = r"\d{4}-\d\d-\d\dT\S++"

_COMMON = LogFormat("Common access log", _NCSA, unescape=escapes.backslashes)
_W3C = LogFormat(
    "W3C extended log",
    marks=("cs-method", "cs-uri-stem", "cs-uri"),
    date=("date", "#Date"),
    end=("time",),
    seconds=("time-taken",),
    method=("cs-method",),
    target=("cs-uri-stem", "cs-uri"),
    query=("cs-uri-query",),
    host=("x-host-header", "cs-host", "cs(Host)"),
    status=("sc-status",),
    headers={"cs(Referer)": "Referer", "cs(User-Agent)": "User-Agent"},
)
_CLOUDFRONT = replace(
    _W3C,
    name="CloudFront log",
    marks=("x-edge-location", "x-edge-request-id", "x-edge-result-type", "x-host-header", "timestamp(ms)"),
    end=("timestamp(ms)", "time", "timestamp"),
    unescape=escapes.cloudfront_url,
    unescape_field={"cs(User-Agent)": escapes.cloudfront_agent},
)
_NGINX = LogFormat(
    "nginx JSON lines",
    start=("start_time",),
    # The finest clock comes first.
    end=("msec", "ts", "@timestamp", "timestamp", "time_iso8601", "time_local", "time"),
    seconds=("request_time",),
    method=("request_method", "method", "http_method", "verb"),
    target=("request_uri", "x-envoy-origin-path", "uri", "path", "url", "request"),
    query=("args", "query_string", "query"),
    host=("http_host", "authority", ":authority", "vhost", "host", "server_name"),
    status=("status", "response_code", "status_code"),
    body=("request_body",),
    headers={
        **dict.fromkeys(("http_user_agent", "user_agent", "user-agent", "agent"), "User-Agent"),
        **dict.fromkeys(("http_referer", "http_referrer", "referer", "referrer"), "Referer"),
        **dict.fromkeys(("http_content_type", "content_type"), "Content-Type"),
        "http_accept": "Accept",
        "http_accept_encoding": "Accept-Encoding",
        "http_accept_language": "Accept-Language",
        "http_origin": "Origin",
        "http_range": "Range",
    },
)

FORMATS = (
    replace(_COMMON, name="Traefik access log", marks=("traefik_ms",)),
    replace(_COMMON, name="Combined access log", marks=("agent",)),
    LogFormat(
        "Envoy access log", _NCSA, marks=("authority",), host=("authority",), headers={"envoy_agent": "User-Agent"}
    ),
    _COMMON,
    LogFormat(
        "AWS ALB log",
        rf'(?P<type>\w++) (?P<end>{_ISO_TIME}) {_ELB}(?:(?: \S++){{3}}(?: "[^"]*+"){{3}} \S++ (?P<start>{_ISO_TIME}))?',
        skip={("type", "ws"): WEBSOCKET, ("type", "wss"): WEBSOCKET, ("type", "grpcs"): "gRPC call"},
        seconds=("receiving", "waiting", "replying"),
        unescape=escapes.backslashes,
    ),
    LogFormat("AWS ELB log", rf"(?P<start>{_ISO_TIME}) {_ELB}", unescape=escapes.backslashes),
    LogFormat(
        "HAProxy log",
        rf'{_TO_TIME} \S++ \S++ (?:[-+\d]++/){{4}}[-+\d]++ (?P<status>-?\d++) [^"]*+'
        r'"(?:(?P<request>[^\s"]++ [^\s"]++ HTTP/[\d.]++|<BADREQ>)"|(?P<cut>))',
        # HAProxy cuts a request line at 1,024 bytes, and syslog may cut the whole line.
        skip={("cut", ""): "the log cut the request short"},
        unescape=escapes.hashes,
    ),
    LogFormat(
        "AWS S3 log",
        rf"\S++ \S++ \[(?P<start>[^]]++)\] (?:\S++ ){{3}}[A-Z0-9]++\.\S++ \S++ (?:(?P<unasked>-) |{_REQUEST_AND_STATUS}"
        rf"(?:(?: \S++){{5}} (?:-|{_quoted('referer')}) {_quoted('agent')}(?:(?: \S++){{5}} (?P<host>\S++))?)?)",
        # S3 logs its own work too, such as the read that a copy makes.
        skip={("unasked", "-"): "empty request"},
    ),
    LogFormat(
        "Caddy JSON lines",
        inside="request",
        # Error and proxy lines repeat a request that has an access line of its own.
        only={"logger": "http.log.access"},
        end=_NGINX.end,
        seconds=("duration",),
        request=(),
        method=("method",),
        target=("uri",),
        header_object="headers",
    ),
    LogFormat(
        "Traefik JSON lines",
        marks=("RequestMethod", "RequestPath"),
        start=("StartUTC", "StartLocal"),
        end=("time",),
        method=("RequestMethod",),
        target=("RequestPath",),
        host=("RequestHost", "RequestAddr"),
        status=("DownstreamStatus", "OriginStatus"),
        header_prefix="request_",
    ),
    _CLOUDFRONT,
    replace(
        _W3C,
        name="IIS log",
        marks=("#Software: Microsoft", "sc-substatus", "sc-win32-status", "s-sitename"),
        seconds=(),
        milliseconds=("time-taken",),
        unescape_field={"cs-uri-stem": escapes.iis_path, "cs(User-Agent)": escapes.pluses},
    ),
    _W3C,
    replace(_NGINX, name="Envoy JSON lines", marks=("response_code", "response_flags", "authority", ":authority")),
    _NGINX,
)
"""A line has the first format that fits it."""
