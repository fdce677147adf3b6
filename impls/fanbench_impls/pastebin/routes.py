"""The pastebin's HTTP contract."""

import msgspec

from fanbench.systems.pastebin.api.contract import OPERATIONS, NewPaste
from fanbench_impls.codes.base62 import CODE
from fanbench_impls.codes.routes import CodeRoutes, require
from fanbench_impls.pastebin.service import Pastebin
from fanbench_impls.serving.errors import RequestError
from fanbench_impls.serving.http import JSON, Reply, Request, read_json
from fanbench_impls.serving.metadata import Metadata
from fanbench_impls.serving.work import UNCOUNTED

_INERT_TEXT = [
    ("content-type", "text/plain; charset=utf-8"),
    ("x-content-type-options", "nosniff"),
    ("content-security-policy", "default-src 'none'; sandbox"),
    # A browser's or proxy's copy would outlive the expiry.
    ("cache-control", "no-store"),
]
# JSON writes a control character in six bytes.
_MOST_ESCAPED = 6
_ENVELOPE_BYTES = 1_024


class PastebinRoutes(CodeRoutes):
    create_path = "/v1/pastes"
    operations = OPERATIONS

    def __init__(self, pastebin: Pastebin, metadata: Metadata) -> None:
        super().__init__(metadata)
        self._pastebin = pastebin

    async def read(self, code: str, request: Request) -> Reply | None:
        if (text := await self._pastebin.read(code)) is None:
            return None
        if request.method == "GET":
            self._pastebin.count_view(code)
        return 200, _INERT_TEXT, text

    async def create(self, request: Request) -> str:
        largest = self._pastebin.settings.max_paste_size
        paste = await read_json(request, NewPaste, largest * _MOST_ESCAPED + _ENVELOPE_BYTES)
        if len(text := paste.text.encode()) > largest:
            raise RequestError(413, f"a paste may have at most {largest:,} bytes")
        return await self._pastebin.create(text, paste.expires_in_s)

    async def backlog(self) -> int:
        self.reporter.work_counters.charge_to(UNCOUNTED)
        return await self._pastebin.backlog()

    async def other(self, request: Request) -> Reply:
        match request.path.split("/")[1:]:
            case ["v1", "pastes", code, "views"] if CODE.fullmatch(code):
                require(request, "GET")
                self.reporter.begin_request(request.headers, "read_views")
                if (views := await self._pastebin.views(code)) is None:
                    raise RequestError(404, "no such code")
                return 200, JSON, msgspec.json.encode({"views": views})
        return await super().other(request)
