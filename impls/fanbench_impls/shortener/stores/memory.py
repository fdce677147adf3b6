"""Links in this process, for tests, offline use and working out a dataset's codes."""

from collections import OrderedDict
from collections.abc import Sequence

from fanbench_impls.codes.entry import Entry
from fanbench_impls.serving.work import count_query
from fanbench_impls.shortener.ports import Link


class MemoryLinks:
    def __init__(self) -> None:
        self.by_code: dict[str, Link] = {}
        self.last_number = 0
        self._by_digest: dict[tuple[int, bytes | None], str] = {}
        self._spare: OrderedDict[str, None] = OrderedDict()

    async def add(self, link: Link) -> str | None:
        count_query()
        if (earlier := self._by_digest.get((link.owner, link.digest))) is not None:
            return earlier
        if link.code in self.by_code:
            return None
        self.by_code[link.code] = link
        if link.digest is not None:
            self._by_digest[link.owner, link.digest] = link.code
        return link.code

    async def get(self, code: str) -> Entry | None:
        count_query()
        return Entry(self.by_code[code].url) if code in self.by_code else None

    async def next_numbers(self, how_many: int) -> list[int]:
        count_query()
        self.last_number += how_many
        return list(range(self.last_number - how_many + 1, self.last_number + 1))

    async def take_spare(self, most: int) -> list[str]:
        count_query()
        return [self._spare.popitem(last=False)[0] for _ in range(min(most, len(self._spare)))]

    async def add_spare(self, codes: Sequence[str]) -> int:
        count_query()
        before = len(self._spare)
        self._spare.update((code, None) for code in codes if code not in self.by_code)
        return len(self._spare) - before

    async def count_spare(self) -> int:
        count_query()
        return len(self._spare)
