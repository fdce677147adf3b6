"""The shortener's HTTP contract as types; openapi.json beside this file says the same for other languages."""

from msgspec import Struct

OPERATIONS = ("redirect", "shorten", "redirect_new", "redirect_unknown")
MAX_URL_BYTES = 8_192
MAX_BODY_BYTES = 64 * 1024


class NewLink(Struct, frozen=True):
    url: str
    alias: str | None = None
