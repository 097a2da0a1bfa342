"""A folder of pictures, its views and its codes, kept on disk.

The heavy libraries load only when a picture is described or searched for, so that opening a
collection, and finding that nothing changed, are quick.
"""

from kinhash.collection.collection import Collection
from kinhash.collection.results import (
    CheckReport,
    Duplicates,
    Info,
    Item,
    Lesson,
    Match,
    Progress,
    Quality,
    TeachReport,
    UpdateReport,
)

__all__ = [
    "CheckReport",
    "Collection",
    "Duplicates",
    "Info",
    "Item",
    "Lesson",
    "Match",
    "Progress",
    "Quality",
    "TeachReport",
    "UpdateReport",
]
