"""How KinHash learns from its supervision, in the order of docs/kinhash.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import RandomState
from scipy import sparse

from kinhash.hashers.core.arrays import Indices, Matrix, column_moments, runs_of, sample_rows
from kinhash.hashers.core.kernels import KernelMap
from kinhash.hashers.core.linalg import principal_axes, unit_rows
from kinhash.hashers.core.scaling import ViewScaler, column_slices
from kinhash.hashers.core.views import View, take_rows
from kinhash.hashers.kin.anchors import means_at_anchors
from kinhash.hashers.kin.basis import Basis
from kinhash.hashers.kin.calibration import likeliest_weights, usual_weights
from kinhash.hashers.kin.coder import Coder
from kinhash.hashers.kin.heads import Head
from kinhash.hashers.kin.kernel_input import KernelInput
from kinhash.hashers.kin.latent_classes import Regression, fit_regression
from kinhash.hashers.kin.limits import ENOUGH_TO_JUDGE, FEW_LANDMARKS, FEW_ROWS, MOST_AXES
from kinhash.hashers.kin.metric import Metric, kernel_on
from kinhash.hashers.kin.novelty import NoveltyDetector
from kinhash.hashers.kin.prototypes import Prototypes, half_smoothed
from kinhash.hashers.kin.rows import Rows, Sample
from kinhash.hashers.kin.taught import Taught, trust_in
from kinhash.hashers.kin.training_set import TrainingSet
from kinhash.hashers.kin.validation import Trial, best_mix, cautious_mix, partner_ranks

_SKETCH_DIRECTIONS = 16
_AFFORDABLE_PRODUCTS = 3.5e10  # rows × landmarks², which is what a fit costs
_RIDGE_FACTOR_FOR_PAIRS = 3  # latent classes are free to bend to noise, which labels are not
_N_LATENT_SETS = 4
_WARINESS = 6  # the power to which a chance of being known is raised


def teach(
    coder: Coder,
    views: list[View],
    training: TrainingSet,
    supervised: Indices,
    sample: Sample,
    rng: RandomState,
    *,
    view_weights: Sequence[float] | None,
    n_landmarks: int | None,
    open_set: bool | None,
) -> Taught | None:
    """Learn what a training set adds to an untaught embedding.

    Parameters
    ----------
    coder : Coder
        Untaught.
    views : list of ndarray of shape (n_rows, width)
    training : TrainingSet
    supervised : ndarray of int
        The training set's rows of `views`.
    sample : Sample
    rng : RandomState
    view_weights, n_landmarks, open_set
        As for `KinHash`.

    Returns
    -------
    Taught or None
        None where there are only pairs, and validation shows nothing to gain from them.
    """
    # The kernel.
    n_landmarks = n_landmarks or int((_AFFORDABLE_PRODUCTS / training.n_rows) ** 0.5)
    some_supervised = supervised[sample_rows(len(supervised), FEW_ROWS, rng)]
    seen = np.union1d(sample.rows[:FEW_ROWS], some_supervised)
    scaler = ViewScaler.fit(take_rows(views, seen), view_weights, root_nonnegative=True)
    metric = _tuned_metric(views, scaler, seen, training, supervised, rng)
    has_pairs = len(training.similar) > 0
    if has_pairs:
        ridge = min(_RIDGE_FACTOR_FOR_PAIRS * metric.ridge, max(metric.ridge, 1))
    else:
        metric.refine_for(min(n_landmarks, len(training.linked)))
        ridge = metric.ridge
    # Whitening brings out faint directions. Labels gain from those, and latent classes overfit.
    kernel_input = KernelInput.fit(
        scaler, metric.scales(), take_rows(views, seen), rng, whitens=not has_pairs
    )
    rows = Rows.of(views, supervised, sample, coder, kernel_input)
    kernel, basis = _kernel_basis(rows.X[: training.n_rows], training, n_landmarks, ridge, rng)

    # Classes and directions: from all the supervision, and from each fold's part of it.
    latent_counts = _latent_counts(training, rows, rng)
    folds = list(training.folds(rng))
    regressions = [fit_regression(basis, training, latent_counts, rng)]
    for fold in folds:
        with basis.for_fold(training, fold.shown) as fold_basis:
            regressions.append(fit_regression(fold_basis, fold.shown, latent_counts, rng))
    del basis

    # What the unlabelled rows add to each of those.
    novelty = None
    is_open = bool(open_set) and _could_hide(training, rows)
    if open_set is not False:
        detector = _novelty_detector(training, rows, rng)
        novelty = _anchors_novelty(detector, coder)
        is_open = is_open or detector.finds_novel_classes
    builder = _Builder(rows, kernel_input, kernel, metric, latent_counts, novelty)
    taught, *models = builder.models(regressions, [training, *(fold.shown for fold in folds)])

    # The heads' weights, and the mix.
    trials = [
        Trial.of(model, fold, training, rows, rng)
        for model, fold in zip(models, folds, strict=True)
    ]
    if trials:
        for position, head in enumerate(taught.heads):
            is_latent = position < len(latent_counts)
            head.weights = likeliest_weights(trials, position, is_latent=is_latent)
        taught.mix = best_mix(taught, trials, training, is_open=is_open, may_open=bool(open_set))
    if taught.mix.taught_share == 1:  # it has no looks to fall back on
        taught.novelty = None
    if taught.mix.taught_share == 0 and not training.n_classes:
        return None

    if sum(latent_counts) + training.n_classes > MOST_AXES:
        some = rows.sample[: 2 * FEW_ROWS]
        classes = taught.classes(taught.opinions(rows.X[some], rows.looks.links[some]))
        taught.class_axes = principal_axes(classes, MOST_AXES, rng)
    return taught


@dataclass
class _Builder:
    """What the model and those of its folds share."""

    rows: Rows
    kernel_input: KernelInput
    kernel: KernelMap
    metric: Metric
    latent_counts: list[int]
    novelty: Matrix | None

    def models(self, regressions: list[Regression], shown: list[TrainingSet]) -> list[Taught]:
        """Return a model for each regression. Their heads and mixes are still to be validated."""
        # One pass over the sample serves them all, since the kernel is what costs.
        coef = np.hstack([one.coef for one in regressions])
        X = self.rows.X[self.rows.sample]
        outputs = np.vstack([self.kernel(X[run]) @ coef for run in runs_of(len(X))])
        outputs += np.hstack([one.intercept for one in regressions])
        return list(map(self._model, regressions, shown, np.hsplit(outputs, len(regressions))))

    def _model(self, regression: Regression, shown: TrainingSet, outputs: Matrix) -> Taught:
        """`outputs` are the regression's, for the sample."""
        rows = self.rows
        links = rows.looks.links[rows.sample]
        counts = [*self.latent_counts, shown.n_classes]
        _, *latent_sets, labels = column_slices([outputs.shape[1] - sum(counts), *counts])
        heads = []
        for columns in latent_sets:
            votes = [means_at_anchors(links, outputs[:, columns])]
            heads.append(Head(columns.start, np.array(votes), usual_weights(2)))

        prototypes = None
        if shown.n_classes:
            trust = trust_in(rows.looks, self.novelty)
            prototypes = Prototypes.fit(rows.X, self._guide, _padded(shown.tags, rows), trust)
            opinions = [outputs[:, labels], prototypes.logits(rows.X[rows.sample])]
            votes = [means_at_anchors(links, opinion) for opinion in opinions]
            heads.append(Head(labels.start, np.array(votes), usual_weights(4)))
        return Taught(
            kernel_input=self.kernel_input,
            kernel=self.kernel,
            coef=regression.coef,
            intercept=regression.intercept,
            heads=heads,
            prototypes=prototypes,
            class_axes=None,
            mix=cautious_mix(shown.labels_a_class),
            novelty=self.novelty,
            view_weights=self.metric.view_weights(),
        )

    @cached_property
    def _guide(self) -> Matrix:
        return half_smoothed(self.rows.looks.whitened, self.rows.looks.smoothed)


def _padded(tags: sparse.csr_array, rows: Rows) -> sparse.csr_array:
    """Add an empty row for each of `rows` that is not the training set's."""
    padded = tags.copy()
    padded.resize(len(rows.X), tags.shape[1])
    return padded


def _novelty_detector(training: TrainingSet, rows: Rows, rng: RandomState) -> NoveltyDetector:
    tags = training.tags
    if len(training.similar):  # the paired rows count as one more class
        is_paired = np.isin(np.arange(training.n_rows), training.similar)
        tags = sparse.hstack([tags, sparse.csr_array(is_paired[:, None])], "csr", np.float32)
    random_rows = rows.sample[:FEW_ROWS]
    return NoveltyDetector(rows.looks.smoothed, _padded(tags, rows), random_rows, rng)


def _anchors_novelty(detector: NoveltyDetector, coder: Coder) -> Matrix | None:
    if coder.smoother is None:
        return None
    # Trusting a novel row costs it its neighbours, and doubting a known one only forgoes a gain.
    return 1 - detector.inlier_scores(unit_rows(coder.smoother.means)) ** _WARINESS


def _could_hide(training: TrainingSet, rows: Rows) -> bool:
    """Whether the detector had too few rows to be sure that every class is shown."""
    n_others = len(rows.X) - training.n_rows
    is_nearly_all_supervised = n_others < training.n_rows / 10
    return min(training.n_rows, n_others) < ENOUGH_TO_JUDGE and not is_nearly_all_supervised


def _tuned_metric(
    views: list[View],
    scaler: ViewScaler,
    seen: Indices,
    training: TrainingSet,
    supervised: Indices,
    rng: RandomState,
) -> Metric:
    """A row's target is its class, or where a first, small model puts its partners."""
    _, variances = column_moments(scaler(take_rows(views, seen)))
    gains = np.hstack(scaler.gains).astype(np.float64)
    metric = Metric.untuned(scaler.widths, variances, gains)
    rows = training.linked[sample_rows(len(training.linked), FEW_ROWS, rng)]
    if len(training.similar):
        ridge = _RIDGE_FACTOR_FOR_PAIRS * metric.ridge
        X = scaler(take_rows(views, supervised))
        X *= metric.scales()
        _, basis = _kernel_basis(X, training, FEW_LANDMARKS, ridge, rng)
        scores = basis.K @ basis.directions(training, _SKETCH_DIRECTIONS, rng)
        targets = training.sum_over_partners(scores)[rows] / training.row_weights()[rows, None]
    else:
        targets = training.tags[rows].toarray()
    metric.tune(scaler(take_rows(views, supervised[rows])), targets, rng)
    return metric


def _kernel_basis(
    X: Matrix, training: TrainingSet, n_landmarks: int, ridge: float, rng: RandomState
) -> tuple[KernelMap, Basis]:
    """Landmarks are rows that labels or similar pairs speak of, as far as those go."""
    priorities = rng.rand(len(X))
    priorities[training.linked] -= 1
    landmarks = np.sort(np.argsort(priorities)[:n_landmarks])
    kernel = kernel_on(X[landmarks])
    K = kernel(X)
    return kernel, Basis.of(K, K[landmarks], training, ridge)


def _latent_counts(training: TrainingSet, rows: Rows, rng: RandomState) -> list[int]:
    """Pairs do not say how many classes there are, so several numbers are tried."""
    n_similar = len(training.similar)
    if n_similar == 0:
        return []
    # If half of all partners lie within some share of the items, a class is at most twice that.
    pairs = training.similar[sample_rows(n_similar, FEW_ROWS, rng)]
    chosen = np.hstack([pairs.ravel(), rows.sample[:ENOUGH_TO_JUDGE]])
    places = np.arange(pairs.size).reshape(-1, 2)
    ranks = partner_ranks(unit_rows(rows.X[chosen]), places, negatives=slice(pairs.size, None))
    least_n_classes = max(1 / (2 * float(np.median(ranks))), 2)

    finest = max(3 * least_n_classes, 0.75 * n_similar**0.5)
    counts = np.geomspace(finest / 4, finest, _N_LATENT_SETS).round()
    counts = counts.clip(2, min(MOST_AXES, training.n_rows))
    return sorted({int(count) for count in counts})
