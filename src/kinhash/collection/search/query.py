"""From what a caller passes as a query to arrays that can be searched by."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.ingest.folder import MOST_FRAMES
from kinhash.collection.ingest.source import Example, Part, Source
from kinhash.collection.search.snapshot import Snapshot
from kinhash.collection.store.columns import Ids, Views, as_ids, evenly
from kinhash.collection.store.manifest import FINGERPRINT, PARTS
from kinhash.collection.store.spaces import Vectors
from kinhash.collection.store.store import Commit, Store


class Probe(NamedTuple):
    """An example, ready to be compared: a row for each of its frames."""

    own: Ids  # its stored items, if it has any
    views: Views
    vectors: Vectors  # in the model's space
    codes: NDArray[np.uint8]
    fingerprint: NDArray[np.uint8] | None  # of a single picture
    regions: NDArray[np.uint8] | None  # its row of parts


def listed(query: Any) -> list[Any]:
    """A list of floats is one vector, and any other list holds several examples."""
    holds_several = isinstance(query, list | tuple) and not is_vector(query)
    return list(query) if holds_several else [query]


def is_vector(query: Any) -> bool:
    """A flat array, or a list with a float in it."""
    if isinstance(query, np.ndarray):
        return query.ndim == 1
    return isinstance(query, list | tuple) and any(
        isinstance(one, float | np.floating) for one in query
    )


@contextmanager
def examples_in_commit(
    queries: Sequence[Any], source: Source, store: Store, snapshot_of: Callable[[Commit], Snapshot]
) -> Iterator[tuple[Commit, Snapshot, list[Example]]]:
    """Hold one commit open, with an example in it for each query.

    Describing is slow, so it happens between transactions. If the descriptors have changed by
    then, it happens again.
    """
    identified = source.identify(queries)
    described: dict[int, Example] = {}
    described_by = None
    while True:
        with store.reading() as commit:
            snapshot = snapshot_of(commit)
            if _makers(snapshot) != described_by:
                described.clear()
            examples = [
                _usable(queries[number], stored, described.get(number), snapshot)
                for number, stored in enumerate(source.examples(identified, commit))
            ]
            ready = [example for example in examples if example]
            if len(ready) == len(examples):
                yield commit, snapshot, ready
                return
            descriptors = snapshot.descriptors
            described_by = _makers(snapshot)
        for number, example in enumerate(examples):
            if not example:
                described[number] = source.describe(identified[number], descriptors)


def probe_of(example: Example, snapshot: Snapshot) -> Probe:
    if example.views is not None:
        vectors, codes = snapshot.vectors_and_codes(example.views)
        own = as_ids(example.ids)
        return Probe(own, example.views, vectors, codes, example.fingerprint, example.regions)
    ids = evenly(np.sort(example.ids), MOST_FRAMES)
    fingerprint = _row_of_one(FINGERPRINT, example.ids, snapshot)
    regions = _row_of_one(PARTS, example.ids, snapshot)
    vectors = snapshot.vectors(ids)
    return Probe(ids, snapshot.views(ids), vectors, snapshot.codes(ids), fingerprint, regions)


def codes_of(examples: Sequence[Example], snapshot: Snapshot) -> NDArray[np.uint8]:
    """A row for each frame of each example."""
    codes = []
    for example in examples:
        if example.views is None:
            codes.append(snapshot.codes(np.sort(example.ids)))
        else:
            codes.append(snapshot.model.encode(example.views))
    return np.vstack(codes)


def _usable(
    query: Any, stored: Example | None, described: Example | None, snapshot: Snapshot
) -> Example | None:
    """What stands for a query, or None if it has yet to be described."""
    if not isinstance(query, Part):
        return stored if stored and _has_views(stored, snapshot) else described
    if stored and described:  # of several pages or frames, the part was cut from the first
        return described._replace(ids=[min(stored.ids)], path=stored.path)
    return described


def _row_of_one(column: str, ids: Sequence[int], snapshot: Snapshot) -> NDArray[np.uint8] | None:
    """The row of a single item, if it has one."""
    if len(ids) != 1:
        return None
    _, rows = snapshot.table[column].rows_of(as_ids(ids))
    return rows[0] if len(rows) else None


def _has_views(example: Example, snapshot: Snapshot) -> bool:
    """An update may not have reached a stored picture yet."""
    return bool(snapshot.is_searchable(as_ids(example.ids)).all())


def _makers(snapshot: Snapshot) -> object:
    manifest = snapshot.manifest
    descriptors = [column.descriptors for column in manifest.columns]
    return descriptors, manifest.fit and manifest.fit.columns
