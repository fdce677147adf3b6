"""Encodes the feed's requests."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fanbench.core.trace import PLACEHOLDER
from fanbench.generator.encoding import uncounted
from fanbench.systems.feed.spec import Operation
from fanbench.systems.feed.texts import TRACED, text_of

_WITH_BODY = b"POST /v1/%b HTTP/1.1\r\nX-User-Id: %d\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
# Deep enough that later posts of a probe reader's few authors do not push the awaited one off the page.
_POLL = b"GET /v1/feed?limit=100"


Encoder = Callable[[int, int, int, int], bytes]
"""Takes the operation, the row, the actor and the subject."""


def with_body(path: bytes, actor: int, body: bytes) -> bytes:
    """Encodes a POST to a path under /v1/."""
    return _WITH_BODY % (path, actor, len(body), body)


def without_body(line: bytes, actor: int) -> bytes:
    return b"%b HTTP/1.1\r\nX-User-Id: %d\r\n\r\n" % (line, actor)


def encode(operation: int, row: int, actor: int, subject: int) -> bytes:
    match operation:
        case Operation.read_feed:
            return without_body(b"GET /v1/feed", actor)
        case Operation.read_more:
            return without_body(b"GET /v1/feed?cursor=" + PLACEHOLDER, actor)
        case Operation.publish:
            return publish(actor, text_of(TRACED, row))
        case Operation.delete:
            return without_body(b"DELETE /v1/posts/" + PLACEHOLDER, actor)
        case Operation.unfollow:
            return without_body(b"DELETE /v1/follow/%d" % subject, actor)
    return with_body(Operation(operation).name.encode(), actor, b'{"user_id":%d}' % subject)


def publish(author: int, text: bytes) -> bytes:
    return with_body(b"posts", author, b'{"text":"%b"}' % text)


def encode_rows(
    first_row: int,
    due_ns: NDArray[np.int64],
    operations: NDArray[np.int16],
    actors: NDArray[np.int64],
    subjects: NDArray[np.int64],
    encoder: Encoder = encode,
) -> list[bytes]:
    encoded = list(map(encoder, operations.tolist(), itertools.count(first_row), actors.tolist(), subjects.tolist()))
    warmup = int(np.searchsorted(due_ns, 0))
    encoded[:warmup] = map(uncounted, encoded[:warmup])
    return encoded


def poll(reader: int) -> bytes:
    return uncounted(without_body(_POLL, reader))


def shifted_poll(request: bytes, id_offset: int) -> bytes:
    return poll(int(request.split()[-1]) + id_offset)
