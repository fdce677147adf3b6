"""The part of the HTTP contract that the shortener and the pastebin share."""

from msgspec import Struct


class Created(Struct, frozen=True):
    code: str
