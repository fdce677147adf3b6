"""The feed's HTTP contract as types; openapi.json beside this file says the same for other languages."""

from typing import Annotated

from msgspec import Meta, Struct

USER_HEADER = "x-user-id"
MAX_ID = 2**63 - 1
MAX_PAGE_SIZE = 1_000
MAX_TEXT_LENGTH = 10_000
MAX_BODY_BYTES = 256 * 1024

# Snowflake ids: 41 bits of milliseconds since this moment, 10 of machine, 12 of sequence.
ID_EPOCH_MS = 1_577_836_800_000
MACHINE_BITS = 10
SEQUENCE_BITS = 12
TIME_SHIFT = MACHINE_BITS + SEQUENCE_BITS

MediaId = Annotated[str, Meta(max_length=200)] | int


class NewPost(Struct, frozen=True):
    text: Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]
    media_ids: Annotated[list[MediaId], Meta(max_length=20)] | None = None


class Published(Struct, frozen=True):
    post_id: str


class OtherUser(Struct, frozen=True):
    user_id: int | str


class Item(Struct, frozen=True, omit_defaults=True):
    post_id: str
    author_id: int | str
    text: str
    created_at: str | float
    media_ids: list[MediaId] | None = None


class FeedPage(Struct, frozen=True):
    items: list[Item]
    next_cursor: str | None
