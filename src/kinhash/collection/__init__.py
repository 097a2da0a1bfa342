"""A folder of pictures or the user's own vectors, with their views and codes, kept on disk.

The heavy libraries load only when a picture is described or searched for, so that opening a
collection, and finding that nothing changed, are quick.
"""

from kinhash._util.progress import Progress
from kinhash.collection.collection import Collection
from kinhash.collection.curating.results import Cluster, Suggestion, Suspect
from kinhash.collection.duplicates.results import Duplicates
from kinhash.collection.learning.separations import MOST_KEPT_APART
from kinhash.collection.matches import Matches
from kinhash.collection.moving.results import Move, MovePlan, MoveReport
from kinhash.collection.results import (
    WORDS_CUT_OFF,
    CheckReport,
    ExportReport,
    Info,
    Item,
    Lesson,
    Match,
    Quality,
    State,
    TaughtMark,
    TeachReport,
    UpdateReport,
)

__all__ = [
    "MOST_KEPT_APART",
    "WORDS_CUT_OFF",
    "CheckReport",
    "Cluster",
    "Collection",
    "Duplicates",
    "ExportReport",
    "Info",
    "Item",
    "Lesson",
    "Match",
    "Matches",
    "Move",
    "MovePlan",
    "MoveReport",
    "Progress",
    "Quality",
    "State",
    "Suggestion",
    "Suspect",
    "TaughtMark",
    "TeachReport",
    "UpdateReport",
]
