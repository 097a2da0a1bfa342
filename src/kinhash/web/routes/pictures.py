"""Pixels, by item id and never by path."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from kinhash import media
from kinhash.web.previews import Shown, Size, browser_type, preview
from kinhash.web.site import Number, Site, TheSite

router = APIRouter(tags=["Pictures"])

_JPEG: Mapping[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}}},
}
_FOR_GOOD = {"Cache-Control": "private, max-age=86400, immutable"}


@dataclass
class Playing:
    """What a player needs to know of a file."""

    type: str | None
    start: float


@router.get("/items/{item}/thumbnail", **_JPEG)
async def thumbnail(site: TheSite, item: Number, v: str = "") -> Response:
    """A small JPEG. With the item's `version` as `v`, a browser may keep it."""
    return await _shown(site, item, "thumbnail", v)


@router.get("/items/{item}/large", **_JPEG)
async def large(site: TheSite, item: Number, v: str = "") -> Response:
    """A JPEG that fills a screen, whatever the file's format: the item's own frame or page."""
    return await _shown(site, item, "large", v)


@router.get("/items/{item}/file", response_class=FileResponse)
def file(site: TheSite, item: Number) -> FileResponse:
    """The file itself, whole or by range, if it is unchanged and of a format that browsers know."""
    path = site.collection.verified_file(item)
    kind = browser_type(path)
    if not kind:
        raise HTTPException(415, "Browsers cannot show this format. Ask for the large view.")
    return FileResponse(path, media_type=kind)


@router.get("/items/{item}/type")
def media_type(site: TheSite, item: Number) -> str | None:
    """The media type that the file would be served as, or null if it would not be."""
    return browser_type(site.collection.verified_file(item))


@router.get("/items/{item}/playing")
def playing(site: TheSite, item: Number, v: str = "", path: str = "") -> Playing:
    """The media type, and what a video's own clock shows where kinhash counts 0 seconds."""
    kind = site.item_as_seen(item, v, path).kind
    if kind == "vector":
        return Playing(None, 0)
    is_video = kind == "video"
    verified = site.collection.verified_file(item)
    return Playing(browser_type(verified), media.start_time(verified) if is_video else 0)


@router.get("/uploads/{upload}/thumbnail", **_JPEG)
async def upload_thumbnail(site: TheSite, upload: str) -> Response:
    """A small JPEG of a recent upload."""
    return await _upload_shown(site, upload, "thumbnail")


@router.get("/uploads/{upload}/large", **_JPEG)
async def upload_large(site: TheSite, upload: str) -> Response:
    """A JPEG of a recent upload that fills a screen."""
    return await _upload_shown(site, upload, "large")


async def _upload_shown(site: Site, upload: str, size: Size) -> Response:
    path = site.uploads.get(upload).file
    content = await preview(site.cache, Shown(upload), size, lambda: path)
    return Response(content, media_type="image/jpeg", headers=_FOR_GOOD)


async def _shown(site: Site, item_id: int, size: Size, version: str) -> Response:
    item = site.on_show(item_id, version)
    if item is None:
        item = await run_in_threadpool(site.item_as_seen, item_id, version)
    shown = Shown(item.version, item.time, item.page)
    find = partial(site.verified_file, item)
    content = await preview(site.cache, shown, size, find)
    return Response(content, media_type="image/jpeg", headers=_FOR_GOOD if version else None)
