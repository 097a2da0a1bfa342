"""What the collection holds, and bringing it up to date."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Response

from kinhash._util.text import printable
from kinhash.collection import Info, Progress, UpdateReport
from kinhash.web.guard import MOST_UPLOAD_BYTES
from kinhash.web.jobs import JobState
from kinhash.web.site import Card, Number, Site, TheSite

router = APIRouter(tags=["Browsing"])

Limit = Annotated[int, Query(ge=1, le=1000)]


@dataclass
class Status:
    """All that a page must watch."""

    name: str
    commit: str
    revision: str
    items: int
    skipped: int
    complete: bool
    up_to_date: bool
    is_writing: bool
    updating: JobState
    learning: JobState
    duplicates: JobState
    media_key: str
    most_upload_bytes: int
    has_parts: bool  # whether it can be searched by a part


@dataclass
class Page:
    """Some of a folder's files."""

    total: int
    offset: int
    items: list[Card]


@dataclass
class Folder:
    """A folder, and its number of files at any depth."""

    path: str
    items: int


@dataclass
class SkippedFile:
    """A file that could not be decoded, or a folder that is away."""

    path: str
    reason: str


@dataclass
class SkippedPage:
    """Some of what was skipped."""

    total: int
    files: list[SkippedFile]


@router.get("/info", response_model=Info)
def info(site: TheSite) -> Response:
    """What `kinhash info --json` prints."""
    # Only Python's own encoder can write a folder's name that is not UTF-8.
    return Response(json.dumps(asdict(site.collection.info())), media_type="application/json")


@router.get("/status")
def status(site: TheSite) -> Status:
    """The progress of background work.

    `commit` changes with every update and refit, and `revision` whenever any other reply may have.
    """
    # The jobs are read first, so that the work of one that has ended is in the state.
    updating = site.updating.now
    learning = site.learning.now
    finding = site.finding.now
    state = site.state()
    facts = site.info_at(state)
    phases = [(job.run, job.state) for job in (updating, learning, finding)]
    watched = repr([site.run_id, state, site.uploads.n_marks, site.word_marks.n_changes, phases])
    return Status(
        name=printable(site.collection.folder.name),
        commit=state.commit,
        revision=hashlib.sha256(watched.encode()).hexdigest()[:16],
        items=facts.items,
        skipped=facts.skipped,
        complete=facts.complete,
        up_to_date=facts.up_to_date,
        is_writing=state.is_writing,
        updating=updating,
        learning=learning,
        duplicates=finding,
        media_key=site.media_key,
        most_upload_bytes=MOST_UPLOAD_BYTES,
        has_parts="dinov2" in facts.features,
    )


@router.post("/update", status_code=202)
def update(site: TheSite) -> JobState:
    """Start reading the files that are new or changed, as `kinhash index` does."""
    return start_update(site)


def start_update(site: Site, words: bool | None = None) -> JobState:
    """`words` is as for `Collection.update`."""

    def run(progress: Progress) -> str:
        collection = site.collection
        if collection.holds_vectors() and not words:
            report = collection.update_vectors(progress=progress)
        else:
            report = collection.update(words=words, progress=progress)
        site.warm()
        return _outcome(report)

    return site.updating.start(run)


def _outcome(report: UpdateReport) -> str:
    counts = {
        "added": report.added,
        "changed": report.updated,
        "removed": report.removed,
        "skipped": len(report.skipped),
        "away": report.away,
    }
    told = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    outcome = f"Up to date: {told or 'nothing had changed'}."
    if report.detached:
        outcome += f" {report.detached:,} of your labels and answers lost their picture."
    return outcome


@router.get("/items")
def items(site: TheSite, under: str = "", offset: Number = 0, limit: Limit = 200) -> Page:
    """Files in order of path; a video by its first key frame."""
    folder = site.folder(under)
    found = site.collection.items(folder or None, offset, limit)
    return Page(site.collection.folders().get(folder, 0), offset, site.cards(found))


@router.get("/items/{item}")
def item(site: TheSite, item: Number) -> Card:
    """One item, by the first file that shows it."""
    return site.card(site.item_as_seen(item))


@router.get("/folders")
def folders(site: TheSite, under: str = "") -> list[Folder]:
    """The folders directly in one, each with its number of files at any depth."""
    parent = site.folder(under)
    return [
        Folder(printable(path), count)
        for path, count in sorted(site.collection.folders().items())
        if path and path.rpartition("/")[0] == parent
    ]


@router.get("/skipped")
def skipped(site: TheSite, offset: Number = 0, limit: Limit = 200) -> SkippedPage:
    """The files that could not be decoded and the folders that are away, and why."""
    files = site.collection.skipped()
    some = files[offset : offset + limit]
    shown = [SkippedFile(printable(file.path), printable(file.reason)) for file in some]
    return SkippedPage(len(files), shown)
