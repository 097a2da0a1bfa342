"""What curating tells its callers. A video or a document is judged whole, as one file."""

from dataclasses import dataclass
from typing import Literal

from kinhash.collection.results import Item

Problem = Literal["label", "outlier"]


@dataclass(frozen=True)
class Suggestion:
    """A label for a file that has none."""

    item: Item
    label: str | None  # None if it fits no class
    confidence: float  # the chance that it is right; with no label, that some class fits after all

    @property
    def path(self) -> str:
        """That of its item."""
        return self.item.path


@dataclass(frozen=True)
class Suspect:
    """A file whose label may be wrong, or that is like no other."""

    item: Item
    problem: Problem
    labels: tuple[str, ...]  # those that it has
    suggested: str | None  # a likelier label; None for an outlier
    score: float  # from 0 to 1; for a label, the chance that it is wrong

    @property
    def path(self) -> str:
        """That of its item."""
        return self.item.path

    @property
    def label(self) -> str | None:
        """Its labels as one text, or None."""
        return ", ".join(self.labels) or None


@dataclass(frozen=True)
class Cluster:
    """Files that are like each other."""

    cluster: int  # from 1, the largest first
    items: list[Item]  # the most typical first
    labels: list[tuple[str, ...]]  # those that each of `items` has
    name: str | None

    @property
    def paths(self) -> list[str]:
        """Those of its items, in order."""
        return [item.path for item in self.items]
