"""What reactions need of a store."""

from collections.abc import Awaitable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fanbench.systems.social.api.contract import Kind
from fanbench_impls.feed.ports import Entry, Page, PostId, UserId

BUFFER = -1
"""In place of a slot: where changes wait, unread, until they are folded into slot 0."""


class Reaction(NamedTuple):
    entry: Entry
    kind: Kind
    key: int
    """The user; or of a comment, its id."""
    body: bytes = b""


class ReactionStore(Protocol):
    def set(self, reaction: Reaction, on: bool, slot: int) -> Awaitable[bool]:
        """Whether that changed anything. If so, one slot of the post's counter moves with it, atomically."""

    def counts(self, posts: Sequence[PostId], kinds: Sequence[Kind], slots: int) -> Awaitable[NDArray[np.int64]]:
        """A row for each post and a column for each kind, summed over the slots."""

    def on_post(self, post: PostId, kind: Kind, page: Page) -> Awaitable[list[tuple[int, bytes]]]:
        """Keys and bodies, the highest key first."""

    def liked_by(self, user: UserId, page: Page) -> Awaitable[list[Entry]]: ...

    def fold(self) -> Awaitable[None]: ...

    def buffered(self) -> Awaitable[int]:
        """0 only when nothing waits."""
