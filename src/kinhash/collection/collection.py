"""The public face of a collection, and all that the command line and the page may call."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

from kinhash._util.boxes import WHOLE, checked_box
from kinhash._util.files import StrPath
from kinhash._util.progress import Progress, silent
from kinhash.collection import paths
from kinhash.collection.curating import labelling
from kinhash.collection.curating.results import Cluster, Suggestion, Suspect
from kinhash.collection.duplicates.results import Duplicates
from kinhash.collection.ingest.folder import FolderSource, require_folder
from kinhash.collection.ingest.recipes import CodeRequest
from kinhash.collection.ingest.source import Example, Source
from kinhash.collection.ingest.updating import source_of, update_from
from kinhash.collection.items import as_item, first_items, items_by_id, stored_id, subject_of
from kinhash.collection.learning.further_labels import add_further_label
from kinhash.collection.learning.lessons import Lessons
from kinhash.collection.learning.marks import Mark, MarkKind, Subject
from kinhash.collection.learning.separations import marks_apart
from kinhash.collection.learning.supervision import answers_about
from kinhash.collection.matches import Matches
from kinhash.collection.moving.results import MovePlan, MoveReport
from kinhash.collection.results import (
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
from kinhash.collection.store.layout import CATALOGUE_NAME, RECIPE_NAME, STORE_NAME
from kinhash.collection.store.locking import is_locked, write_lock
from kinhash.collection.store.manifest import METADATA
from kinhash.collection.store.store import Commit, Store
from kinhash.collection.store.unchanged import file_in, is_unchanged
from kinhash.collection.summaries import info_of, taught_marks
from kinhash.errors import CollectionError, DamageError, NotFoundError
from kinhash.media.walking import Skipped

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from kinhash.collection.curating.curator import Curator, Findings
    from kinhash.collection.curating.words import WordScores
    from kinhash.collection.export.vectors import ItemVectors
    from kinhash.collection.ingest.executor import Executor
    from kinhash.collection.learning.new_marks import Labels, Pairs
    from kinhash.collection.learning.teaching import Teaching
    from kinhash.collection.search.filters import Day
    from kinhash.collection.search.snapshot import Snapshot
    from kinhash.media import Metadata

_log = logging.getLogger(__name__)


class Collection:
    """The pictures and videos under a folder, or your own vectors, searchable by example.

    Pictures are only read, unless you call `move_spares` or `restore`.

    Any number of threads and processes may search and mark, while one writes. Slow methods take
    `progress`, and call it with `(stage, done, total)`.

    Parameters
    ----------
    folder
        Nothing is touched until the collection is used.
    store
        Where kinhash keeps what it learns; by default, `folder/.kinhash`.
    model_dir
        A folder with DINOv2's `model.safetensors`, and for words the sub-folder `siglip`, in place
        of the downloads. `update` remembers it, and "" clears it.
    """

    def __init__(
        self, folder: StrPath, *, store: StrPath | None = None, model_dir: StrPath | None = None
    ) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.store = self.folder / STORE_NAME
        if store is not None:
            self.store = Path(store).expanduser().resolve()
        self._model_dir = None if model_dir is None else os.fspath(model_dir)
        if self._model_dir:
            self._model_dir = os.path.abspath(os.path.expanduser(self._model_dir))
        self._store = Store(self.store)
        self._lessons = Lessons(self.store)
        self._snapshot: Snapshot | None = None
        self._opening = Lock()
        self._curator: Curator | None = None
        self._folders: tuple[str, dict[str, int]] | None = None  # with their commit

    @classmethod
    def find(cls, start: StrPath = ".", *, model_dir: StrPath | None = None) -> Self | None:
        """The collection in `start` or the nearest folder above it, if there is one."""
        here = Path(start).resolve()
        for folder in (here, *here.parents):
            for name in (CATALOGUE_NAME, RECIPE_NAME):
                if os.path.isfile(folder / STORE_NAME / name):
                    return cls(folder, model_dir=model_dir)
        return None

    @classmethod
    def from_store(cls, store: StrPath, *, model_dir: StrPath | None = None) -> Self:
        """The collection kept in `store`, on the folder that it was last updated from."""
        path = Path(store).expanduser().resolve()
        return cls(Store(path).recipe().folder or path.parent, store=path, model_dir=model_dir)

    def __repr__(self) -> str:
        return f"Collection({str(self.folder)!r})"

    # Updating

    def update(
        self,
        *,
        features: str | list[str] | None = None,
        words: bool | None = None,
        method: str | None = None,
        bits: int | None = None,
        exclude: StrPath | Iterable[StrPath] | None = None,
        prune: bool = False,
        moved: bool = False,
        progress: Progress | None = None,
        read_all: "Executor | None" = None,
    ) -> UpdateReport:
        """Create the collection, or bring it up to date, making only what is missing or stale.

        A setting that is left out stays as it was.

        Parameters
        ----------
        features
            Descriptors' names. Only those that are new to the collection are computed.
        words
            Whether pictures can be found by words. It downloads a model of 813 MB, once.
        method, bits
            How codes are made. A change needs only the stored views.
        exclude
            Patterns, as in .gitignore.
        prune
            Forget the files of drives that are not plugged in.
        moved
            Take this folder for the store's own, although it was made from another.
        read_all
            Where to do the work, such as `kinhash.distributed.reading_on` gives.
        """
        if self._model_dir:
            from kinhash.descriptors.neural.dinov2 import PUBLISHED

            PUBLISHED.in_folder(self._model_dir)  # a mistyped one must not be remembered
        if isinstance(exclude, str | os.PathLike):
            exclude = [exclude]
        patterns = None
        if exclude is not None:
            patterns = tuple(paths.exclusion(self.folder, one) for one in exclude if one)
        require_folder(self.folder)
        source = FolderSource(self.folder, self._model_dir, features, patterns, prune, moved, words)
        with self._writing():
            request = CodeRequest(method, bits)
            return update_from(source, self._store, request, progress or silent, read_all)

    def update_vectors(
        self,
        batches: Iterable[tuple[Any, ...]] = (),
        *,
        method: str | None = None,
        bits: int | None = None,
        metric: str | None = None,
        remove: Iterable[str | int] = (),
        prune: bool = False,
        progress: Progress | None = None,
    ) -> UpdateReport:
        """Create or update a collection of your own vectors. All are stored, or none.

        Parameters
        ----------
        batches
            Each is `(ids, X)`, with `X` of shape (len(ids), width) or a list of such views. A
            known id gets its new vector, and keeps its labels. `vector_files.read_vectors` makes
            batches of feature files.
        method, bits
            As for `update`.
        metric
            How vectors compare until they are taught: "cosine" at first, "dot", "euclidean", or
            "centred" for the cosine about their mean.
        remove
            Ids to forget.
        prune
            Forget every id that the batches do not hold.
        """
        from kinhash.collection.ingest.vectors import VectorSource

        source = VectorSource(batches, remove, prune, metric)
        is_new = not self.folder.exists()
        try:
            with self._writing():
                request = CodeRequest(method, bits)
                return update_from(source, self._store, request, progress or silent)
        except BaseException:
            if is_new:
                with suppress(OSError):  # it stays if anything was stored
                    self.folder.rmdir()
            raise

    def check(self, *, repair: bool = False, progress: Progress | None = None) -> CheckReport:
        """Verify every checksum.

        `repair` makes again what is damaged. What it cannot make again it sets aside, salvages as
        far as it can, and names in the report's `lost`.
        """
        from kinhash.collection.repair.checking import check

        if not repair:
            return check(self._store, progress or silent).report()

        from kinhash.collection.repair.repairing import Repair

        with suppress(DamageError):
            self._store.require_manifest()  # the lock would make a store where there is none
        with self._writing():
            return Repair(self._store, self.folder, self._model_dir, progress or silent).run()

    # Searching

    def search(
        self,
        query: Any = None,
        k: int = 10,
        *,
        part: bool = False,
        box: Sequence[float] | None = None,
        text: str | None = None,
        unlike: Any = (),
        unlike_text: str | Iterable[str] = (),
        under: StrPath | None = None,
        after: "Day | None" = None,
        before: "Day | None" = None,
        name: str | None = None,
        kind: str | None = None,
        camera: str | None = None,
        label: str | None = None,
        min_score: float | None = None,
        sort: str = "score",
    ) -> Matches:
        """Return the k files most like a query, the best first; a video at its best moment.

        A stored picture that the query was cut, framed or turned from comes first, with
        `is_source`. With filters and no query, return the first k files that pass, in order
        of path.

        Parameters
        ----------
        query
            The path of a picture or video, a PIL image, a uint8 array (height, width, 3), an
            `Item` or a `Match`; among your own vectors, an id or a vector (width,). A list of
            them is one query by several examples.
        part
            Find the pictures that contain the query, at any size and place. Each match says
            where, in `box`. Further examples are pictures that contain it too.
        box
            Take the part from this box of the query: left, top, right and bottom, as fractions
            of the upright picture. It implies `part`.
        text
            English words for what to find, after `update(words=True)`. If they are one of your
            labels, its pictures come first and serve as examples.
        unlike, unlike_text
            Examples and words to steer away from.
        under
            A sub-folder to search in.
        after, before
            A year, month or day, such as "2021-06". Each counts from its start. A file's date is
            that of its capture, or else of its last change.
        name
            Part of the path, or a pattern such as "IMG_*.jpg". Case is ignored.
        kind
            "picture", "video", "animation" or "document".
        camera
            Part of the camera's name.
        label
            One of your labels.
        min_score
            Leave out the results that score less.
        sort
            "score", or "date" to put the newest of the results first.
        """
        from kinhash.collection.search.facts import Facts
        from kinhash.collection.search.filters import Filters
        from kinhash.collection.search.query import listed
        from kinhash.collection.search.request import Request, answer
        from kinhash.collection.search.words import TextTower

        _require_count(k)
        if part and box is None:
            box = WHOLE
        request = Request(
            like=[] if query is None else listed(query),
            unlike=listed(unlike),
            text=text,
            unlike_texts=[unlike_text] if isinstance(unlike_text, str) else list(unlike_text),
            filters=Filters.checked(after, before, name, kind, camera, label),
            is_in_sub_folder=under is not None,
            min_score=min_score,
            sort=sort,
            k=int(k),
            box=None if box is None else checked_box(box),
        )
        if request.box:
            from kinhash.collection.search.parts import require_parts

            with self._store.reading() as commit:
                require_parts(self._snapshot_of(commit))
        words = None
        if request.has_words:
            with self._store.reading() as commit:
                tower = TextTower.of(self._snapshot_of(commit))
            words = tower.words(request.text, request.unlike_texts)
        with self._examples(request.queries) as (commit, snapshot, examples):
            folder = paths.sub_folder(self.folder, under, commit.catalogue)
            facts = Facts(snapshot, commit.catalogue, self._lessons)
            matches = answer(request, examples, words, folder, facts, self.folder)
            are_files = commit.manifest.recipe.source != "vectors"
            return Matches(matches, self.folder if are_files else None)

    def search_many(
        self, queries: Iterable[Any], k: int = 10, *, under: StrPath | None = None
    ) -> Sequence[list[Match]]:
        """Return a list of matches for each query, as `search` gives it.

        Parameters
        ----------
        queries
            Each is what `search` takes. Among your own vectors, an array (n_queries, width) is
            searched in one batch, which is much faster.
        under
            A sub-folder to search in.
        """
        from kinhash.collection.search.batches import as_matrix, search_batch

        _require_count(k)
        if isinstance(queries, str | os.PathLike | Item | Match):
            raise ValueError("search_many takes several queries. For one, call search.")
        if not hasattr(queries, "__array__"):
            queries = list(queries)
        with self._store.reading() as commit:
            folder = paths.sub_folder(self.folder, under, commit.catalogue)
            matrix = as_matrix(queries, commit.manifest.recipe)
            if matrix is not None:
                snapshot = self._snapshot_of(commit)
                return search_batch(snapshot, commit.catalogue, matrix, folder, int(k))
        return [self.search(query, k, under=under) for query in queries]

    def vectors(self, *, raw: bool = False) -> "ItemVectors":
        """Return `items`, and in `X` a float32 row for each: the vectors that searches compare.

        There is an item for each file, key frame, page or vector, in the order of an export. The
        inner product of two rows is their similarity, unless the metric is "euclidean".

        Parameters
        ----------
        raw
            Give the features as they are stored, with the views side by side.
        """
        from kinhash.collection.export.vectors import item_vectors

        return item_vectors(self._store, raw)

    def encode(self, query: Any) -> "NDArray[np.uint8]":
        """The codes of what `search` takes, with which to query an export made since the last fit.

        The shape is (n, bytes): a row for each example, and for each key frame of a video.
        """
        from kinhash.collection.search.query import codes_of, listed

        with self._examples(listed(query)) as (_, snapshot, examples):
            if not snapshot.manifest.fit:
                raise CollectionError("The collection is empty, so it has no hash functions yet.")
            return codes_of(examples, snapshot)

    def export(
        self,
        *paths: StrPath,
        labels: StrPath | None = None,
        pairs: StrPath | None = None,
        vectors: StrPath | None = None,
        raw: bool = False,
        force: bool = False,
        progress: Progress | None = None,
    ) -> ExportReport:
        """Write ids, paths and codes, all of one state.

        Parameters
        ----------
        paths
            Files that end in .parquet, .npz, .csv, .faiss or .sql.
        labels, pairs
            CSV files for what was taught, in the form that `teach` reads.
        vectors
            A file that ends in .parquet, .npz or .npy, for what `Collection.vectors` gives.
        raw
            As for `Collection.vectors`.
        force
            Replace files even if they hold something that the new ones will not.
        """
        from kinhash.collection.export.exporting import export

        self._store.require_manifest()
        outs = list(map(Path, paths))
        labels = None if labels is None else Path(labels)
        pairs = None if pairs is None else Path(pairs)
        vectors = None if vectors is None else Path(vectors)
        return export(self._store, outs, labels, pairs, vectors, raw, force, progress or silent)

    # Teaching

    def teach(
        self,
        *,
        labels: "Labels | None" = None,
        pairs: "Pairs | None" = None,
        folders: bool = False,
        under: StrPath | None = None,
        id_column: str | None = None,
        label_column: str | None = None,
        progress: Progress | None = None,
    ) -> TeachReport:
        """Store a lesson, and learn from it with all earlier ones. With none, learn from `mark`s.

        Parameters
        ----------
        labels
            A CSV or Parquet file `path,label`, or a dict from paths to a label or a list of them.
        pairs
            Such a file `a,b,similar`, or such triples.
        folders
            Take the sub-folders as labels, passing over splits such as `train` and folders such
            as `Unsorted`. A label that is given outright replaces a folder's.
        under
            With `folders`, the sub-folder that holds the classes.
        id_column, label_column
            The columns of the file `labels`, where their names do not say.
        """
        from kinhash.collection.learning.new_marks import NewLesson

        if under is not None and not folders:
            raise ValueError("`under` goes with `folders=True`.")
        lesson = NewLesson(labels, pairs, folders, id_column, label_column)
        with self._teaching(progress) as teaching:
            if not lesson.source:
                return teaching.add("", [])
            with self._store.reading() as (catalogue, manifest):
                files = catalogue.files()
                top = paths.sub_folder(self.folder, under, catalogue)
            filed = self._source().where_now(files, manifest.recipe) if folders else {}
            marks, classes = lesson.marks(files, filed, self.folder, top)
            report = teaching.add(lesson.source, marks)
            return replace(report, classes=classes.counts, left_out=classes.left_out)

    def mark(self, a: Item | Match, b: Item | Match, similar: bool | None) -> None:
        """Store one answer durably, with no refit; None takes it back.

        Searches by either item heed it at once, and the next `teach` learns from it.
        """
        kinds: dict[bool | None, MarkKind] = {True: "alike", False: "unlike", None: "unsure"}
        if similar not in list(kinds):
            raise ValueError(f"similar must be True, False or None, not {similar!r}.")
        one, other = self._subjects([a, b])
        self._lessons.add_mark(Mark(kinds[similar], one, other))

    def keep_as_label(self, text: str, results: Sequence[Item | Match]) -> None:
        """Label some results with the words that found them, as one lesson with no refit.

        They keep their other labels. From now on, `search(text=text)` finds them and their like.
        """
        add_further_label(self._lessons, self._subjects(results), text)

    def label(
        self, labels: Mapping[Any, Any], *, replace: bool = True, checked: bool = False
    ) -> Lesson | None:
        """Store labels of whole files as one lesson, with no refit; None if nothing is new.

        `suggest`, `review` and `clusters` heed it at once, and the next `teach` learns from it.

        Parameters
        ----------
        labels
            From results, paths or the ids of your own vectors, to a label or a list of them.
        replace
            If false, a file that has a label keeps it.
        checked
            You have looked at these, so `review` leaves them out while this label stands.
        """
        subjects = self._subjects([labelling.as_file(file) for file in labels])
        given = zip(subjects, labels.values(), strict=True)
        return labelling.add_labels(self._lessons, given, replace, checked)

    def take_back(self, lesson: int) -> None:
        """`undo` a lesson at once, with no refit."""
        self._store.require_manifest()
        labelling.take_back(self._lessons, lesson)

    def questions(self, count: int = 10) -> list[tuple[Item, Item]]:
        """Up to `count` pairs that have no answer, and whose answers would teach most."""
        from kinhash.collection.search.asking import questions_for

        return questions_for(self._store, self._snapshot_of, count)

    def judgements(self, id: int) -> dict[int, bool]:
        """For each item that was compared with this one, whether it is alike; the oldest first."""
        with self._store.reading() as commit:
            item = _files_of(commit, id)[0]
            answers = answers_about([stored_id(commit, item)], commit.catalogue, self._lessons)
            others = first_items(commit, list(answers))
        return {others[other].id: alike for other, alike in answers.items()}

    def lessons(self, *, undone: bool = False) -> list[Lesson]:
        """The lessons in force, the oldest first; or those that `redo` can bring back."""
        self._store.require_manifest()
        return self._lessons.listed(undone=undone)

    def lesson_marks(self, number: int, limit: int | None = None) -> list[TaughtMark]:
        """What a lesson says, or the first `limit` of it, whether or not it is undone."""
        marks = self._lessons.marks_of(number)
        if not marks:
            raise NotFoundError(f"There is no lesson {number}.")
        with self._store.reading() as commit:
            return taught_marks(commit, marks, limit)

    def undo(self, lesson: int | None = None, *, progress: Progress | None = None) -> TeachReport:
        """Take back the newest lesson, or the one of that number, and learn without it."""
        with self._teaching(progress) as teaching:
            return teaching.undo(lesson)

    def redo(self, lesson: int | None = None, *, progress: Progress | None = None) -> TeachReport:
        """Bring back the lesson that was undone last, or the one of that number, and learn it."""
        with self._teaching(progress) as teaching:
            return teaching.redo(lesson)

    def quality(self) -> list[Quality]:
        """What the last `teach` measured, for as long as the model is of the same lessons."""
        return list(self._store.require_manifest().learnt.quality or ())

    # Curating

    def suggest(
        self, classes: str | Sequence[str] | None = None, *, progress: Progress | None = None
    ) -> list[Suggestion]:
        """A label for each file that has none: the surest first, then those that fit no class.

        Parameters
        ----------
        classes
            Names to choose among by their words alone, in place of the labels' classes. This
            needs `update(words=True)`.
        """
        with self._findings(progress) as findings:
            return findings.suggestions(self._word_scores(classes, findings))

    def worth_labelling(
        self, count: int = 10, *, progress: Progress | None = None
    ) -> list[Suggestion]:
        """Up to `count` unlabelled files whose labels would tell most about the rest."""
        with self._findings(progress) as findings:
            return findings.worth_labelling(count)

    def review(self, k: int = 20, *, progress: Progress | None = None) -> list[Suspect]:
        """Up to k labels that may be wrong and k files like no other, the most suspect first."""
        with self._findings(progress) as findings:
            return findings.suspects(k)

    def clusters(
        self, classes: str | Sequence[str] | None = None, *, progress: Progress | None = None
    ) -> list[Cluster]:
        """Every file in one group of its like, the largest group first.

        Labels only name the groups. `classes`, as for `suggest`, name those that labels do not.
        """
        with self._findings(progress) as findings:
            return findings.clusters(self._word_scores(classes, findings))

    def classes(self) -> dict[str, int]:
        """Each label in force, and how many files have it."""
        with self._findings(None) as findings:
            return findings.class_sizes()

    # Duplicates

    def duplicates(
        self,
        *,
        against: StrPath | None = None,
        prefer: StrPath | None = None,
        progress: Progress | None = None,
    ) -> list[Duplicates]:
        """Groups of copies, each with its best copy first. No file is changed.

        Parameters
        ----------
        against
            A sub-folder: list only the files that have a copy in it.
        prefer
            A sub-folder whose files lead where nothing else decides.
        """
        from kinhash.collection.duplicates.finding import find_duplicates

        with self._store.reading() as (catalogue, _):
            require_folder(self.folder)
            against = paths.sub_folder(self.folder, against, catalogue)
            prefer = paths.sub_folder(self.folder, prefer, catalogue)
        return find_duplicates(self._store, self.folder, against, prefer, progress or silent)

    def still_copies(self, groups: Sequence[Duplicates]) -> list[Duplicates]:
        """Groups found earlier, less the files that have changed, gone or been kept apart."""
        from kinhash.collection.duplicates.finding import still_copies

        return still_copies(self._store, self.folder, groups)

    def keep_apart(
        self,
        files: Sequence[Item | Match | StrPath],
        *,
        others: Sequence[Item | Match | StrPath] | None = None,
    ) -> None:
        """Remember that no two of `files` are duplicates, or that none is one of any of `others`.

        A result that is given twice stands for all its identical files.
        """
        subjects = self._subjects(files)
        other_subjects = None if others is None else self._subjects(others)
        marks = marks_apart(subjects, other_subjects)
        named = subjects + (other_subjects or [])
        if len(set(named)) < len(named) and not isinstance(files[0], Item | Match):
            raise ValueError("One file is named twice.")
        self._lessons.add("not duplicates", marks)

    # Moving spares

    def plan_move(
        self,
        destination: StrPath,
        groups: Sequence[Duplicates],
        *,
        against: StrPath | None = None,
        also: Iterable[Item | Match | StrPath] = (),
        progress: Progress | None = None,
    ) -> MovePlan:
        """Which identical and resaved copies can go without loss. No file is changed.

        Parameters
        ----------
        destination
            The folder for them, which need not exist.
        groups
            From `duplicates`.
        against
            A sub-folder whose files all stay.
        also
            Edited copies to move too.
        """
        from kinhash.collection.moving.destination import Destination
        from kinhash.collection.moving.planning import plan_move

        with self._store.reading() as (catalogue, _):
            against = paths.sub_folder(self.folder, against, catalogue)
        chosen = {subject.path for subject in self._subjects(list(also))}
        place = Destination(Path(destination), self.folder, self.store)
        return plan_move(self._store, place, groups, against, chosen, progress or silent)

    def move_spares(self, plan: MovePlan, *, progress: Progress | None = None) -> MoveReport:
        """Carry out a plan, checking each spare and its best again. Nothing is overwritten."""
        from kinhash.collection.moving.destination import Destination
        from kinhash.collection.moving.running import move_spares

        place = Destination(plan.destination, self.folder, self.store)
        return move_spares(self._store, place, plan, progress or silent)

    def restore(
        self, destination: StrPath, *, dry_run: bool = False, progress: Progress | None = None
    ) -> MoveReport:
        """Bring back the spares that were moved to a folder, and then `update`.

        Nothing is overwritten. With `dry_run`, only report what would come back.
        """
        from kinhash.collection.moving.destination import Destination
        from kinhash.collection.moving.running import restore

        require_folder(self.folder)
        place = Destination(Path(destination), self.folder, self.store)
        report = restore(self._store, place, dry_run, progress or silent)
        if not dry_run and self._store.manifest():
            self.update(progress=progress)
        return report

    # What it holds

    def info(self) -> Info:
        """Counts, and how the collection was made."""
        return info_of(self._store, self.folder)

    def state(self) -> State:
        """A quick look, for a program that must notice changes."""
        is_writing = is_locked(self.store)  # first, so that a finished writer's commit is seen
        return State(self._store.require_manifest().commit, self._lessons.version(), is_writing)

    def holds_vectors(self) -> bool:
        """Whether there is a collection here, and it is one of your own vectors."""
        manifest = self._store.manifest()
        return manifest is not None and manifest.recipe.source == "vectors"

    def view_widths(self) -> dict[str, int]:
        """Each view's name and number of values, in the order in which a query vector has them."""
        manifest = self._store.require_manifest()
        return {view.name: view.width for view in manifest.views_of(manifest.recipe.view_columns)}

    def items(
        self, under: StrPath | None = None, offset: int = 0, limit: int | None = None
    ) -> list[Item]:
        """The files in order of path, or `limit` of them; a video by its first key frame."""
        with self._store.reading() as (catalogue, manifest):
            folder = paths.sub_folder(self.folder, under, catalogue)
            return [as_item(manifest, one) for one in catalogue.listing(folder, offset, limit)]

    def get(self, ids: Sequence[int], *, skip_missing: bool = False) -> list[Item]:
        """The items of these ids, in their order, each by the first file that shows it."""
        if not len(ids):
            return []
        with self._store.reading() as commit:
            found = items_by_id(commit, ids)
        missing = [item for item in ids if item not in found]
        if missing and not skip_missing:
            raise _no_item(missing[0])
        return [found[item][0] for item in ids if item in found]

    def files_of(self, id: int) -> list[Item]:
        """An item once for each of the identical files that show it, in order of path."""
        with self._store.reading() as commit:
            return _files_of(commit, id)

    def metadata(self, item: Item | Match) -> "Metadata | None":
        """What the file's header says. None for a vector, or until an update has read it."""
        from kinhash.collection.ingest.makers import metadata_from
        from kinhash.collection.store.columns import as_ids

        with self._store.reading() as commit:
            column = self._snapshot_of(commit).table[METADATA]
            _, rows = column.rows_of(as_ids([stored_id(commit, item)]))
        return metadata_from(rows[0]) if len(rows) else None

    def folders(self) -> dict[str, int]:
        """How many files each sub-folder holds at any depth. The top is ""."""
        with self._store.reading() as (catalogue, manifest):
            counted = self._folders
            if not counted or counted[0] != manifest.commit:
                counted = manifest.commit, catalogue.folders()
                self._folders = counted
        return dict(counted[1])

    def skipped(self) -> list[Skipped]:
        """The files that could not be decoded and the folders that are away, with the reasons."""
        with self._store.reading() as (catalogue, manifest):
            return sorted([*catalogue.skipped(), *(Skipped(*one) for one in manifest.scan.away)])

    def relative_path(self, file: StrPath) -> str | None:
        """How results name a file, or None if it lies outside the folder."""
        return paths.relative_path(self.folder, file)

    def file_of(self, item: Item | Match) -> Path:
        """Where a result lies."""
        return file_in(self.folder, item.path)

    def verified_file(self, id: int) -> Path:
        """A file that still holds what was indexed for an item, and so is safe to hand out."""
        items = self.files_of(id)
        if items[0].kind == "vector":
            raise NotFoundError(f"{items[0].path} is one of your own vectors, and has no file.")
        with self._store.reading() as (catalogue, _):
            records = catalogue.files(item.path for item in items)
        for path, record in records.items():
            with suppress(CollectionError):
                file = file_in(self.folder, path)
                if is_unchanged(file, record):
                    return file
        if items[0].away:
            raise NotFoundError(f"{items[0].path} is on a drive that is not plugged in.")
        raise NotFoundError(
            f"{items[0].path} has changed or gone since it was indexed. Run `kinhash index`."
        )

    def _source(self) -> Source:
        snapshot = self._snapshot  # spares a transaction, as a collection never changes its source
        manifest = snapshot.manifest if snapshot else self._store.require_manifest()
        return source_of(manifest.recipe, self.folder, self._model_dir)

    def _snapshot_of(self, commit: Commit) -> "Snapshot":
        from kinhash.collection.search.snapshot import Snapshot

        with self._opening:
            previous = self._snapshot
            if previous and previous.manifest.commit == commit.manifest.commit:
                return previous
            self._snapshot = Snapshot(self._store, commit, self._model_dir)
            was_partial = previous is not None and previous.is_partial
            if self._snapshot.is_partial and not was_partial:
                _log.warning(
                    "Only %s pictures, frames or vectors can be searched so far: an update is "
                    "under way, or `kinhash index` must finish one, with every drive plugged in.",
                    f"{len(self._snapshot.ids):,}",
                )
            return self._snapshot

    @contextmanager
    def _examples(self, queries: list[Any]) -> Iterator[tuple[Commit, "Snapshot", list[Example]]]:
        from kinhash.collection.search.query import examples_in_commit

        with examples_in_commit(queries, self._source(), self._store, self._snapshot_of) as found:
            yield found

    def _findings(self, progress: Progress | None) -> "AbstractContextManager[Findings]":
        from kinhash.collection.curating.curator import Curator

        with self._opening:
            self._curator = self._curator or Curator(self._store)
        return self._curator.findings(self._snapshot_of, progress or silent)

    def _word_scores(
        self, classes: str | Sequence[str] | None, findings: "Findings"
    ) -> "WordScores | None":
        from kinhash.collection.curating.words import word_scores

        if classes is None:
            return None
        return word_scores(classes, findings.rows, self._store, self._snapshot_of)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with write_lock(self.store):
            if os.name == "nt":  # it neither deletes nor moves a blob that is still mapped
                self._snapshot = None
            yield

    @contextmanager
    def _teaching(self, progress: Progress | None) -> Iterator["Teaching"]:
        from kinhash.collection.learning.teaching import Teaching
        from kinhash.collection.store.writer import Writer

        self._store.require_manifest()  # the lock would make a store where there is none
        with self._writing():
            yield Teaching(Writer(self._store, self._store.manifest()), progress or silent)

    def _subjects(self, files: Sequence[Item | Match | StrPath]) -> list[Subject]:
        with self._store.reading() as commit:
            return [subject_of(commit, self.folder, file) for file in files]


def _require_count(k: int) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}.")


def _files_of(commit: Commit, item: int) -> list[Item]:
    found = items_by_id(commit, [item])
    if not found:
        raise _no_item(item)
    return found[item]


def _no_item(item: int) -> NotFoundError:
    return NotFoundError(f"Item {item} is not in the collection, or no longer.")
