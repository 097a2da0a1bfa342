"""The names of what systems and programs leave among pictures, all in lower case.

Names that start with a dot are debris too: AppleDouble files, `.thumbnails`, `.kinhash`...
"""

NAMES = frozenset(
    {"thumbs.db", "ehthumbs.db", "ehthumbs_vista.db", "desktop.ini", "icon\r", "__macosx"}
    | {"$recycle.bin", "recycler", "system volume information", "lost+found"}
    | {"network trash folder", "temporary items", "ipod photo cache"}
    | {"@eadir", "@tmp", "#recycle", "#snapshot"}  # Synology
    | {"@recycle", "@recently-snapshot", "@__thumb", "@transcode"}  # QNAP
)
ENDINGS = (
    *(".part", ".partial", ".filepart", ".crdownload", ".opdownload", ".download", ".!qb", ".!ut"),
    *(".tmp", "~"),  # an editor's scratch file or backup
    *(".lrdata", ".lrprev"),  # Lightroom's previews
    *(".thm", ".lrv", ".lrf"),  # a camera's small copies of its videos
)

_LIBRARIES = (".photoslibrary", ".photolibrary", ".aplibrary", ".migratedphotolibrary")
_ORIGINALS = {"originals", "masters"}
_STORE = {"catalogue.sqlite", "catalogue.sqlite-journal", "blobs", "lock"}


def debris_among(folder: str, names: list[str]) -> set[str]:
    """Those of a folder's entries that are debris only because of where they lie."""
    if folder.lower().endswith(_LIBRARIES):
        return {name for name in names if name.lower() not in _ORIGINALS}
    if folder.rpartition("/")[2] == "CaptureOne":
        return {"Cache"}
    if "catalogue.sqlite" in names and ("blobs" in names or "lock" in names):
        return _STORE  # a collection kept under a visible name
    return set()
