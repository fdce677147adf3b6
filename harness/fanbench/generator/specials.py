"""Handles the requests that need more than sending and timing: references to earlier replies, and kept bodies."""

from collections import OrderedDict
from collections.abc import Callable

from fanbench.core.errors import InputError
from fanbench.core.history import is_ok
from fanbench.core.trace import PLACEHOLDER, Trace
from fanbench.generator.batches import Batch, Special
from fanbench.generator.connection import Connection, Reply
from fanbench.generator.encoding import asks_to_close, value_in
from fanbench.generator.reading import Unreadable
from fanbench.generator.translation import Translator, packed


class Specials:
    def __init__(self, trace: Trace, answered: Callable[[int, bool], None]) -> None:
        """`answered` is called with each row whose reply is kept, and whether it was ok."""
        self._bound_fields, self._reach = trace.bound_fields, trace.reach
        self._bound: OrderedDict[int, bytes] = OrderedDict()
        self._answered = answered
        self._translator = trace.mapping and Translator(trace.mapping)
        self._has_slow_regex = False

    def value_for(self, special: Special) -> bytes:
        """Returns b"" if the value that the request needs has not come."""
        return self._bound.get(special.needs, b"")

    def prepare(self, connection: Connection, batch: Batch, index: int) -> bytes:
        """Returns the request with its placeholder filled in, or b"" if the value that it needs has not come."""
        bound, request, special = self._bound, batch.requests[index], batch.special[index]
        # Requests are sent in the order of their rows, so nothing to come can need these.
        while bound and next(iter(bound)) < special.row - self._reach:
            bound.popitem(last=False)
        if special.needs >= 0:
            if special.needs not in bound:
                return b""
            request = request.replace(PLACEHOLDER, bound[special.needs])
            if self._translator:
                request = self._translator.request(request)
                connection.reusable &= not asks_to_close(request)
        if special.closes:
            connection.reusable = False
        if special.is_head:
            connection.expect_no_body()
        elif special.keep or special.binds:
            connection.keep_reply()
        return request

    def note_reply(self, batch: Batch, index: int, reply: Reply) -> None:
        special, status = batch.special[index], reply.status
        body = packed(reply) if self._translator else reply.content
        ok = is_ok(status)
        if special.binds and ok:
            try:
                self._bound[special.row] = self._value_in(reply, self._bound_fields[special.binds - 1])
            except (ValueError, Unreadable):
                # The request that needs it will be dropped, and the checker sees why.
                batch.replies[special.row] = body
        if special.keep:
            if status > 0:
                batch.replies[special.row] = body
            self._answered(special.row, ok)

    def _value_in(self, reply: Reply, field: str) -> bytes:
        if not self._translator:
            return value_in(reply.content, field)
        if not self._has_slow_regex:
            try:
                return self._translator.source_of(field).field(field, reply)
            except InputError:
                # Each try would hold the generator up. The kept reply raises it again after the trial.
                self._has_slow_regex = True
        raise Unreadable
