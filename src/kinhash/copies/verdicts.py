"""What a comparison finds. Reading kept verdicts needs this module and nothing heavy."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Relation = Literal["best", "identical", "resaved", "edited"]

# Raise this with any change that may alter a link or a verdict, so that kept ones are dropped.
REVISION = 4
TIE = 1.0  # log-odds: a smaller lead does not say which is the original

# By the name of a piece of evidence: what it says of the file that it favours.
REASONS = {
    "unmarked": "nothing is drawn or written on it",
    "wider": "it shows more of the picture",
    "unframed": "it has no added border",
    "in_colour": "it is in colour",
    "denser": "it has more real detail",
    "larger": "it is larger",
    "not_enlarged": "a larger copy has no more detail",
    "finer_colour": "it has fine colour that a copy has lost",
    "reproduces": "a copy can be made from it, but not it from the copy",
    "richer": "it has more colours",
    "cleaner": "it is cleaner",
    "explains": "a copy is what compressing it gives",
    "saved_first": "a copy bears the traces of its compression",
    "metadata": "it has the date, camera or place that a copy lacks",
    "raw": "it is the camera's RAW file",
    "deep": "it has more bits a sample",
    "transparent": "it keeps its transparency",
    "attached": "it holds data beside the picture that a copy lacks",
    "format": "a copy was converted for the web",
    "longer": "it is longer",
    "tracks": "it has sound or other tracks that a copy lacks",
    "preferred": "it is in the preferred folder",
    "older": "it is the older file",
    "equal": "no copy is better",
}


class Verdict(NamedTuple):
    """How two copies of one picture relate.

    Attributes
    ----------
    first, second
        What that file is if the other is the best.
    lead
        The log-odds that the first is the original, rather than the second.
    reason
        The strongest evidence for the likelier original, as a key of `REASONS`.
    """

    first: Relation
    second: Relation
    lead: float
    reason: str

    def swapped(self) -> "Verdict":
        """The same verdict, with the files the other way round."""
        return Verdict(self.second, self.first, -self.lead, self.reason)


def weigh(relation: Relation, pixels: Mapping[str, float], facts: Mapping[str, float]) -> Verdict:
    """Add up log-odds for the first file, by name: those of the `pixels`, and other `facts`.

    A file that holds something that the other lacks is never `identical` or `resaved`, whichever
    of them leads: the user would lose that by moving it. Metadata is for the mover to check.
    """
    evidence = {**pixels, **facts}
    lead = sum(evidence.values())
    direction = 1 if lead >= 0 else -1
    reason = max(evidence, key=lambda name: direction * evidence[name])
    holdings = [sum(pixels.values())]
    holdings += [facts.get(name, 0) for name in ("deep", "transparent", "attached", "tracks")]
    return Verdict(
        first="edited" if max(holdings) > TIE else relation,
        second="edited" if min(holdings) < -TIE else relation,
        lead=float(lead),
        reason=reason,
    )
