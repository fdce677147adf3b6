"""Finds the follower's and the followee's column, from the columns' names or from `--columns`."""

import csv
import re
from collections.abc import Sequence

from fanbench.core.errors import InputError
from fanbench.inputs.text import excerpt

Columns = tuple[int, int]
Asked = tuple[str, str]
"""The two names or positions of `--columns`."""

NAME_THEM = "name the two with --columns FOLLOWER,FOLLOWEE, by name or by position from 1"

_MOST_LISTED = 12
_WHO = "(user|node|vertex|account|profile|member|person|actor)"
_ID = "(id|uid|uuid|pk|fk|name|username|screenname|handle|login|did)"


def _role(words: str) -> re.Pattern[str]:
    return re.compile(f"(id|fk)?{_WHO}?({words}){_WHO}?{_ID}?")


# A plural such as "followers" may be a count, "follow_id" a key, and "start" a time, so none of them has a role.
_FOLLOWER, _FOLLOWED = _role("follower|followedby"), _role("followee|followed|followable|leader|follows(?!id)")
_FOLLOWING, _FRIEND = _role("following"), _role("friend")
_SOURCE, _TARGET = _role("source|src|from|start(?=id|node)"), _role("target|tgt|destination|dest|dst|to|end(?=id|node)")
_USER = re.compile(f"{_WHO}{_ID}?|uid|username|screenname")
# Each rule is tried only if those above it found nothing. "following" is whichever side the other name is not.
_RULES = [
    [(_FOLLOWER, (_FOLLOWED, _FOLLOWING)), (_SOURCE, (_TARGET,))],
    [(_FOLLOWING, (_FOLLOWED,)), (_FOLLOWER, (_FRIEND, _TARGET))],
    [(_USER, (_FOLLOWED, _FOLLOWING, _TARGET)), (_FOLLOWER, (_USER,))],
]
_NEO4J_END = re.compile(r".*:((start|end)_id)(\(.*\))?", re.I)


def parse_columns(text: str) -> Asked:
    match [cell.strip() for cell in next(csv.reader([" ".join(text.splitlines())[:1000]], skipinitialspace=True), [])]:
        case [follower, followee] if follower and followee:
            return follower, followee
    raise InputError(f"--columns takes two names or positions, as in follower_id,user_id or 2,3; not {excerpt(text)}")


def key(name: str) -> str:
    """Returns a column's name without its case and punctuation."""
    return re.sub(r"[\W_]", "", (found[1] if (found := _NEO4J_END.fullmatch(name)) else name).lower())


def named_columns(names: Sequence[str]) -> Columns | None:
    """Returns the follower's and the followee's column, if the names leave no doubt of them."""
    keys = list(map(key, names))
    for rules in _RULES:
        pairs = [
            (follower, followee)
            for first, seconds in rules
            for follower in _matching(keys, first)
            for followee in _matching(keys, *seconds)
        ]
        if len(pairs) > 1:  # follower_id may stand beside follower_name.
            pairs = [pair for pair in pairs if all(keys[column].endswith("id") for column in pair)] or pairs
        if pairs:
            return pairs[0] if len(pairs) == 1 and not _may_be_no_account(keys, pairs[0]) else None
    return None


def _may_be_no_account(keys: Sequence[str], columns: Columns) -> bool:
    """In a table of users, a bare "following" is a count or a flag. Beside a user, "source" may be an app."""
    chosen = [keys[column] for column in columns]
    others = [each for column, each in enumerate(keys) if column not in columns]
    if chosen[0] == "source" and chosen[1].endswith("id"):
        return bool(_matching(others, _USER, _FOLLOWER))
    if not {"follower", "following", "followed", "follows"}.intersection(chosen):
        return False
    if _matching(chosen, _USER) and any(each.endswith("id") for each in chosen):
        return True
    return "followee" not in chosen and bool(_matching(others, _USER, _FRIEND) or {"name", "followers"} & set(others))


def has_role(name: str) -> bool:
    return bool(_matching([key(name)], _FOLLOWER, _FOLLOWED, _FOLLOWING, _FRIEND, _SOURCE, _TARGET))


def seem_reversed(names: Sequence[str]) -> bool:
    first, second = map(key, names[:2])
    return bool(_matching([first], _FOLLOWED, _FOLLOWING, _TARGET) or _matching([second], _FOLLOWER, _SOURCE))


def position(word: str) -> int | None:
    return int(word) - 1 if re.fullmatch("[1-9][0-9]{0,5}", word) else None


def asked_columns(asked: Asked, names: Sequence[str], width: int) -> Columns:
    """Raises ValueError unless each word picks a column of its own."""
    columns = []
    for word in asked:
        at = position(word)
        exact = [column for column, name in enumerate(names) if name == word]
        alike = [column for column, name in enumerate(names) if key(name) == key(word)]
        found = exact or alike if at is None else [at] * (at < width)
        if len(found) != 1:
            has = listed(names) if names else f"the file has {width} columns and no header"
            raise ValueError(f"--columns: {excerpt(word)} is {'more than one' if found else 'no'} column; {has}")
        columns += found
    if columns[0] == columns[1]:
        raise ValueError("--columns names one column twice; give the follower's and then the followee's")
    return columns[0], columns[1]


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"{number} {excerpt(name)}" for number, name in enumerate(names[:_MOST_LISTED], 1))
    return f"the columns are {shown}" + (f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED))


def _matching(keys: Sequence[str], *patterns: re.Pattern[str]) -> list[int]:
    return [column for column, each in enumerate(keys) if any(pattern.fullmatch(each) for pattern in patterns)]
