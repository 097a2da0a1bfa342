"""Groups of copies among a collection's files, checked against the disk before they are named."""

from collections.abc import Iterable, Sequence, Set
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinhash._util.progress import Progress, silent
from kinhash._util.threads import single_threaded_blas, usable_cores
from kinhash.collection.duplicates.contents import Contents, File
from kinhash.collection.duplicates.kept import Kept
from kinhash.collection.duplicates.results import Duplicates
from kinhash.collection.learning.lessons import Lessons
from kinhash.collection.learning.separations import Separations
from kinhash.collection.results import Item
from kinhash.collection.store.store import Store
from kinhash.collection.store.unchanged import file_in, is_unchanged
from kinhash.copies.grouping import Candidate, Group, find_groups, in_words
from kinhash.copies.links import MOST_LINKS, Link
from kinhash.copies.verdicts import Relation, Verdict
from kinhash.errors import UnreadableImageError

if TYPE_CHECKING:
    from kinhash.copies.clips import Clip
    from kinhash.copies.stills import Still

_FILES_A_THREAD = 16  # are kept decoded at working size
_ORDER: list[Relation] = ["best", "identical", "resaved", "edited"]
_BEST_IS_GONE = "It is the first that is left of a larger group."


def find_duplicates(
    store: Store, folder: Path, against: str, prefer: str, progress: Progress
) -> list[Duplicates]:
    """`against` and `prefer` are sub-folders as the catalogue names them, or ""."""
    marks = Lessons(store.path).marks()
    with store.reading() as commit:
        contents = Contents(commit, store.path, folder)
        separations = Separations(marks, commit.catalogue)
    kept = Kept(store.path, contents.by_key.keys())
    finder = _Finder(contents, kept, separations, prefer or against, progress)
    try:
        found = finder.find()
    finally:
        kept.save()
    if against:
        found = [one for one in found if len({_is_in(against, path) for path in one.paths}) == 2]
    return sorted(found, key=lambda group: group.paths)


def still_copies(store: Store, folder: Path, groups: Sequence[Duplicates]) -> list[Duplicates]:
    """What holds now of groups that were found earlier."""
    marks = Lessons(store.path).marks()
    with store.reading() as (catalogue, _):
        separations = Separations(marks, catalogue)
        records = catalogue.files(path for group in groups for path in group.paths)

    def is_there(item: Item) -> bool:
        record = records.get(item.path)
        if not record or not record.digest or record.digest.hex() != item.version:
            return False
        return is_unchanged(file_in(folder, item.path), record)

    return [
        part
        for group in groups
        for part in _parts(group, filter(is_there, group.items), separations)
    ]


def _parts(group: Duplicates, left: Iterable[Item], separations: Separations) -> list[Duplicates]:
    """The groups that some of a group's files make, with those kept apart in different ones."""
    relation_of = dict(zip(group.paths, group.relations, strict=True))
    parts = []
    for first, *others in separations.split({item.path: item for item in left}):
        # Each file was compared with the best alone, so no promise holds towards another.
        is_as_the_best = relation_of[first.path] in ("best", "identical")
        relations: list[Relation] = ["best"]
        for item in others:
            if item.version == first.version:
                relations.append("identical")
            else:
                relations.append(relation_of[item.path] if is_as_the_best else "edited")
        if others:
            reason = group.reason if relation_of[first.path] == "best" else _BEST_IS_GONE
            parts.append(Duplicates([first, *others], relations, reason))
    return parts


def _is_in(folder: str, path: str) -> bool:
    return path.startswith(folder + "/")


class _Changed(Exception):
    """A file changed while it was being compared, so the verdict may be of other content."""


class _Finder:
    """One run. What compares pictures is imported late, since a later run may need none of it."""

    def __init__(
        self,
        contents: Contents,
        kept: Kept,
        separations: Separations,
        prefer: str,
        progress: Progress,
    ) -> None:
        self.contents = contents
        self.kept = kept
        self.separations = separations
        self.prefer = prefer
        self.progress = progress
        self.files = cache(self._files)
        self.opened = lru_cache(_FILES_A_THREAD * usable_cores())(self._open)

    def find(self) -> list[Duplicates]:
        keys = self.contents.by_key.keys()
        new = keys - self.kept.searched
        self._link(keys, new, self.progress)
        unreached = self._link_crops(new)
        self.kept.searched |= new - unreached
        groups = self._groups()

        # A crowd of copies uses up each member's links. Its best looks again, without the rest.
        crowds = [group for group in groups if len(group.members) >= MOST_LINKS]
        if new and crowds:
            members = {key for group in crowds for key in group.members}
            self._link(keys - members, {group.best for group in crowds}, silent)
            groups = self._groups()

        grouped = {key for group in groups for key in (group.best, *group.members)}
        for key, content in self.contents.by_key.items():
            if len(content.showings) > 1 and key not in grouped and self.files(key):
                groups.append(Group(key))
        listed = map(self._listed, groups)
        return [part for one in listed for part in _parts(one, one.items, self.separations)]

    def _link(self, keys: Set[str], new: Set[str], progress: Progress) -> None:
        """Add the links among `keys` that touch one of `new`. A still is no copy of a clip."""
        by_key = self.contents.by_key
        for is_clip in (False, True):
            chosen = sorted(k for k in keys if by_key[k].rows and by_key[k].is_clip == is_clip)
            if len(chosen) < 2 or new.isdisjoint(chosen):
                continue
            from kinhash.copies.candidates import find_links

            rows = [row for key in chosen for row in by_key[key].rows]
            owners = np.repeat(np.arange(len(chosen)), [len(by_key[key].rows) for key in chosen])
            is_new = np.array([key in new for key in chosen])[owners]
            with single_threaded_blas():
                links = find_links(self.contents.fingerprints[rows], owners, is_new, progress)
            for (a, b), link in links.items():
                self.kept.links.setdefault((chosen[a], chosen[b]), link)

    def _link_crops(self, new: Set[str]) -> set[str]:
        """Add the links of strong crops, and return the stills that an update has yet to reach."""
        by_key = self.contents.by_key
        stills = sorted(key for key, one in by_key.items() if one.rows and not one.is_clip)
        if len(stills) < 2 or new.isdisjoint(stills):
            return set()
        from kinhash.copies.crops import find_crop_links

        keys, pictures = self.contents.described(stills)
        if len(keys) > 1:
            with single_threaded_blas():
                links = find_crop_links(pictures, np.array([key in new for key in keys]))
            for (a, b), link in links.items():
                self.kept.links.setdefault((keys[a], keys[b]), link)
        return set(stills) - set(keys)

    def _groups(self) -> list[Group]:
        linked = {key for pair in self.kept.links for key in pair}
        candidates = [
            Candidate(key, self.files(key)[0].modified, self._is_preferred(self.files(key)[0]))
            for key in sorted(filter(self.files, linked), key=self._rank)
        ]
        with single_threaded_blas():
            links = self.kept.links
            return find_groups(candidates, links, self._judge, self._are_apart, self.progress)

    def _rank(self, key: str) -> tuple[int, float, str]:
        """The largest first, and then the oldest."""
        file = self.files(key)[0]
        return -self.contents.by_key[key].n_pixels, file.modified, file.item.path

    def _judge(self, a: str, b: str, link: Link) -> Verdict | None:
        def compared() -> Verdict | None:
            from kinhash.copies.files import compare

            verdict = compare(self.opened(a), self.opened(b), link.matrix(), link.are_twins)
            if not all(self.contents.still_holds(self.files(key)[0]) for key in (a, b)):
                raise _Changed
            return verdict

        try:
            return self.kept.verdict(a, b, compared)
        except (UnreadableImageError, _Changed):  # nothing is kept, so the next run tries again
            return None

    def _are_apart(self, a: str, b: str) -> bool:
        return self.separations.separates(self.files(a)[0].item.path, self.files(b)[0].item.path)

    def _open(self, key: str) -> "Still | Clip":
        from kinhash.copies.files import open_file

        return open_file(self.files(key)[0].path, self.contents.by_key[key].is_clip)

    def _files(self, key: str) -> list[File]:
        return sorted(self.contents.files(key), key=lambda file: not self._is_preferred(file))

    def _is_preferred(self, file: File) -> bool:
        return _is_in(self.prefer, file.item.path)

    def _listed(self, group: Group) -> Duplicates:
        """Name every file of a group's contents."""
        best, *twins = self.files(group.best)
        entries: list[tuple[File, Relation]] = [(best, "best")]
        entries += [(twin, "identical") for twin in twins]
        for key in sorted(group.members, key=self._rank):
            entries += [(file, group.members[key]) for file in self.files(key)]
        entries.sort(key=lambda entry: _ORDER.index(entry[1]))

        reasons = list(group.reasons)
        if twins and self._is_preferred(best) and not all(map(self._is_preferred, twins)):
            reasons.append("preferred")
        elif twins:
            reasons.append("older" if best.modified < twins[0].modified else "equal")
        items = [file.item for file, _ in entries]
        return Duplicates(items, [relation for _, relation in entries], in_words(reasons))
