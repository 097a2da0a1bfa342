"""What a migration cannot do for format 1's pictures, since it must look at their files."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kinhash import media
from kinhash.collection.ingest.update import Update
from kinhash.collection.store.catalogue import FileRecord
from kinhash.collection.store.manifest import FINGERPRINT
from kinhash.collection.store.unchanged import file_in, is_unchanged
from kinhash.errors import UnreadableImageError
from kinhash.media.pieces import is_long


def review_format_1_items(update: Update, folder: Path) -> None:
    """Have the files that format 1 misread, left uncut or saw one frame of, read again."""
    writer = update.writer
    with writer.reading() as catalogue:
        files = catalogue.listing()
        records = catalogue.files()
    stills = [one for one in files if one.item.place.position is None]
    # A file that has changed is read anyway, and its marks need the old item to follow it.
    first_frames = [
        one
        for one in stills
        if one.item.frames != 1 and not _has_changed(file_in(folder, one.path), records[one.path])
    ]
    misread = []
    for done, still in enumerate(stills):
        update.progress("Reviewing", done, len(stills))
        with suppress(OSError, UnreadableImageError):  # reading it will report that
            if media.was_misread(file_in(folder, still.path)):
                misread.append(still.id)

    uncut = [one.id for one in stills if is_long(one.item.width or 0, one.item.height or 0)]

    with writer.changing(writer.manifest) as catalogue:
        catalogue.mark_stale(FINGERPRINT, misread)
        for name in writer.manifest.recipe.view_columns:
            catalogue.mark_stale(name, misread + uncut)
    scan = replace(writer.manifest.scan, has_format_1_items=False)
    writer.manifest = replace(writer.manifest, scan=scan)
    unread = dict.fromkeys(one.path for one in first_frames)
    update.add(unread, {}, {}, retired=[one.id for one in first_frames])


def _has_changed(file: Path, record: FileRecord) -> bool:
    return os.path.exists(file) and not is_unchanged(file, record)
