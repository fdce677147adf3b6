"""The pastebin's HTTP contract as types; openapi.json beside this file says the same for other languages."""

from typing import Annotated

from msgspec import Meta, Struct

OPERATIONS = ("read_paste", "create_paste", "read_new", "read_unknown")
MAX_LIFE_S = 100 * 366 * 86_400


class NewPaste(Struct, frozen=True):
    text: Annotated[str, Meta(min_length=1)]
    expires_in_s: Annotated[float, Meta(gt=0, le=MAX_LIFE_S)] | None = None
