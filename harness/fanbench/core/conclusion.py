"""The answer with which every result opens. It is saved: add fields, and rename or remove none."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["winner", "trade-off", "equivalent", "undecided", "overloaded", "untrusted"]


class Conclusion(Struct, frozen=True):
    outcome: Outcome
    text: str
    use: list[str] = []
    """The contenders that the text recommends."""
    metric: str = ""
    """The key of the figure that shows it best."""
