"""What a checker has found."""

from collections import Counter

from fanbench.model.summary import Counterexample


class Evidence:
    """The first counterexample of each kind, and how many there were."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self.lost: set[object] = set()
        """Whatever names each write that was found missing."""

    def add(self, kind: str, detail: str) -> None:
        self._first.setdefault(kind, detail)
        self._counts[kind] += 1

    def counterexamples(self) -> list[Counterexample]:
        return [
            Counterexample(kind, detail + (f" (and {more:,} more)" if (more := self._counts[kind] - 1) else ""))
            for kind, detail in self._first.items()
        ]
