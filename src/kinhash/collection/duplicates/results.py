"""What `Collection.duplicates` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from kinhash.collection.results import Item

if TYPE_CHECKING:  # `copies` loads NumPy, which an update with nothing to do goes without
    from kinhash.copies.verdicts import Relation


@dataclass(frozen=True)
class Duplicates:
    """Copies of one picture, video or animation, the best first.

    Attributes
    ----------
    items
        The files.
    relations
        For each file, what it is beside the first, which is the "best": "identical" (the same
        pixels), "resaved" (the whole picture, at another size, format, quality or turn) or "edited"
        (anything else, and whatever is in doubt).
    reason
        A sentence that says why the first leads.
    """

    items: list[Item]
    relations: list["Relation"]
    reason: str

    @property
    def paths(self) -> list[str]:
        """Those of its items, in order."""
        return [item.path for item in self.items]
