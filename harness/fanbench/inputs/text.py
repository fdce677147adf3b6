"""A user's text file, gzip or not, as numbered lines."""

import gzip
import io
import re
import zlib
from collections.abc import Generator
from pathlib import Path

from fanbench.model.errors import InputError

MAX_LINE_CHARS = 65_536
MAX_GZIP_RATIO = 200
"""Real edge lists and logs shrink by a factor of 3 to 30; a bomb by about 1,000."""

_HARMLESS_CHARS = 2_000_000
_BLOCK_CHARS = 16_384
_GZIP_MAGIC = b"\x1f\x8b"
# Bytes that do not decode become surrogates, so the fault can be given its line.
_NOT_TEXT = re.compile("[\x00-\x08\udc80-\udcff]")


def fault(path: Path, line: int | None, message: str) -> InputError:
    return InputError(f"{path}, line {line}: {message}" if line else f"{path}: {message}")


def excerpt(text: str) -> str:
    """Part of a file, short enough to quote in a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def numbered_lines(path: Path, *, max_line_chars: int = MAX_LINE_CHARS) -> Generator[tuple[int, str], None, None]:
    """Every line, counted from 1, without its LF, CRLF or CR. Close the generator to stop early."""
    number, rest = 0, ""
    too_long = f"longer than {max_line_chars:,} characters; the file must hold one record a line"
    try:
        for block in _blocks(path):
            if junk := _NOT_TEXT.search(block):
                place = number + 1 + block.count("\n", 0, junk.start())
                raise fault(path, place, "not UTF-8 text; save the file as UTF-8, plain or with gzip")
            *lines, rest = (rest + block).split("\n")
            for line in lines:
                number += 1
                if len(line) > max_line_chars:
                    raise fault(path, number, too_long)
                yield number, line
            if len(rest) > max_line_chars:
                raise fault(path, number + 1, too_long)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        where = f" after line {number}" if number else ""
        raise fault(path, None, f"gzip data is cut short or damaged{where}; copy the file again") from error
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise fault(path, None, f"cannot be read ({cause}); give the path of a readable file") from error
    if rest:
        yield number + 1, rest


def _blocks(path: Path) -> Generator[str, None, None]:
    with path.open("rb") as raw:
        packed = raw.peek(2).startswith(_GZIP_MAGIC)
        stream = gzip.GzipFile(fileobj=raw) if packed else raw
        with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as text:
            chars = 0
            while block := text.read(_BLOCK_CHARS):
                chars += len(block)
                if packed and raw.seekable() and chars > _HARMLESS_CHARS + MAX_GZIP_RATIO * raw.tell():
                    message = f"gzip data grows over {MAX_GZIP_RATIO} times; if you trust it, unpack it first"
                    raise fault(path, None, message)
                yield block
