"""Fills a prepared workload in with the codes that one contender gave the dataset's items."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from fanbench.core.errors import ServiceError
from fanbench.core.routes import NOT_FOUND
from fanbench.core.system import PreparedWorkload, Send
from fanbench.core.trace import PLACEHOLDER, Schedule
from fanbench.generator.encoding import encode_request, uncounted
from fanbench.generator.fetcher import all_ok
from fanbench.generator.trace_file import read_schedules, write_trace
from fanbench.systems.codes.check import CodeChecker, code_in, path_of
from fanbench.systems.codes.spec import Items, Operation
from fanbench.systems.codes.traffic import create_request, unknown_code
from fanbench.systems.common import check_seeding

_TRIED_ITEMS = 5


def bind(items: Items, prepared: PreparedWorkload, codes: Sequence[str]) -> PreparedWorkload:
    """Writes a trace with these codes. It keeps the hash of the trace with placeholders."""
    unbound = Path(prepared.trace.path)
    bound = unbound.with_name("bound.arrows")
    write_trace(bound, _with_codes(read_schedules(unbound), codes))
    trace = msgspec.structs.replace(prepared.trace, path=str(bound))
    return replace(prepared, checker=CodeChecker(items, codes), trace=trace)


def _with_codes(schedules: Iterator[Schedule], codes: Sequence[str]) -> Iterator[Schedule]:
    for rows in schedules:
        reads = np.flatnonzero(rows.operations == Operation.READ)
        for at, item in zip(reads.tolist(), rows.arguments["item"][reads].tolist(), strict=True):
            rows.requests[at] = rows.requests[at].replace(b"/" + PLACEHOLDER, path_of(codes[item]).encode())
        yield rows


@dataclass(frozen=True)
class ApiSeeder:
    """Seeds an external service through its public API."""

    items: Items

    def check_size(self) -> None:
        check_seeding(self.items.seeded, "fewer --users")

    def try_out(self, send: Send, reads_back: bool) -> None:
        """It does not compare contents, and one item found is enough: wrong answers are for the checker to judge."""
        items = self.items
        codes = self._create(send, min(items.seeded, _TRIED_ITEMS if reads_back else 1))
        if not reads_back:
            return
        reads = (uncounted(encode_request("GET", path_of(code))) for code in [*codes, unknown_code(0)])
        *found, unknown = (status for status, _ in send(reads))
        if items.found_status not in found:
            raise ServiceError(
                f"no new {items.noun} could be read back: it got status {found[0]}, and the contract has "
                f"{items.found_status}. Check extract.code, and the path and statuses.ok of the route that reads"
            )
        if unknown != NOT_FOUND:
            raise ServiceError(
                f"a {items.noun} that was never made got status {unknown}, and the contract has {NOT_FOUND}. "
                "If that is how the service says so, give it in statuses.missing of the route that reads"
            )

    def _create(self, send: Send, count: int) -> list[str]:
        route = f"POST {self.items.create_path}"
        replies = all_ok(route, send(uncounted(create_request(self.items, item)) for item in range(count)))
        try:
            return [code_in(body) for _, body in replies]
        except ValueError as error:
            raise ServiceError(f'{route} must answer {{"code": "..."}}: {error}') from None

    def seeded(self, prepared: PreparedWorkload, send: Send, is_empty: bool) -> PreparedWorkload:
        codes = self._create(send, self.items.seeded)
        # fanbench's settings do not apply to it.
        items = copy.copy(self.items)
        items.repeats_share_a_code = False
        return bind(items, prepared, codes)
