"""The bodies of recent posts, in the API process."""

from itertools import islice

from fanbench_impls.feed.ports import PostId, UserId

# What Python spends on a post beside its bytes: the id, the header of the body, and a slot in a dict that is half full.
OVERHEAD_BYTES = 160
_EVICTED_SHARE = 32


class PostCache:
    """Evicts in order of arrival, which suits feeds that are read from the top and needs no work on a hit."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self.bodies: dict[PostId, bytes] = {}
        """A deleted post has an empty body, because inboxes go on naming it."""

    def put(self, post_id: PostId, body: bytes) -> None:
        self._remove(post_id)
        self.bodies[post_id] = body
        self._bytes += len(body) + OVERHEAD_BYTES
        while self._bytes > self._max_bytes:
            # Many go at a time, since finding a dict's first key means passing all that were removed before it.
            for oldest in list(islice(self.bodies, 1 + len(self.bodies) // _EVICTED_SHARE)):
                self._remove(oldest)

    def published(self, post_id: PostId, author: UserId, body: bytes) -> None:
        if body:
            self.put(post_id, body)
        else:
            self._remove(post_id)

    def deleted(self, post_id: PostId, author: UserId) -> None:
        self.put(post_id, b"")

    def clear(self) -> None:
        self.bodies.clear()
        self._bytes = 0

    def _remove(self, post_id: PostId) -> None:
        if (body := self.bodies.pop(post_id, None)) is not None:
            self._bytes -= len(body) + OVERHEAD_BYTES
