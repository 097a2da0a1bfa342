"""Suggested labels, suspect labels and clusters, and the labels that are given in answer."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from kinhash._util.text import printable
from kinhash.collection import Cluster, Item, Lesson, Suggestion
from kinhash.errors import NotFoundError
from kinhash.web.routes.browsing import Limit
from kinhash.web.site import Card, Number, Paths, Site, TheSite, Versions
from kinhash.web.threads import in_threads

router = APIRouter(tags=["Curating"])

_PICTURES_IN_A_LIST = 12
_MOST_FILES = 1000

Few = Annotated[int, Query(ge=1, le=100)]
Classes = Annotated[
    str | None,
    Query(description="Names with commas between them, to choose among by their words alone."),
]


class Labelling(BaseModel, extra="forbid"):
    """A label for some files."""

    items: Annotated[list[Number], Field(min_length=1, max_length=_MOST_FILES)]
    label: str | list[str]
    replace: Annotated[bool, Field(description="false spares the files that have a label.")] = True
    checked: Annotated[bool, Field(description="true keeps them out of the review.")] = False
    versions: Versions = []
    paths: Paths = []


class Naming(BaseModel, extra="forbid"):
    """A name for a cluster."""

    label: str


@dataclass
class Stored:
    """The lesson that was added, and its number of labels. It is null if nothing was new."""

    lesson: int | None
    labels: int


@dataclass(frozen=True)
class SuggestedCard(Card):
    """An unlabelled file. Its label is null if it fits no class."""

    label: str | None
    confidence: float


@dataclass(frozen=True)
class SuspectCard(Card):
    """A file whose `problem` is its `label`, or that it is an `outlier`."""

    problem: str
    labels: list[str]
    suggested: str | None
    score: float


@dataclass(frozen=True)
class MemberCard(Card):
    """A file of a cluster, with the labels that it has."""

    labels: list[str]


@dataclass
class Suggested:
    """Some of the files that get one label, or none, the surest first."""

    label: str | None
    total: int
    items: list[SuggestedCard]


@dataclass
class SuggestedPage:
    """Some of the classes that are suggested."""

    total: int
    classes: list[Suggested]


@dataclass
class ShownCluster:
    """A cluster, with some of its files. Its `key` holds for as long as it has these files."""

    cluster: int
    key: str
    name: str | None
    total: int
    unlabelled: int
    items: list[MemberCard]


@dataclass
class ClusterPage:
    """Some of the clusters."""

    total: int
    clusters: list[ShownCluster]


@router.get("/suggestions")
def suggestions(
    site: TheSite, offset: Number = 0, limit: Few = 20, classes: Classes = None
) -> SuggestedPage:
    """Each suggested label with its surest files, in order of name. The last may be null."""
    by_label = _by_label(site, classes)
    labels = sorted(by_label, key=lambda label: (label is None, (label or "").casefold()))
    shown = [
        _suggested(site, label, by_label[label], 0, _PICTURES_IN_A_LIST)
        for label in labels[offset : offset + limit]
    ]
    return SuggestedPage(len(labels), shown)


@router.get("/suggestions/files")
def suggested_files(
    site: TheSite, label: str = "", offset: Number = 0, limit: Limit = 100, classes: Classes = None
) -> Suggested:
    """The files that get this label, the surest first; with no label, those that fit no class."""
    wanted = label or None
    return _suggested(site, wanted, _by_label(site, classes).get(wanted, []), offset, limit)


@router.get("/suggestions/questions")
def worth_labelling(site: TheSite, count: Few = 10) -> list[SuggestedCard]:
    """The unlabelled files whose labels would teach most."""
    return [_suggested_card(site, one) for one in site.collection.worth_labelling(count)]


@router.get("/review")
def review(site: TheSite, k: Limit = 20) -> list[SuspectCard]:
    """Up to k labels that may be wrong, and k files that are like no other."""
    return [
        SuspectCard(
            **vars(site.card(one.item)),
            problem=one.problem,
            labels=_printable(one.labels),
            suggested=one.suggested and printable(one.suggested),
            score=one.score,
        )
        for one in site.collection.review(k)
    ]


@router.get("/clusters")
def clusters(site: TheSite, offset: Number = 0, limit: Few = 20) -> ClusterPage:
    """The clusters, the largest first, each with its most typical files."""
    every = site.collection.clusters()
    wanted = every[offset : offset + limit]
    return ClusterPage(len(every), [_shown(site, one, 0, _PICTURES_IN_A_LIST) for one in wanted])


@router.get("/clusters/{key}")
def cluster(site: TheSite, key: str, offset: Number = 0, limit: Limit = 100) -> ShownCluster:
    """One cluster's files, the most typical first."""
    return _shown(site, _cluster_with(site, key), offset, limit)


@router.post("/clusters/{key}/name")
def name_cluster(site: TheSite, key: str, naming: Naming) -> Stored:
    """Give a label to all of a cluster's files that have none, as one lesson."""
    items = _cluster_with(site, key).items
    return _stored(site.collection.label(dict.fromkeys(items, naming.label), replace=False))


@router.get("/labels")
def labels(site: TheSite) -> dict[str, int]:
    """Each class, and the number of files that are labelled with it."""
    return {printable(name): count for name, count in site.collection.classes().items()}


@router.post("/labels")
async def label(site: TheSite, labelling: Labelling) -> Stored:
    """Label some files, as one lesson. It is on the disk before this answers."""

    def store() -> Lesson | None:
        items = site.items_as_seen(labelling.items, labelling.versions, labelling.paths)
        return site.collection.label(
            dict.fromkeys(items, labelling.label),
            replace=labelling.replace,
            checked=labelling.checked,
        )

    return _stored(await in_threads("marks", store))


@router.post("/lessons/{number}/take-back")
async def take_back(site: TheSite, number: Number) -> None:
    """Undo a lesson at once, with no refit."""
    await in_threads("marks", lambda: site.collection.take_back(number))


def _by_label(site: Site, classes: str | None) -> dict[str | None, list[Suggestion]]:
    by_label: dict[str | None, list[Suggestion]] = {}
    for one in site.collection.suggest(classes):
        by_label.setdefault(one.label and printable(one.label), []).append(one)
    return by_label


def _suggested(
    site: Site, label: str | None, every: list[Suggestion], offset: int, limit: int
) -> Suggested:
    cards = [_suggested_card(site, one) for one in every[offset : offset + limit]]
    return Suggested(label, len(every), cards)


def _suggested_card(site: Site, suggestion: Suggestion) -> SuggestedCard:
    label = suggestion.label and printable(suggestion.label)
    card = site.card(suggestion.item)
    return SuggestedCard(**vars(card), label=label, confidence=suggestion.confidence)


def _cluster_with(site: Site, key: str) -> Cluster:
    for one in site.collection.clusters():
        if _key_of(one.items) == key:
            return one
    raise NotFoundError("The clusters have changed since that one was shown. Look again.")


def _key_of(items: list[Item]) -> str:
    """A number would come to mean other files after an update, and they would get its name."""
    contents = "".join(sorted({item.version for item in items}))
    return hashlib.sha256(contents.encode()).hexdigest()[:16]


def _shown(site: Site, cluster: Cluster, offset: int, limit: int) -> ShownCluster:
    wanted = slice(offset, offset + limit)
    cards = [
        MemberCard(**vars(site.card(item)), labels=_printable(labels))
        for item, labels in zip(cluster.items[wanted], cluster.labels[wanted], strict=True)
    ]
    return ShownCluster(
        cluster=cluster.cluster,
        key=_key_of(cluster.items),
        name=cluster.name and printable(cluster.name),
        total=len(cluster.items),
        unlabelled=cluster.labels.count(()),
        items=cards,
    )


def _stored(lesson: Lesson | None) -> Stored:
    return Stored(lesson.number, lesson.labels) if lesson else Stored(None, 0)


def _printable(labels: Sequence[str]) -> list[str]:
    return [printable(label) for label in labels]
