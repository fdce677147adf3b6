"""Splits the lines of an access log into named fields, and finds each line's format."""

import json
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import msgspec

from fanbench.systems.http.recordings.escapes import as_json
from fanbench.systems.http.recordings.log_fields import NO_REQUEST, Layout, NotUnderstood
from fanbench.systems.http.recordings.log_formats import FORMATS, LogFormat
from fanbench.systems.http.recordings.recorded import Recorded

_PATTERNS = [re.compile(pattern) for pattern in dict.fromkeys(form.pattern for form in FORMATS) if pattern]
_INSIDES = {form.inside for form in FORMATS if form.inside}
_DIRECTIVE = re.compile(r"#(Version|Fields|Software|Date|Start-Date|End-Date|Remark):(.*)")
_COLUMN = re.compile(r'"((?:[^"]|"")*+)"|(\S+)')
_decode_object = msgspec.json.Decoder(dict).decode


class LogReader:
    """Reads the lines of one file, in order. Each may have another format, as in a container's output."""

    def __init__(self) -> None:
        self._pattern = _PATTERNS[0]
        self._columns: list[str] = []
        self._directives: dict[str, str] = {}

    def take_directive(self, line: str) -> bool:
        """Returns whether the line is a W3C directive, which describes the lines after it."""
        if not (directive := _DIRECTIVE.match(line)):
            return False
        name, words = directive[1], directive[2].split()
        if name == "Fields":
            self._columns = words
        elif name == "Date" and words:
            self._directives["#Date"] = words[0]
        elif name == "Software" and words:
            self._directives = {f"#Software: {words[0]}": ""}
        return True

    def read(self, line: str) -> Recorded:
        if line[0] == "{":
            return _read_json(line)
        if self._columns and len(values := _values(line)) == len(self._columns):
            fields = dict(zip(self._columns, values, strict=True), **self._directives)
            return _named_layout("", tuple(fields)).read(fields)
        # No line matches two patterns, so the last that matched can be tried first.
        if not (match := self._pattern.match(line)):
            match = next(filter(None, (pattern.match(line) for pattern in _PATTERNS)), None)
            if not match:
                raise NotUnderstood("not the columns that #Fields names" if self._columns else NO_REQUEST)
            self._pattern = match.re
        return _pattern_layout(self._pattern.pattern, match.lastgroup).read(match)


def _values(line: str) -> list[str]:
    if "\t" in line:
        return [value[1:-1] if value[:1] == value[-1:] == '"' else value for value in line.split("\t")]
    if ' "' in line:
        return [bare or quoted.replace('""', '"') for quoted, bare in _COLUMN.findall(line)]
    return line.split(" ")


def _read_json(line: str) -> Recorded:
    fields: dict[str, Any]
    try:
        try:
            fields = _decode_object(line)
        except msgspec.DecodeError:
            fields = json.loads(as_json(line))
    except (ValueError, RecursionError):
        raise NotUnderstood("not valid JSON") from None
    for inside in _INSIDES:
        if isinstance(fields.get(inside), dict):
            fields |= fields[inside]
            return _named_layout(inside, tuple(fields)).read(fields)
    return _named_layout("", tuple(fields)).read(fields)


@lru_cache(maxsize=64)
def _named_layout(inside: str, names: tuple[str, ...]) -> Layout:
    forms = [form for form in FORMATS if not form.pattern and form.inside == inside]
    return Layout(_marked(forms, names), dict.fromkeys(names))


@lru_cache
def _pattern_layout(pattern: str, last_group: str) -> Layout:
    forms = [form for form in FORMATS if form.pattern == pattern]
    groups = re.compile(pattern).groupindex
    return Layout(_marked(forms, [last_group]), [name for name in groups if groups[name] <= groups[last_group]])


def _marked(forms: list[LogFormat], names: Collection[str]) -> LogFormat:
    return next(form for form in forms if not form.marks or any(mark in names for mark in form.marks))
