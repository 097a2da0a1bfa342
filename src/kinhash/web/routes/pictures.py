"""Pixels, by item id and never by path."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from kinhash import media
from kinhash.web.previews import Size, browser_type, preview
from kinhash.web.site import Number, Site, TheSite, version_of

router = APIRouter(tags=["Pictures"])

_JPEG: Mapping[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}}},
}
_FOR_GOOD = {"Cache-Control": "private, max-age=86400, immutable"}


@router.get("/items/{item}/thumbnail", **_JPEG)
async def thumbnail(site: TheSite, item: Number, v: str = "") -> Response:
    """A small JPEG. With the item's `version` as `v`, a browser may keep it."""
    return await _shown(site, item, "thumbnail", v)


@router.get("/items/{item}/large", **_JPEG)
async def large(site: TheSite, item: Number, v: str = "") -> Response:
    """A JPEG that fills a screen, whatever the file's format; of a video, the item's frame."""
    return await _shown(site, item, "large", v)


@router.get("/items/{item}/file", response_class=FileResponse)
def file(site: TheSite, item: Number) -> FileResponse:
    """The file itself, whole or by range, if it is unchanged and of a format that browsers know."""
    if not (kind := browser_type(path := site.browser.true_file(item))):
        raise HTTPException(415, "Browsers cannot show this format. Ask for the large view.")
    return FileResponse(path, media_type=kind)


@router.get("/items/{item}/type")
def media_type(site: TheSite, item: Number) -> str | None:
    """The media type that the file would be served as, or null if it would not be."""
    return browser_type(site.browser.true_file(item))


@router.get("/uploads/{upload}/thumbnail", **_JPEG)
async def upload_thumbnail(site: TheSite, upload: str) -> Response:
    """A small JPEG of a recent upload."""
    path = site.uploads.get(upload).file
    time = 0 if await run_in_threadpool(media.kind_of, path) == "video" else None
    content = await preview(site.cache, bytes.fromhex(upload), time, "thumbnail", lambda: path)
    return Response(content, media_type="image/jpeg", headers=_FOR_GOOD)


async def _shown(site: Site, item: int, size: Size, version: str) -> Response:
    digest, time = await site.content_of(item, version)
    content = await preview(site.cache, digest, time, size, lambda: site.browser.true_file(item))
    headers = _FOR_GOOD if version == version_of(digest) else None
    return Response(content, media_type="image/jpeg", headers=headers)
