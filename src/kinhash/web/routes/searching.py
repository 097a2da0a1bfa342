"""Searching by stored items, uploads, a video's frame, words and filters."""

import io
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from kinhash import media
from kinhash._util.boxes import Box, parsed_box
from kinhash._util.text import printable
from kinhash.collection import WORDS_CUT_OFF, Item, Match
from kinhash.errors import CollectionError, UnreadableImageError
from kinhash.web.site import Card, Number, Site, TheSite
from kinhash.web.threads import in_threads
from kinhash.web.upload_marks import Answers
from kinhash.web.uploads import Upload

router = APIRouter(tags=["Searching"])

_MOST_RESULTS = 1000
_MOST_EXAMPLES = 100
_MOST_MARKED = 24  # of each kind, the newest, serve as examples; the rest still keep their places


class Narrowing(BaseModel):
    """The filters and the order, as `Collection.search` takes them."""

    after: str | None = Field(None, description="From the start of this year, month or day.")
    before: str | None = Field(None, description="Until the start of this one, as in 2021-06.")
    name: str | None = Field(None, description="Part of the path, or a pattern.")
    kind: str | None = Field(None, description="picture, video, animation or document.")
    camera: str | None = Field(None, description="Part of the camera's name.")
    label: str | None = Field(None, description="One of your labels.")
    min_score: float | None = Field(None, description="Leave out what scores less.")
    sort: str = Field("score", description="score, or date for the newest first.")


class Terms(Narrowing):
    """What any search takes."""

    part: bool = Field(False, description="Find the pictures that contain the first example.")
    box: str = Field("", description="Its part to find: left,top,right,bottom, from 0 to 1.")
    text: str | None = Field(None, description="What to find, in English words.")
    unlike_text: list[str] = Field([], description="Words to steer away from.")
    like: list[Number] = Field([], max_length=_MOST_EXAMPLES, description="Items to resemble.")
    unlike: list[Number] = Field([], max_length=_MOST_EXAMPLES, description="Items to avoid.")
    k: int = Field(10, ge=1, le=_MOST_RESULTS, description="How many results.")
    under: str = Field("", description="Search only this folder.")
    marks: bool = Field(
        False, description="Add what is marked against the first `like`, the upload or the text."
    )
    path: str = Field("", description="Which of the first `like`'s identical files is meant.")
    version: str = Field("", description="The first `like`'s `version`, to be sure of its id.")


class StoredTerms(Terms):
    """What a search takes that sends no picture."""

    upload: str = Field("", description="A recent upload, as its search named it.")


@dataclass(frozen=True)
class Result(Card):
    """A card, with the keys of `kinhash search --json`."""

    query: str
    rank: int
    distance: int | None
    score: float
    box: Box | None
    is_source: bool


@dataclass
class Found:
    """The examples and results of one search."""

    query: str
    upload: str | None
    like: list[Card]
    alike: list[Card]  # marked so
    unlike: list[Card]  # marked so, or asked for
    results: list[Result]
    cut_off: float | None  # for words alone: a result that scores less seldom shows them


@dataclass
class Kept:
    """Names an upload to search by."""

    upload: str


@router.get("/search")
async def search(site: TheSite, terms: Annotated[StoredTerms, Query()]) -> Found:
    """The files most like some items, a recent upload and some words, or that pass filters."""
    if terms.upload:
        upload = site.uploads.get(terms.upload)
        return await in_threads("uploads", lambda: _found(site, terms, upload))
    is_narrowed = terms.under or _narrowing(terms)
    if not terms.like and terms.text is None and not is_narrowed:
        raise ValueError(
            "Name an example with `like` or `upload`, or POST an `image`; "
            "or give `text` or a filter."
        )
    return await in_threads("searches", lambda: _found(site, terms, None))


@router.post("/search")
async def search_by_upload(
    site: TheSite,
    image: UploadFile,
    terms: Annotated[Terms, Query()],
    request: Request,
) -> Found:
    """The files most like a picture or video, sent as the multipart field `image`.

    The parameters may be fields of the form too.
    """
    form = await request.form()
    asked = terms.model_dump()
    for name in asked.keys() & form.keys():
        asked[name] = form.getlist(name) if isinstance(asked[name], list) else form[name]
    try:
        terms = Terms(**asked)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error

    def keep_and_search() -> Found:
        if site.collection.holds_vectors():
            raise CollectionError("This collection holds vectors. Search at /api/search/vectors.")
        upload = site.uploads.add(image.filename or "the upload", image.file)
        return _found(site, terms, upload)

    return await in_threads("uploads", keep_and_search)


@router.post("/items/{item}/frame")
async def keep_frame(
    site: TheSite,
    item: Number,
    time: Annotated[float, Query(ge=0, allow_inf_nan=False, description="In seconds.")],
    v: str = "",
    path: str = "",
) -> Kept:
    """Keep any frame of an item's video as an upload, to search by."""

    def draw_and_keep() -> Kept:
        video = site.item_as_seen(item, v, path)
        frame = media.picture_at(site.verified_file(video), time)
        content = io.BytesIO()
        Image.fromarray(frame).save(content, "PNG")
        content.seek(0)
        minutes, seconds = divmod(int(time), 60)
        upload = site.uploads.add(f"{video.path} at {minutes}:{seconds:02}", content)
        return Kept(upload.digest)

    return await in_threads("uploads", draw_and_keep)


def _found(site: Site, terms: Terms, upload: Upload | None) -> Found:
    like = site.collection.get(terms.like[1:])
    if terms.like:
        like.insert(0, site.item_as_seen(terms.like[0], terms.version, terms.path))
    avoided = site.collection.get(terms.unlike)
    answers = _answers(site, like, upload, terms.text) if terms.marks else {}
    alike = [item for item, is_alike in answers.items() if is_alike]
    unlike = [
        item for item, is_alike in answers.items() if not is_alike and item.id not in terms.unlike
    ]

    uploaded = [upload.file] if upload else []
    try:
        matches = site.collection.search(
            [*like, *uploaded, *alike[-_MOST_MARKED:]],
            terms.k,
            part=terms.part,
            box=parsed_box(terms.box) if terms.box else None,
            text=terms.text,
            unlike=avoided + unlike[-_MOST_MARKED:],
            unlike_text=terms.unlike_text,
            under=site.folder(terms.under) or None,
            **_narrowing(terms),
        )
    except UnreadableImageError as error:  # it would name the temporary file
        raise UnreadableImageError(upload.name if upload else "", error.reason) from error

    names = [upload.name] if upload else []
    names += [item.path for item in like]
    is_steered = names or answers or avoided or terms.unlike_text
    if terms.text is not None:
        names.append(terms.text)
    query = printable(" + ".join(names))
    return Found(
        query=query,
        upload=upload.digest if upload else None,
        like=site.cards(like),
        alike=site.cards(alike),
        unlike=site.cards(avoided + unlike),
        results=_results(site, matches, query),
        cut_off=WORDS_CUT_OFF if terms.text is not None and not is_steered else None,
    )


def _narrowing(terms: Terms) -> dict[str, Any]:
    return terms.model_dump(include=set(Narrowing.model_fields), exclude_defaults=True)


def _answers(site: Site, like: list[Item], upload: Upload | None, text: str | None) -> Answers:
    if not like and upload:
        return upload.marks.in_force(site.collection)
    if not like:
        return site.word_marks.in_force(site.collection, text or "")
    judged = site.collection.judgements(like[0].id)
    return {item: judged[item.id] for item in site.collection.get(list(judged), skip_missing=True)}


def _results(site: Site, matches: list[Match], query: str) -> list[Result]:
    items = site.collection.get([match.id for match in matches], skip_missing=True)
    cards = {item.id: site.card(item) for item in items}
    results = []
    for match in matches:
        if match.id in cards:
            # Files that share an item differ only in where they lie, which the match says.
            fields = vars(cards[match.id]) | vars(match)
            fields["path"] = printable(match.path)
            fields["version"] = cards[match.id].version
            results.append(Result(**fields, query=query))
    return results
