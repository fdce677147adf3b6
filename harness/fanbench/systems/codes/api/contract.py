"""The part of the HTTP contract that the shortener and the pastebin share."""

from msgspec import Struct

# When every seeded item was made, and the present of every trial.
PRESENT_MS = 1_767_225_600_000 + 15 * 86_400_000
# Every kind of read has one route. This header names the kind that its work is counted under.
OPERATION_HEADER = "x-operation"


class Created(Struct, frozen=True):
    code: str
