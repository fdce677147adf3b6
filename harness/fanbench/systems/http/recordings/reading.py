"""Reads a recording of traffic in any format, which is detected from the content."""

import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from fanbench.inputs.text import BadLine, file_error, lenient_lines, text_blocks
from fanbench.systems.http.recordings.har import har_entries, is_har
from fanbench.systems.http.recordings.log_fields import NotUnderstood
from fanbench.systems.http.recordings.log_lines import LogReader
from fanbench.systems.http.recordings.recorded import Recorded, Skip

MAX_LOG_LINE_CHARS = 4_000_000
"""This leaves room for a logged request body."""

# An excerpt may begin and end within a line.
_CUT_LINES = 2
_JSON_ARRAY = re.compile(r'\s*\[\s*\{\s*"')


def read_recording(path: Path) -> Generator[tuple[int, Recorded | str], None, None]:
    """Yields each line or entry in file order: its number from 1, and its request or the reason for skipping it."""
    with closing(text_blocks(path)) as rest:
        opening = next(rest, "")
        blocks = chain([opening], rest)
        if is_har(opening):
            yield from enumerate(har_entries(path, blocks), 1)
        elif _JSON_ARRAY.match(opening):
            raise file_error(path, None, "is a JSON array; write one object a line, as `jq -c '.[]'` does")
        else:
            yield from _read_log(path, blocks)


def _read_log(path: Path, blocks: Iterable[str]) -> Iterator[tuple[int, Recorded | str]]:
    reader = LogReader()
    requests = skipped = first_unknown = 0
    unknown: Counter[str] = Counter()
    for number, line in enumerate(lenient_lines(path, blocks, MAX_LOG_LINE_CHARS), 1):
        record: Recorded | str
        try:
            if not isinstance(line, str):
                raise NotUnderstood(line.value)
            # Files that were joined keep each one's byte order mark.
            line = line.strip().removeprefix("\ufeff")
            if not line or (line[0] == "#" and reader.take_directive(line)):
                continue
            record = reader.read(line)
            requests += 1
        except NotUnderstood as skip:
            record = str(skip)
            unknown[record] += 1
            first_unknown = first_unknown or number
        except (Skip, UnicodeEncodeError) as skip:
            record = _reason(skip)
            skipped += 1
        yield number, record
    if requests and unknown.total() > max(requests + skipped, _CUT_LINES):
        causes = ", ".join(f"{reason}: {count:,}" for reason, count in unknown.most_common(3))
        raise file_error(
            path,
            first_unknown,
            f"this is the first of {unknown.total():,} lines that are not understood ({causes}), and only "
            f"{requests:,} can be replayed; remove those lines, or log in one of the formats of docs/logs.md",
        )


def _reason(skip: Skip | UnicodeEncodeError) -> str:
    # JSON can spell half a surrogate pair, which has no bytes.
    return str(skip) if isinstance(skip, Skip) else BadLine.NOT_TEXT.value
