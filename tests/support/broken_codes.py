"""Shorteners and pastebins with one fault each, added through the entry points as a third party would."""

from fanbench_impls import pastebin, shortener


class _Numbered(shortener.Strategy):
    async def propose(self, url, attempt):
        return f"n{(await self.parts.links.next_numbers(1))[0]}"


class Tidies(_Numbered):
    """Drops a link's fragment."""

    def __init__(self, parts):
        super().__init__(parts)
        add = parts.links.add
        parts.links.add = lambda link: add(link._replace(url=link.url.partition(b"#")[0]))


class Clashes(_Numbered):
    """Acknowledges a code that another link has."""

    async def start(self):
        async def add(link):
            return "n1"

        self.parts.links.add = add


class Forgets(_Numbered):
    """Acknowledges a link that it never stores."""

    async def start(self):
        async def add(link):
            return link.code

        self.parts.links.add = add


class _InRedis(pastebin.Strategy):
    services = ("redis",)

    def records_in(self, store):
        return store.key_value()


class Trims(_InRedis):
    """Strips white space."""

    async def add(self, code, paste):
        return await super().add(code, paste._replace(content=paste.content.strip()))


class Lingers(_InRedis):
    """Ignores expiry."""

    async def add(self, code, paste):
        return await super().add(code, pastebin.Entry(paste.content))


ENTRY_POINTS = {
    "fanbench.shortener_strategies": {each.lower(): f"{__name__}:{each}" for each in ("Tidies", "Clashes", "Forgets")},
    "fanbench.pastebin_strategies": {each.lower(): f"{__name__}:{each}" for each in ("Trims", "Lingers")},
}
