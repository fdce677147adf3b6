"""Advice as a section of a design document."""

from collections.abc import Sequence
from dataclasses import replace

from fanbench.advisor.advice import UNCHECKED, Advice
from fanbench.advisor.brief import Point, conclusion_of, points_of
from fanbench.core.printable import all_printable
from fanbench.exports.kinds import ADVICE_HEADING
from fanbench.exports.markdown import code_block, escaped

_MOST_WORDS = 285
_COMMAND = "command"
# Left out in this order while the text is too long. The terminal and the page have them all.
_DETAILS = ("Least memory", _COMMAND, "What binds", "Threshold", "Trials", "As cheap")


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
    paragraphs = [ADVICE_HEADING, f"**{escaped(conclusion_of(advice).text)}**"]
    for each in points:
        paragraphs.append(f"**{escaped(each.label)}:** {escaped(each.text)}")
        paragraphs += [code_block(each.command)] if each.command else []
    return "\n\n".join(paragraphs) + "\n"
