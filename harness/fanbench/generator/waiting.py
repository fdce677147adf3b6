"""The requests that are due and wait for a connection. They are held as spans, so a long queue costs little."""

from bisect import bisect_left
from collections import deque

from fanbench.generator.batches import Batch

Span = tuple[Batch, int, int]
"""A batch, the index of the first request and the index after the last."""


class WaitingQueue:
    def __init__(self) -> None:
        self._spans: deque[Span] = deque()
        self.count = 0

    def add(self, batch: Batch, start: int, end: int) -> None:
        if start < end:
            self._spans.append((batch, start, end))
            self.count += end - start

    def add_first(self, batch: Batch, index: int) -> None:
        self._spans.appendleft((batch, index, index + 1))
        self.count += 1

    def take(self, most: int) -> Span:
        """Removes at least one and up to `most` of those that have waited longest, and unpacks their batch."""
        batch, start, end = self._spans.popleft()
        if end - start > most:
            self._spans.appendleft((batch, start + most, end))
            end = start + most
        self.count -= end - start
        batch.unpack()
        return batch, start, end

    def take_due_before(self, moment_ns: int) -> Span | None:
        if not self._spans:
            return None
        batch, start, end = self._spans[0]
        batch.unpack()
        if batch.due_ns[start] >= moment_ns:
            return None
        return self.take(bisect_left(batch.due_ns, moment_ns, start, end) - start)
