"""A comparison as a comment for a pull request, and the escaping of text for Markdown."""

import re

from fanbench.analysis.profile_wording import describe_growth, profile_summary
from fanbench.analysis.regression.wording import describe_side, headline, row_of, worth_showing
from fanbench.core.comparison import Comparison

# GitHub refuses a comment of over 65,536 characters.
_MOST_ROWS, _LONGEST_CELL, _LONGEST_LINE = 100, 100, 2_000
_MARKUP = re.compile(r"([\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_]))")
# A backslash does not stop a mention, an issue's number or a bare address from becoming a link. A word joiner does.
_LINK_MAKERS = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=\bwww)(?=\.)", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def as_markdown(comparison: Comparison) -> str:
    checks, others = worth_showing(comparison)
    sides = f"Compares {describe_side(comparison.new)} with {describe_side(comparison.base)}."
    paragraphs = [
        f"### fanbench: {comparison.verdict} ({escaped(comparison.name)})",
        f"**Why:** {escaped(headline(comparison))}",
    ]
    if profile := comparison.profile:
        paragraphs.append(f"**Profile:** {escaped(profile_summary(profile))}")
        if profile.functions:
            paragraphs.append("\n".join(f"- Function {escaped(describe_growth(each))}" for each in profile.functions))
    if checks:
        rows = ["| Contender | Metric | Base | New | Change | Interval | Verdict |", "|---|---|--:|--:|--:|--:|---|"]
        for row in map(row_of, checks[:_MOST_ROWS]):
            verdict = f"**{row.verdict}**" if row.verdict == "regressed" else row.verdict
            cells = [escaped(cell, _LONGEST_CELL) for cell in row[:6]]
            rows.append(
                f"| {' | '.join(cells)} | {': '.join(filter(None, [verdict, escaped(row.reason, _LONGEST_CELL)]))} |"
            )
        paragraphs.append("\n".join(rows))
    if len(checks) > _MOST_ROWS:
        paragraphs.append(f"{len(checks) - _MOST_ROWS} more checks are not shown.")
    paragraphs += [f"> **Warning:** {escaped(warning)}" for warning in comparison.warnings]
    paragraphs.append(" ".join(filter(None, [escaped(sides), escaped(others), comparison.method])))
    return "\n\n".join(paragraphs) + "\n"


def escaped(text: str, longest: int = _LONGEST_LINE) -> str:
    line = " ".join(text.split())
    line = line if len(line) <= longest else f"{line[:longest]}…"
    return _LINK_MAKERS.sub("\N{WORD JOINER}", _MARKUP.sub(r"\\\1", line)).translate(_ENTITIES)


def code_block(command: str) -> str:
    """A line of an indented block cannot end the block, whatever it holds."""
    return "\n".join(f"    {line}" for line in command.splitlines())
