"""Builds small pieces of sentences."""

from collections.abc import Iterable, Sequence

MOST_WORDS = 60
"""Of a conclusion."""


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    *most, last = names
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def few_of(names: Iterable[str], conjunction: str = "and", most: int = 3) -> str:
    labels = list(names)
    if len(labels) > most:
        labels[most - 1 :] = [f"{len(labels) - most + 1} others"]
    return listed(labels, conjunction)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def without_underscores(key: str) -> str:
    return key.replace("_", " ")


def fitted(sentences: Sequence[str], spare: Sequence[str] = (), ending: str = "") -> str:
    """Joins a conclusion. While it is too long, the `spare` sentences go in turn, then the last. `ending` stays."""
    kept, room = list(filter(None, sentences)), MOST_WORDS - len(ending.split())

    def words() -> list[str]:
        return " ".join(kept).split()

    for sentence in (*spare, *reversed(kept[1:])):
        if len(words()) > room and sentence in kept[1:]:
            kept.remove(sentence)
    text = " ".join(words()[:room]) + "\N{HORIZONTAL ELLIPSIS}" * (len(words()) > room)
    return f"{text} {ending}".strip()
