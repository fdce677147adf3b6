import re
import secrets
from collections.abc import Sequence
from contextlib import suppress

from fanbench_impls.codes.entry import Entry
from fanbench_impls.pastebin.ports import Records, Store
from fanbench_impls.pastebin.strategy import Strategy
from fanbench_impls.serving.clock import Clock
from fanbench_impls.serving.errors import StoreUnavailable

_KEY = re.compile(r"(?P<code>\w+)\.(?P<made_ms>\d+)\.\w+")


class Object(Strategy):
    """The database row holds a key, and an object store holds the text.

    An object is written before its row and removed before it, so a crash leaves no live row without its text.
    """

    services = ("postgres", "s3")

    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__(store, clock)
        self.objects = store.objects()

    def records_in(self, store: Store) -> Records:
        return store.table()

    async def add(self, code: str, paste: Entry) -> bool:
        # Not the code alone: after a collision, that would overwrite another paste.
        key = f"{code}.{self.clock()}.{secrets.token_hex(4)}"
        await self.objects.put(key, paste.content)
        if added := await self.records.add(code, Entry(key.encode(), paste.deadline_ms)):
            return added
        with suppress(StoreUnavailable):
            await self.objects.delete([key])
        return False

    async def get(self, code: str) -> Entry | None:
        row = await self.records.get(code)
        if row is None or row.deadline_ms <= self.clock():
            return None
        text = await self.objects.get(row.content.decode())
        if text is None and row.deadline_ms > self.clock():
            raise StoreUnavailable("the object store has lost this paste")
        return None if text is None else Entry(text, row.deadline_ms)

    async def remove(self, codes: Sequence[str]) -> None:
        await self.objects.delete([key.decode() for key in await self.records.contents(codes)])
        await super().remove(codes)

    async def remove_orphans(self, made_before_ms: int) -> int:
        removed = 0
        async for page in self.objects.listing():
            old = [key for key in map(_KEY.fullmatch, page) if key and int(key["made_ms"]) < made_before_ms]
            in_use = set(await self.records.contents([key["code"] for key in old])) if old else set()
            orphans = [key[0] for key in old if key[0].encode() not in in_use]
            await self.objects.delete(orphans)
            removed += len(orphans)
        return removed

    async def create(self, pastes: Sequence[tuple[str, bytes]]) -> None:
        await self.objects.create()
        await self.objects.load((f"{code}.0.seeded", text) for code, text in pastes)
        await self.records.create((code, f"{code}.0.seeded".encode()) for code, _ in pastes)
