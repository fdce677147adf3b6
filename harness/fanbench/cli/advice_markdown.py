"""Advice as a section of a design document."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from fanbench.advisor.advice import UNCHECKED, Advice
from fanbench.advisor.brief import Point, points_of
from fanbench.archive.outputs import Output, check_outputs, write_output
from fanbench.core.printable import all_printable
from fanbench.exports.kinds import ADVICE_HEADING, ADVICE_MARKDOWN
from fanbench.exports.markdown import code_block, escaped

_MOST_WORDS = 285
_COMMAND = "command"
# Left out in this order while the text is too long. The terminal and the page have them all.
_DETAILS = ("Least memory", _COMMAND, "What binds", "Threshold", "Trials", "As cheap")


def check_markdown(path: Path, in_use: Iterable[Path] = ()) -> None:
    check_outputs([Output(path, ADVICE_MARKDOWN)], in_use)


def write_markdown(path: Path, advice: Advice) -> None:
    write_output(Output(path, ADVICE_MARKDOWN), advice_markdown(advice).encode())


def advice_markdown(advice: Advice) -> str:
    advice = all_printable(advice)
    *points, basis = points_of(advice)
    points += [Point("Warning", text) for text in advice.all_warnings if text != UNCHECKED]
    for detail in _DETAILS:
        if len(_document(advice, [*points, basis]).split()) > _MOST_WORDS:
            points = [replace(each, command=None) if detail == _COMMAND else each for each in points]
            points = [each for each in points if each.topic != detail]
    return _document(advice, [*points, basis])


def _document(advice: Advice, points: Sequence[Point]) -> str:
    paragraphs = [ADVICE_HEADING, f"**{escaped(advice.headline)}**"]
    for each in points:
        paragraphs.append(f"**{escaped(each.label)}:** {escaped(each.text)}")
        paragraphs += [code_block(each.command)] if each.command else []
    return "\n\n".join(paragraphs) + "\n"
