"""Takes the extensions out of a chunked body.

RFC 9112, 7.1.1 allows white space around their `;` and `=`, and llhttp has no setting that accepts it.
"""

import re

_MAX_LINE_BYTES = 64 * 1024
_SIZE_LINE = re.compile(rb"([0-9A-Fa-f]{1,16})[ \t]*(?:;[^\r\n]*)?\r\n")


class ExtensionFilter:
    def __init__(self) -> None:
        self._line = b""
        self._left = 0
        """The bytes left of the present chunk, with the line break after it."""
        self._ended = False

    def filter(self, data: bytes) -> bytes:
        """What is not a chunk is passed on as it is, for the parser to refuse."""
        data, self._line = self._line + data, b""
        pieces, at = [], 0
        while at < len(data) and not self._ended:
            if self._left:
                pieces.append(piece := data[at : at + self._left])
                at, self._left = at + len(piece), self._left - len(piece)
            elif line := _SIZE_LINE.match(data, at):
                pieces.append(line[1] + b"\r\n")
                size = int(line[1], 16)
                at, self._left, self._ended = line.end(), size + 2, not size
            elif data.find(b"\n", at) < 0 and len(data) - at < _MAX_LINE_BYTES:
                self._line, at = data[at:], len(data)
            else:
                self._ended = True
        return b"".join([*pieces, data[at:]])
