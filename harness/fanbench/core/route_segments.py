"""Tells the segments of a path that name a route from those that name an item, for grouping recorded requests.

The groups are part of the trace, so a change here changes the hash of a replay. `plain_words` decides what is shown.
"""

import re
from functools import lru_cache
from urllib.parse import unquote

ID = "{id}"
NAME = "{name}"
MORE = "..."

_MAX_DEPTH = 8
_MAX_SEGMENT_CHARS = 31
_EXTENSION = re.compile(
    r"\.(?:html?|php|aspx?|jsp|cgi|pl|json|xml|txt|csv|pdf|m?js|css|map|wasm|gif|jpe?g|png|svg|webp|avif|ico|xbm"
    r"|woff2?|ttf|mp[34g]|wav|webm|m3u8|ts|zip|(?:tar\.)?(?:gz|xz|bz2)|deb|rpm)\Z",
    re.IGNORECASE,
)
BEFORE_SECRET = re.compile(
    r"(?:\w*token|(?:api|access)?key|secret|\w*password|passwd|\w*reset|session|sid|jwt|bearer|otp|code|sig|signature"
    r"|verify|verification|confirm|confirmation|activate|activation|invite|invitation|unsubscribe|magic|share"
    r"|(?:web)?hook|credential)s?"
)
TERM = re.compile(r"v\d\d?(?:(?:alpha|beta)\d?)?|oauth2|s3|ec2|2fa|i18n|k8s|utf8|base64|ipv[46]|html5")
HUMPS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_WORD = re.compile(r"[A-Z]{1,7}|(?:[A-Z]{0,4}[a-z]{2,20}|[a-z])(?:[A-Z][a-z]{2,20}|By|Id|In|To|Up)*(?:[A-Z]{2,4})?")
_SEPARATOR = re.compile(r"([-_.])")
_RANDOM = re.compile(r"[b-df-hj-np-tv-xz]{6}|q[^ul]..|^[a-f]{7,}$")


def masked_segments(path: str) -> list[str]:
    segments = path.split("/", _MAX_DEPTH + 1)[1:]
    masked = []
    secret = False
    for segment in segments[:_MAX_DEPTH]:
        shown, announces_secret = (ID, False) if segment.isdigit() else _read(segment)
        masked.append(ID if secret and shown else shown)
        secret = secret or announces_secret
    return [*masked, MORE] if len(segments) > _MAX_DEPTH else masked


def extension(segment: str) -> str:
    found = _EXTENSION.search(segment)
    return found[0] if found else ""


@lru_cache(maxsize=8192)
def _read(segment: str) -> tuple[str, bool]:
    """The segment as it may be shown, and whether it announces a secret."""
    segment = unquote(segment).partition(";")[0]
    suffix = extension(segment)
    stem = segment.removesuffix(suffix)
    words = HUMPS.findall(stem)
    return _mask(stem) + suffix, any(map(BEFORE_SECRET.fullmatch, map(str.lower, words)))


def _mask(stem: str) -> str:
    if len(stem) > _MAX_SEGMENT_CHARS:
        return ID
    # Separators stay, at the odd places.
    pieces = _SEPARATOR.split(stem)
    words = [piece for piece in pieces[::2] if piece and not piece.isdigit()]
    if not all(map(is_word, words)) or (not words and stem.strip(".-_")):
        return ID
    return "".join(ID if piece.isdigit() else piece for piece in pieces)


def is_word(piece: str) -> bool:
    if not piece.isascii():
        return piece.isalpha()
    if TERM.fullmatch(piece):
        return True
    if not _WORD.fullmatch(piece):
        return False
    humps = [piece] if piece.islower() else map(str.lower, HUMPS.findall(piece))
    return not any(map(_looks_random, humps))


def _looks_random(letters: str) -> bool:
    has_few_vowels = len(letters) >= 12 and sum(map(letters.count, "aeiouy")) * 4 < len(letters)
    return has_few_vowels or bool(_RANDOM.search(letters))
