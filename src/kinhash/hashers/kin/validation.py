"""Judging models by what their folds held out, to weigh their evidence and choose the mix."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.random import RandomState
from scipy import sparse

from kinhash.hashers.core.arrays import Doubles, Matrix, Pairs, row_dots, sample_rows
from kinhash.hashers.core.supervision import scaled_tags
from kinhash.hashers.kin.limits import ENOUGH_TO_JUDGE, FEW_ROWS
from kinhash.hashers.kin.mix import Mix
from kinhash.hashers.kin.rows import Rows
from kinhash.hashers.kin.smoother import Looks
from kinhash.hashers.kin.taught import Opinions, Taught
from kinhash.hashers.kin.training_set import Fold, TrainingSet

# By the labels and similar pairs for each class. With more, novel items are told more surely.
_CAUTIOUS_SHARES = {0: 0, 3: 0.2, 10: 0.2, 100: 0.4}
_BOLD_SHARES = {20: 0.6, 200: 0.9, ENOUGH_TO_JUDGE: 1}  # by the labels and similar pairs in all
_BY_DIRECTIONS = (Mix(0, direction_share=0.3), Mix(0, direction_share=0.9))
_ENOUGH_A_CLASS = 3  # labels and similar pairs, for a bold mix
_WORTH_PROTECTING = 0.85  # the untaught embedding's merit, as a share of the best


class Trial(NamedTuple):
    """The rows that judge a fold's model, and what it makes of them.

    The held-out rows and their partners come first, and then random ones.
    """

    pairs: Pairs  # similar. The first row of each was held out.
    tags: sparse.csr_array  # the held-out labels
    negatives: slice  # the random rows
    looks: Looks
    opinions: Opinions

    @classmethod
    def of(
        cls, model: Taught, fold: Fold, training: TrainingSet, rows: Rows, rng: RandomState
    ) -> Self:
        """Run the `model` that was fitted on `fold`'s part of `training`."""
        pairs = fold.held_similar[sample_rows(len(fold.held_similar), FEW_ROWS, rng)]
        paired = np.unique(pairs)
        # The model knows the rows that it was fitted on too well, so those are drawn last.
        was_fitted = np.isin(rows.sample, fold.shown.linked)
        negatives = rows.sample[np.argsort(was_fitted, kind="stable")[:ENOUGH_TO_JUDGE]]
        chosen = np.hstack([paired, negatives])
        looks = rows.looks.of(chosen)
        is_held_out = np.isin(paired, fold.held_labelled)
        return cls(
            pairs=np.searchsorted(paired, pairs),
            tags=scaled_tags(training.tags[paired], is_held_out.astype(np.float32)),
            negatives=slice(len(paired), None),
            looks=looks,
            opinions=model.opinions(rows.X[chosen], looks.links),
        )


def partner_ranks(vectors: Matrix, pairs: Pairs, negatives: slice) -> Doubles:
    """Return, for each pair of rows, the share of the negatives that outrank the second."""
    queries = vectors[pairs[:, 0]]
    with_partners = row_dots(queries, vectors[pairs[:, 1]])
    with_negatives = queries @ vectors[negatives].T
    n_above = np.count_nonzero(with_negatives >= with_partners[:, None], axis=1)
    return np.asarray((n_above + 0.5) / (with_negatives.shape[1] + 1))


def cautious_mix(links_a_class: float) -> Mix:
    """Return a mix that harms no class, shown or not, after so many labels and pairs for each."""
    return _mix_at(links_a_class, _CAUTIOUS_SHARES)


def _mix_at(n_links: float, shares: Mapping[int, float]) -> Mix:
    share = np.interp(n_links, list(shares), list(shares.values()))
    return Mix(class_share=float(share))


def best_mix(
    taught: Taught, trials: Sequence[Trial], training: TrainingSet, *, is_open: bool, may_open: bool
) -> Mix:
    """Return the mix that suits this much supervision, unless another surely ranks better.

    Parameters
    ----------
    taught : Taught
        With its heads calibrated.
    trials : sequence of Trial
    training : TrainingSet
    is_open : bool
        Whether there may be classes now that the supervision does not show.
    may_open : bool
        Whether such classes may come later.
    """
    n_links = len(training.labelled) + len(training.similar)
    untaught = Mix(class_share=0)
    bold = _mix_at(n_links, _BOLD_SHARES)
    bold_ones = [bold, *(Mix(share) for share in _BOLD_SHARES.values())]
    by_directions = _BY_DIRECTIONS if len(training.similar) else ()  # labels' classes say as much
    ranks = _ranks_under([untaught, *bold_ones, *by_directions], taught, trials)
    # If half of all partners lie within some share of the items, a class is about twice that.
    class_size = 2 * min(float(np.median(one)) for one in ranks.values())
    links_a_class = training.labels_a_class + len(training.similar) * class_size
    cautious = cautious_mix(links_a_class)
    ranks |= _ranks_under([cautious], taught, trials)
    merits = {mix: (class_size / ranks[mix]).clip(max=1) for mix in ranks}  # the precision there

    best_merit = max(one.mean() for one in merits.values())
    is_worth_protecting = merits[untaught].mean() >= _WORTH_PROTECTING * best_merit
    is_cautious = is_open or (may_open and is_worth_protecting) or links_a_class < _ENOUGH_A_CLASS
    if _sure_gain(0.5 - ranks[bold], n_links) <= 0:  # it ranks partners no better than chance
        default = untaught
    elif is_cautious:
        default = cautious
    else:
        default = bold  # it ranks sure members first, a gain to which the merit is nearly blind
    allowed = [mix for mix in ranks if mix.is_cautious or not is_cautious]
    return max(
        [default, *allowed], key=lambda mix: _sure_gain(merits[mix] - merits[default], n_links)
    )


def _sure_gain(gains: Doubles, n_links: int) -> float:
    """The mean less two standard errors. The pairs that come from one label count as one."""
    return float(gains.mean() - 2 * gains.std() / min(len(gains), n_links) ** 0.5)


def _ranks_under(mixes: list[Mix], taught: Taught, trials: Sequence[Trial]) -> dict[Mix, Doubles]:
    """Return each mix's `partner_ranks` over all the trials, at full trust."""
    by_trial: dict[Mix, list[Doubles]] = {mix: [] for mix in mixes}
    for trial in trials:
        classes = taught.classes(trial.opinions)
        trust = np.ones((len(classes), 1), np.float32)
        for mix, ranks in by_trial.items():
            embedding = mix.embed(classes, trial.opinions.directions, trial.looks, trust)
            ranks.append(partner_ranks(embedding, trial.pairs, trial.negatives))
    return {mix: np.hstack(ranks) for mix, ranks in by_trial.items()}
