"""The feed's HTTP contract as types; openapi.json beside this file says the same for other languages."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_PAGE_SIZE = 1_000
MAX_TEXT_LENGTH = 10_000
MAX_BODY_BYTES = 256 * 1024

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
