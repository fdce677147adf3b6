"""Redacts a command line for saving. An option's value is kept only if the option is listed here as safe."""

import re
import shlex
from collections.abc import Iterator, Sequence

from fanbench.core.route_segments import ID
from fanbench.core.secrets import REDACTED, redact_header, redact_path, redact_url

SWITCHES = {"--counts", "--dry-run", "--enforce", "--insecure", "--json", "--no-trials", "--tails", "--undirected"}
PLAIN_OPTIONS = {
    *("--arrivals", "--base", "--budget", "--calibrate", "--celebrity", "--connections", "--duration", "--freshness"),
    *("--graph", "--histogram", "--html", "--impl", "--junit", "--latency", "--listen", "--markdown", "--max-gap"),
    *("--max-rate", "--memory", "--method", "--metric", "--min-rate", "--noise", "--posts", "--precision", "--preset"),
    *("--processes", "--rate", "--reads", "--repeats", "--seed", "--speed", "--store", "--timeout", "--turn"),
    *("--users", "--wait", "--warmup", "--workers"),
    *("--core-price", "--gb-price", "--store-rtt"),
    *(
        "--expect-status",
        "--routes",
        "--pid",
        "--cert",
        "--key",
        "--connect-to",
        "--unix-socket",
        "--host",
        "--columns",
    ),
}
_URL_OPTIONS = {"--target", "--base-target"}

_JOINED = re.compile(r"(--[a-z-]+)=(.*)|(-H)(.+)", re.DOTALL)
_HEADER = re.compile(r"\s*([\w-]+)\s*:(.*)", re.DOTALL)
_PLAIN_KEY = re.compile(
    r"(?:settings|load|audit|events|limits|sweep)\..*|dataset\.(?!headers).*"
    r"|store\.(?:name|durable|replica_delay|rtt|shards)"
    r"|(?:requests|journeys)\.\d+\.(?:name|weight|method)|(?!(?:requests|journeys|setup|variables|dataset|store)$)\w+"
)
# Limits, rates and metrics name a request by its method and path.
_ROUTE = re.compile(r"""(?<=[A-Z] )/[^\s"'=]*?(?=(?:\.(?:p\d+|max))?(?:[\s"'=]|$))""")


def redact_command(arguments: Sequence[str]) -> str:
    """Also drops --out, since a run folder cannot be used twice."""
    return shlex.join(_redacted_words(iter(arguments)))


def _redacted_words(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        if word in SWITCHES or word == "--":
            yield word
        elif not word.startswith("-"):
            yield redact_url(word) if "://" in word else word
        else:
            joined = _JOINED.fullmatch(word)
            option, value = (
                (joined[1] or joined[3], joined[2] or joined[4] or "") if joined else (word, next(words, ""))
            )
            if option != "--out":
                yield from (option, _redacted_value(option, value))


def _redacted_value(option: str, value: str) -> str:
    if option in PLAIN_OPTIONS:
        return _plain(value)
    if option in _URL_OPTIONS:
        return redact_url(value)
    if option in ("--header", "-H") and (header := _HEADER.fullmatch(value)):
        return f"{header[1]}: {redact_header(header[1], header[2].strip())}"
    if option == "--body" and value.startswith("@"):
        return value
    if option == "--set" and "=" in value:
        key, _, text = (part.strip() for part in value.partition("="))
        if key == "store.url":
            return f"{key}={redact_url(text)}"
        is_plain = _PLAIN_KEY.fullmatch(key) or (key == "store" and text.isalpha())
        return f"{_plain(key)}={_plain(text) if is_plain else REDACTED}"
    return REDACTED


def _plain(text: str) -> str:
    return REDACTED if "://" in text else _ROUTE.sub(lambda path: redact_path(path[0]).replace(REDACTED, ID), text)
