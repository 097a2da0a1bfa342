"""Groups of copies among a collection's files, checked against the disk before they are named."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from kinhash.collection.catalogue import KEY_BYTES, Catalogue, Facts
from kinhash.collection.holding import holds
from kinhash.collection.lessons import Mark
from kinhash.collection.results import Duplicates, Item, Progress
from kinhash.collection.rows import Rows
from kinhash.copies import find_groups
from kinhash.errors import UnreadableImageError
from kinhash.media import Picture, read_picture


class DuplicateFinder:
    """Reads all that it needs of the catalogue at once, so that finding holds up no writer."""

    def __init__(self, catalogue: Catalogue, rows: Rows, file_of: Callable[[Item], Path]) -> None:
        self.rows, self.file_of = rows, file_of
        self.facts, self.records = catalogue.facts(), catalogue.files()
        self.places: dict[int, list[Item]] = defaultdict(list)
        for item in catalogue.page():
            self.places[item.id].append(item)
        self._real: dict[int, list[Item]] = {}

    def find(self, marks: Iterable[Mark], progress: Progress) -> list[Duplicates]:
        apart = {(m.a.key, m.b.key) for m in marks if m.kind == "apart" and m.b}
        # The first frame says nothing of the others, so these match only byte for byte.
        stills = [item for item in sorted(self.places) if self.facts[item].frames == 1]
        groups = self._near_copies(stills, apart, progress) if stills else []
        grouped = {item for group in groups for item in group}
        groups += [[item] for item, some in self.places.items() if some[1:] and item not in grouped]
        found = []
        for group in groups:
            # Twins that the user keeps on purpose count as one file.
            files = [self._files(i)[: 1 if (self._key(i),) * 2 in apart else None] for i in group]
            if files[0] and sum(map(len, files)) > 1:
                found.append(Duplicates([item for some in files for item in some]))
        return sorted(found, key=lambda group: group.paths)

    def _near_copies(
        self, stills: list[int], apart: set[tuple[bytes, bytes]], progress: Progress
    ) -> list[list[int]]:
        def load(row: int) -> Picture | None:
            for item in self._files(stills[row]):
                with suppress(UnreadableImageError):
                    return read_picture(self.file_of(item))
            return None

        def merit(row: int) -> tuple[int, ...]:
            facts = self.facts[stills[row]]
            return pixels[row], facts.fidelity or 0, self.places[stills[row]][0].size

        pixels = [_pixels(self.facts[item]) for item in stills]
        row_of = {self._key(item): row for row, item in enumerate(stills)}
        groups = find_groups(
            self.rows.take("prints", np.array(stills)),
            preference=np.argsort(sorted(range(len(stills)), key=merit, reverse=True)),
            load=load,
            apart=[(row_of[a], row_of[b]) for a, b in apart if a != b and {a, b} <= row_of.keys()],
            pixels=pixels,
            progress=progress,
        )
        return [[stills[row] for row in group] for group in groups]

    def _key(self, item: int) -> bytes:
        return self.facts[item].digest[:KEY_BYTES]

    def _files(self, item: int) -> list[Item]:
        """The files that hold an item now, the oldest first. A link to one of them is no copy."""
        if item not in self._real:
            held = []
            for place in self.places[item]:
                with suppress(OSError):
                    status = os.stat(file := self.file_of(place))
                    if holds(file, self.records[place.path]):
                        is_link = os.path.realpath(file) != str(file)
                        inode = (status.st_dev, status.st_ino or os.path.realpath(file))
                        held.append(((is_link, status.st_mtime_ns, place.path), inode, place))
            distinct: dict[object, Item] = {}
            for _, inode, place in sorted(held, key=lambda one: one[0]):
                distinct.setdefault(inode, place)
            self._real[item] = list(distinct.values())
        return self._real[item]


def _pixels(facts: Facts) -> int:
    return (facts.width or 0) * (facts.height or 0)
