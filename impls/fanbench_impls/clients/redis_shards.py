"""Separate Redis servers, presented as a cluster whose slots never move."""

from collections.abc import Sequence


class FixedShards:
    def __init__(self, urls: Sequence[str]) -> None:
        self._urls = {str(number): url for number, url in enumerate(urls)}

    async def discover(self) -> None:
        """The servers were all named."""

    def tags(self) -> list[str]:
        return list(self._urls)

    def master_of(self, tag: str) -> str:
        return self._urls[tag]

    async def relocate(self, tag: str) -> str:
        return self._urls[tag]
