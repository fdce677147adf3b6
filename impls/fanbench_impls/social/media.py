"""Media lies in the object store, and a post holds only its id."""

import re
from datetime import timedelta

from fanbench.systems.social.api.contract import MAX_MEDIA_BYTES, NewMedia, Upload, media_id_of
from fanbench_impls.clients.bucket import Bucket
from fanbench_impls.serving.errors import RequestError
from fanbench_impls.serving.http import Reply
from fanbench_impls.serving.work import count
from fanbench_impls.social.app import NO_CONTENT, App, Call, json_reply

_URL_LIFE = timedelta(minutes=15)
# What users upload must never be shown as a page.
_DOWNLOAD = [("content-type", "application/octet-stream"), ("x-content-type-options", "nosniff")]


def _key_of(call: Call) -> str:
    if not re.fullmatch(r"[0-9a-f]{32}", call.subject):
        raise RequestError(404, "no such media")
    return call.subject


class Media:
    """presigned sends the client straight to the store; proxied takes the bytes and passes them on."""

    def __init__(self, app: App, bucket: Bucket) -> None:
        self._bucket, self._is_proxied = bucket, app.settings.uploads == "proxied"
        app.route("POST /v1/media", "request_upload", self._grant)
        app.route("GET /v1/media/*", "read_media", self._read)
        if self._is_proxied:
            app.route("PUT /v1/media/*", "upload", self._pass_on)

    async def _grant(self, call: Call) -> Reply:
        media_id = media_id_of(call.user, (await call.body(NewMedia)).name)
        if self._is_proxied:
            return json_reply(Upload(media_id, f"http://{call.request.headers.get('host')}/v1/media/{media_id}"), 201)
        return json_reply(Upload(media_id, self._bucket.upload_url(media_id, _URL_LIFE)), 201)

    async def _pass_on(self, call: Call) -> Reply:
        key, content = _key_of(call), await call.request.body(MAX_MEDIA_BYTES)
        count("bytes_through_api", len(content))
        await self._bucket.put(key, bytes(content))
        return NO_CONTENT

    async def _read(self, call: Call) -> Reply:
        if (content := await self._bucket.get(_key_of(call))) is None:
            raise RequestError(404, "no such media")
        return 200, _DOWNLOAD, content
