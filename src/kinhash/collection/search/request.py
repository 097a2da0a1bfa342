"""All that one call of `Collection.search` asks for, and the way from there to its matches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from kinhash._util.boxes import Box
from kinhash.collection.ingest.source import Example, Part
from kinhash.collection.items import as_match
from kinhash.collection.learning.supervision import answers_about
from kinhash.collection.results import Match
from kinhash.collection.search.facts import Facts, Files
from kinhash.collection.search.filters import Filters, passing_rows, scope_of
from kinhash.collection.search.searching import search
from kinhash.collection.search.sources import SourceFinder
from kinhash.collection.search.words import Words
from kinhash.collection.store.columns import Ids, evenly

MOST_EXAMPLES = 1000
_MOST_UNLIKE_TEXTS = 20
_MOST_OF_A_LABEL = 24  # that serve as examples; the rest still come first
_ORDERS = ("score", "date")


@dataclass(frozen=True)
class Request:
    """See `Collection.search`. Making one raises ValueError for what cannot be searched for."""

    like: list[Any]
    unlike: list[Any]
    text: str | None
    unlike_texts: list[str]
    filters: Filters
    is_in_sub_folder: bool
    min_score: float | None
    sort: str
    k: int
    box: Box | None = None  # the part of the first example to look for

    def __post_init__(self) -> None:
        if self.sort not in _ORDERS:
            raise ValueError(f"sort must be score or date, not {self.sort!r}.")
        is_number = isinstance(self.min_score, Real) and math.isfinite(self.min_score)
        if self.min_score is not None and not is_number:
            raise ValueError(f"The least score must be a number, not {self.min_score!r}.")
        if len(self.like) + len(self.unlike) > MOST_EXAMPLES:
            raise ValueError(f"A search takes from 1 to {MOST_EXAMPLES:,} examples.")
        if len(self.unlike_texts) > _MOST_UNLIKE_TEXTS:
            raise ValueError(f"A search takes up to {_MOST_UNLIKE_TEXTS} unlike texts.")
        if self.box and not self.like:
            raise ValueError("A search by a part needs a picture to take the part from.")
        if self.box and self.has_words:
            raise ValueError("A search is by a part or by words, and this names both.")
        if self.has_query:
            return
        is_narrowed = self.filters or self.is_in_sub_folder or self.sort == "date"
        if self.unlike or self.unlike_texts or not is_narrowed:
            raise ValueError(
                f"A search takes from 1 to {MOST_EXAMPLES:,} examples, or text, or filters alone."
            )
        if self.min_score is not None:
            raise ValueError("A least score needs an example or text to score against.")

    @property
    def queries(self) -> list[Any]:
        """Its `like` and then its `unlike`, as a source reads them."""
        queries = self.like + self.unlike
        if self.box:
            queries[0] = Part(queries[0], self.box)
        return queries

    @property
    def has_query(self) -> bool:
        return bool(self.like) or self.text is not None

    @property
    def has_words(self) -> bool:
        return self.text is not None or bool(self.unlike_texts)


def answer(
    request: Request,
    examples: Sequence[Example],
    words: Words | None,
    under: str,
    facts: Facts,
    folder: Path,
) -> list[Match]:
    """`examples` are of the request's `queries`, and `under` is a known sub-folder of `folder`."""
    if not request.has_query:
        return _listed(request, under, facts)
    matches = _ranked(request, examples, words, under, facts, folder)
    if request.min_score is not None:
        matches = [match for match in matches if match.score >= request.min_score]
    if request.sort == "date":
        files = facts.files()
        row_of = {path: row for row, path in enumerate(files.paths)}
        rows = np.array([row_of[match.path] for match in matches], np.int64)
        by_date = [matches[place] for place in _newest_first(rows, files)]
        matches = [replace(match, rank=rank) for rank, match in enumerate(by_date, start=1)]
    return matches


def _ranked(
    request: Request,
    examples: Sequence[Example],
    words: Words | None,
    under: str,
    facts: Facts,
    folder: Path,
) -> list[Match]:
    like = list(examples[: len(request.like)])
    unlike = examples[len(request.like) :]
    if words:
        words.require_same_model(facts.snapshot)
    answers = {}
    if like:
        answers = answers_about(like[0].ids, facts.catalogue, facts.lessons)
    if request.text is not None:
        # Words that are one of the user's labels mean the pictures that have it.
        members = facts.labelled(request.text)
        members = members[facts.snapshot.is_searchable(members)]
        answers |= dict.fromkeys(members.tolist(), True)
        refused = [item for example in unlike for item in example.ids]
        members = members[~np.isin(members, refused)]
        like += [Example([item]) for item in evenly(members, _MOST_OF_A_LABEL).tolist()]
    if request.text is not None and len(like) > 1:  # each is one of the things that the words mean
        answers |= {item: True for example in like for item in example.ids}
    scope = scope_of(request.filters, under, facts)
    snapshot = facts.snapshot
    finder = SourceFinder(snapshot, facts.catalogue, folder)
    if request.box:
        from kinhash.collection.search.parts import search_by_part

        return search_by_part(like, unlike, request.box, answers, scope, request.k, finder)
    return search(snapshot, facts.catalogue, like, unlike, answers, scope, request.k, words, finder)


def _listed(request: Request, under: str, facts: Facts) -> list[Match]:
    """With no query, the first k files that pass the filters. Each passes wholly, and scores 1."""
    files = facts.files()
    rows = passing_rows(request.filters, under, facts)
    if request.sort == "date":
        rows = rows[_newest_first(rows, files)]
    rows = rows[: request.k]
    showings = {one.path: one for one in facts.catalogue.showings(files.first_ids[rows].tolist())}
    manifest = facts.snapshot.manifest
    return [
        as_match(manifest, showings[path], rank, score=1.0, distance=None)
        for rank, path in enumerate(files.paths[rows], start=1)
    ]


def _newest_first(rows: Ids, files: Files) -> Ids:
    """The order of some rows. Those of one date stay as they are."""
    ages = np.datetime64(0, "us") - files.dates[rows]
    return np.argsort(ages, kind="stable")
