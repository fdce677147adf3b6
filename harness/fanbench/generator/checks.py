"""Checks a reply against a step's `expect`, takes its `extract` values, and describes a reply that failed."""

from itertools import islice
from typing import Any

import msgspec

from fanbench.core.history import PASSED, is_ok
from fanbench.core.plain_words import is_plain_words
from fanbench.core.printable import printable
from fanbench.core.requests import Expect, SetupStep
from fanbench.core.script import Value, Values
from fanbench.core.secrets import REDACTED, redact_header
from fanbench.generator.connection import Reply
from fanbench.generator.reading import (
    MISSING,
    REGEX_TIMEOUT_S,
    Content,
    Extractor,
    Unreadable,
    as_value,
    json_path,
    value_at,
)
from fanbench.generator.templates import Text, text_of

MAX_VALUE_BYTES = 1024 * 1024

_SHOWN_KEYS, _SHOWN_DEPTH, _LONGEST_SHOWN_KEY, _LONGEST_SHAPE = 8, 3, 30, 300
_KINDS = {str: "text", int: "number", float: "number", bool: "boolean", type(None): "null"}


class ReplyCheck:
    def __init__(self, step: SetupStep) -> None:
        expect = step.expect or Expect()
        self._statuses = expect.statuses
        self._texts = list(map(Text, expect.texts))
        self._fields = [
            (printable(path), json_path(path), _expected(msgspec.to_builtins(value))) for path, value in expect.fields
        ]
        self._extractors = [(name, Extractor(extract)) for name, extract in step.extract.items()]
        self.reads_body = bool(self._texts or self._fields or any(each.reads_body for _, each in self._extractors))
        self.reads_reply = bool(self.reads_body or self._extractors)
        self.gave_up = ""
        """Set once a regex has timed out. It is not run again, since each try holds the generator up."""

    def failure(self, reply: Reply, values: dict[str, Value]) -> str | None:
        """Returns the cause, PASSED, or None for an error that nothing was said about. Adds to `values`."""
        if reply.status < 0 or not (self._statuses or is_ok(reply.status)):
            return None
        if self._statuses and reply.status not in self._statuses:
            return f"status {reply.status}, expected {' or '.join(map(str, self._statuses))}"
        if not self.reads_reply:
            return PASSED
        try:
            return self._unexpected(content := Content(reply), values) or self._extract(content, values)
        except Unreadable as error:
            return str(error)

    def _unexpected(self, content: Content, values: Values) -> str:
        for number, text in enumerate(self._texts, 1):
            if text.fill(values).encode() not in content.body():
                return "the reply lacks the expected text" + f" number {number}" * (len(self._texts) > 1)
        for shown, path, expected in self._fields:
            if (found := value_at(content.json(), path)) is MISSING:
                return f"the reply has no {shown}"
            if not _matches(found, expected, values):
                return f"{shown} is not the expected value"
        return PASSED

    def _extract(self, content: Content, values: dict[str, Value]) -> str:
        if self.gave_up:
            return self.gave_up
        for name, extractor in self._extractors:
            try:
                value = extractor.value_in(content)
            except (TimeoutError, MemoryError) as error:
                took = "too much memory" if isinstance(error, MemoryError) else f"over {REGEX_TIMEOUT_S:g} s"
                self.gave_up = f"extract.{name}.regex took {took} on one reply; simplify it"
                return self.gave_up
            if value is None:
                return f"the reply has nothing for extract.{name}"
            if len(text_of(value).encode()) > MAX_VALUE_BYTES:
                return f"the value for extract.{name} is over 1 MB, which is the limit"
            values[name] = value
        return PASSED


def _expected(value: Any) -> Any:
    if isinstance(value, str):
        return Text(value)
    if isinstance(value, dict):
        return {key: _expected(each) for key, each in value.items()}
    return list(map(_expected, value)) if isinstance(value, list) else value


def _matches(found: Any, expected: Any, values: Values) -> bool:
    """A template has no type of its own, so `"${id}"` matches the number 7 as well as the string "7"."""
    if isinstance(expected, Text):
        is_comparable = isinstance(found, str) or (bool(expected.slots) and found is not None)
        return is_comparable and text_of(as_value(found)) == expected.fill(values)
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(
            key in found and _matches(found[key], each, values) for key, each in expected.items()
        )
    if isinstance(expected, list):
        has_as_many = isinstance(found, list) and len(found) == len(expected)
        return has_as_many and all(_matches(*pair, values) for pair in zip(found, expected, strict=True))
    return bool(found == expected) and isinstance(found, bool) == isinstance(expected, bool)


def describe_reply(reply: Reply) -> str:
    """Gives the status, type, size and the shape of any JSON. A reply's values may be private, so none is shown."""
    parts = [f"status {reply.status}"]
    for header in reply.header(b"content-type")[:1]:
        parts.append(printable(redact_header("content-type", header.decode("latin-1").partition(";")[0][:100])))
    if not reply.body:
        return ", ".join(parts)
    try:
        shape = f": {_shape(Content(reply).json(), _SHOWN_DEPTH)}"
    except Unreadable:
        shape = ""
    cut = shape if len(shape) <= _LONGEST_SHAPE else f"{shape[:_LONGEST_SHAPE]}..."
    return ", ".join([*parts, f"{len(reply.body):,} bytes"]) + cut


def _shape(value: Any, depth: int) -> str:
    if isinstance(value, dict):
        shown = islice(value.items(), _SHOWN_KEYS if depth else 0)
        fields = [f"{_shown_key(key)}: {_shape(each, depth - 1)}" for key, each in shown]
        return "{" + ", ".join(fields + ["..."] * (len(value) > len(fields))) + "}"
    if isinstance(value, list):
        items = [_shape(each, depth - 1) for each in value[: min(1, depth)]]
        return "[" + ", ".join(items + ["..."] * (len(value) > len(items))) + "]"
    return _KINDS[type(value)]


def _shown_key(key: str) -> str:
    is_name = len(key) <= _LONGEST_SHOWN_KEY and key.isascii() and key.replace("_", "").replace("-", "").isalpha()
    return key if is_name and is_plain_words(key) else REDACTED
