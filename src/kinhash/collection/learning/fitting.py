"""Keeping the model, and the columns that it makes, in step with the views.

Each function writes blobs and returns the manifest that would publish them. None commits.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from kinhash._util.progress import Progress, silent
from kinhash._util.threads import parallel_map, single_threaded_blas
from kinhash.collection.learning.model import Codes, Model, design_of, fit_model, stored_model
from kinhash.collection.learning.supervision import Supervision
from kinhash.collection.store.columns import Ids, Table, Views, as_ids, evenly, without
from kinhash.collection.store.indexes import with_indexes
from kinhash.collection.store.manifest import CODES, EMBEDDING, VECTORS, Column, Fit, Manifest
from kinhash.collection.store.spaces import lengths_of
from kinhash.collection.store.writer import Writer
from kinhash.hashers.kin.limits import MOST_LABELS

_ITEMS_TO_FIT = 12_000
_MOST_UNSEEN = 1 / 3  # of the items; past either share, the model is fitted again
_MOST_GONE = 1 / 2
_LEAST_TO_DRIFT = 20
_LEAST_SHARE_TO_DRIFT = 0.05
_MOST_DRIFT = 0.1  # the mean cosine between new items, which is about 0 between old ones
_MOST_RETURNED = 0.1  # of what was taught: its items were not there for the fit, and are now
_ROWS_FOR_MEDIANS = 1000
_WILD = 30  # times the distance from the median that nine in ten rows stay within


class Encoded(NamedTuple):
    """What a model makes of some items."""

    codes: Codes
    embedding: Views | None  # in the views' own type; None unless it is stored


class Encoder(Protocol):
    def encode(
        self, encode_run: Callable[[Views], Encoded], runs: Iterable[Views], n_items: int
    ) -> Generator[Encoded, None, None]:
        """Apply `encode_run`, which survives pickling, to each run. `n_items` is the total."""


class LocalEncoder:
    def encode(
        self, encode_run: Callable[[Views], Encoded], runs: Iterable[Views], n_items: int
    ) -> Generator[Encoded, None, None]:
        """One thread does a whole run, so that rounding does not depend on the number of cores."""
        with single_threaded_blas():
            yield from parallel_map(encode_run, runs)


@dataclass
class Fitter:
    writer: Writer
    encoder: Encoder
    progress: Progress
    _loaded: tuple[Fit, Model] | None = None

    def refitted(self, manifest: Manifest, ids: Ids, supervision: Supervision) -> Manifest:
        """Fit the recipe's method to those of the items `ids` that have views, and encode them."""
        recipe = manifest.recipe
        table = self.writer.table(manifest)
        ids = table.having(recipe.view_columns, ids)
        if not len(ids):
            return manifest.without_columns([CODES])
        self.progress("Learning", 0, None)
        usable = among(supervision, ids)
        design = design_of(manifest, recipe.view_columns, recipe.method, recipe.bits)
        shown = usable.thinned(MOST_LABELS)  # so that no more views are read than a fit uses
        model = fit_model(design, *sample_to_fit(table, ids, shown), shown)
        fit = replace(
            self._fit_of(model, manifest, recipe.method),
            last_item=int(ids[-1]),
            n_items=len(ids),
            n_taught=len(usable),
        )
        manifest = self._encoded(self._adopted(manifest, fit, model), ids, self.progress)
        return self.indexed(manifest, ids)

    def indexed(self, manifest: Manifest, ids: Ids) -> Manifest:
        """Bring the indexes up to date with the items `ids`."""
        return with_indexes(self.writer, manifest, ids, self.progress)

    def with_codes_of(self, manifest: Manifest, ids: Ids) -> Manifest:
        """Encode those of the items `ids` that have views, by the model in force.

        Until there is one, random hyperplanes stand in: they cost nothing to fit.
        """
        table = self.writer.table(manifest)
        columns = manifest.fit.columns if manifest.fit else manifest.recipe.view_columns
        ids = table.having(columns, ids)
        if not len(ids):
            return manifest
        if not manifest.fit:
            design = design_of(manifest, columns, "lsh", manifest.recipe.bits)
            model = fit_model(design, *sample_to_fit(table, ids, Supervision()), Supervision())
            manifest = self._adopted(manifest, self._fit_of(model, manifest, "lsh"), model)
        return self._encoded(manifest, ids, silent)

    def is_outdated(self, manifest: Manifest, ids: Ids, supervision: Supervision) -> bool:
        """Whether the model is not the recipe's, or no longer fits the items `ids`."""
        fit, recipe = manifest.fit, manifest.recipe
        if not fit:
            return True
        if (fit.columns, fit.method, fit.bits) != (recipe.view_columns, recipe.method, recipe.bits):
            return True
        if fit.metric != recipe.metric:
            return True
        table = self.writer.table(manifest)
        ids = table.having(fit.columns, ids)
        new = ids[ids > fit.last_item]
        n_gone = fit.n_items - (len(ids) - len(new))
        n_returned = -n_gone
        return (
            not len(ids)
            or len(new) + max(n_returned, 0) > _MOST_UNSEEN * len(ids)
            or n_gone > _MOST_GONE * fit.n_items
            or len(among(supervision, ids)) > (1 + _MOST_RETURNED) * fit.n_taught
            or _has_drifted(table, fit, new, len(ids))
        )

    def _fit_of(self, model: Model, manifest: Manifest, method: str) -> Fit:
        return Fit(
            columns=manifest.recipe.view_columns,
            method=method,
            bits=manifest.recipe.bits,
            scaler=self.writer.blobs.write_object("scaler", model.scaler),
            hasher=self.writer.blobs.write_object("hasher", model.hasher),
            view_weights=model.view_weights,
            is_taught=model.is_taught,
            metric=manifest.recipe.metric,
        )

    def _adopted(self, manifest: Manifest, fit: Fit, model: Model) -> Manifest:
        """A new model makes stale every code, the embedding, and an index of scaled vectors."""
        self._loaded = fit, model
        before = manifest.fit
        manifest = replace(manifest.without_columns([CODES]), fit=fit)
        manifest = manifest.with_column(Column(CODES, maker="model"))
        if not model.keeps_metric:
            manifest = manifest.with_column(Column(EMBEDDING, maker="model"))
        vectors = manifest.column(VECTORS)
        is_scaled_as_before = before and before.metric == fit.metric != "centred"
        if vectors and not is_scaled_as_before:
            manifest = manifest.with_column(replace(vectors, index=None))
        return manifest

    def _encoded(self, manifest: Manifest, ids: Ids, progress: Progress) -> Manifest:
        table = self.writer.table(manifest)
        fit = manifest.fit
        assert fit
        if not self._loaded or self._loaded[0] != fit:
            self._loaded = fit, stored_model(table)
        _, model = self._loaded
        has_embedding = EMBEDDING in manifest.model_columns
        encode_run = partial(_with_embedding if has_embedding else _codes_alone, model)
        codes: list[Codes] = []

        def embeddings(runs: Iterable[Encoded]) -> Iterator[Views]:
            """The codes are small, and wait in memory meanwhile."""
            done = 0
            for run in runs:
                codes.append(run.codes)
                if run.embedding is not None:
                    yield run.embedding
                done += len(run.codes)
                progress("Encoding", done, len(ids))

        views = table.runs(fit.columns, ids)
        with closing(self.encoder.encode(encode_run, views, len(ids))) as runs:
            if has_embedding:
                manifest = self.writer.with_rows(manifest, EMBEDDING, ids, embeddings(runs))
            else:
                deque(embeddings(runs), maxlen=0)
        return self.writer.with_rows(manifest, CODES, ids, codes)


def _codes_alone(model: Model, views: Views) -> Encoded:
    return Encoded(model.encode(views), None)


def _with_embedding(model: Model, views: Views) -> Encoded:
    embedding, codes = model.embed_and_encode(views)
    return Encoded(codes, embedding.astype(views.dtype, copy=False))


def sample_to_fit(table: Table, ids: Ids, supervision: Supervision) -> tuple[Ids, Views]:
    """An even sample of `ids`, and every item that is taught, with the recipe's views of them."""
    recipe = table.manifest.recipe
    chosen = np.union1d(evenly(ids, _ITEMS_TO_FIT), as_ids(supervision.items()))
    views = table.sample(recipe.view_columns, chosen)
    if recipe.widths:  # descriptors give no wild values, but the user's tables may
        for view in np.split(views, np.cumsum(recipe.widths[:-1], dtype=int), axis=1):
            _replace_wild_cells(view)
    return chosen, views


def _replace_wild_cells(view: Views) -> None:
    """Put its column's median in place of a value that alone would set a mean or a scale.

    Such as 2147483647 for "unknown". It lies much further out than nine in ten whole rows do.
    """
    rows = view[evenly(np.arange(len(view)), _ROWS_FOR_MEDIANS)]
    medians = np.median(rows, axis=0)
    usual = np.quantile(lengths_of(rows - medians), 0.9, method="lower")
    if usual > 0:
        np.copyto(view, medians, where=np.abs(view - medians) > _WILD * usual)


def among(supervision: Supervision, ids: Ids) -> Supervision:
    """Leave out what names other items than `ids`."""
    named = as_ids(supervision.items())
    others = set(without(named, ids).tolist())
    if not others:
        return supervision
    labels = {item: names for item, names in supervision.labels.items() if item not in others}
    pairs = {pair: alike for pair, alike in supervision.pairs.items() if others.isdisjoint(pair)}
    return replace(supervision, labels=labels, pairs=pairs)


def _has_drifted(table: Table, fit: Fit, new: Ids, n_items: int) -> bool:
    """Whether the new items are of a kind of their own."""
    if len(new) < max(_LEAST_TO_DRIFT, _LEAST_SHARE_TO_DRIFT * n_items):
        return False
    sample = evenly(new, 1000)
    total = table.blobs.restore(fit.scaler)(table.sample(fit.columns, sample)).sum(axis=0)
    n_pairs = len(sample) * (len(sample) - 1)
    mean_cosine = (total @ total - len(sample)) / n_pairs  # the rows have unit length
    return bool(mean_cosine > _MOST_DRIFT)
