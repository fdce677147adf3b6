"""Keeps credentials out of what is saved and shown."""

import re

REDACTED = "REDACTED"

_USER_INFO = re.compile(r"(?<=://)\S*@")
_PASSWORD_PARAMETER = re.compile(r"(?<=[?&]password=)[^&\s]*", re.IGNORECASE)


def redact_url(text: str) -> str:
    return _PASSWORD_PARAMETER.sub(REDACTED, _USER_INFO.sub(f"{REDACTED}@", text))
