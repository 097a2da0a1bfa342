"""A failure, or a power cut, at every step that writes."""

import errno
import itertools
import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import PROJECT, blobs, fill, framing, path_of, run_python, state_of

from kinhash import Collection, KinhashError
from kinhash.collection.ingest import filling
from kinhash.collection.store.store import Store

LABELS = {path_of(n): n % 5 for n in range(10)}
(VECTORS, _), _ = blobs(30)
LIMITED = """
import resource, signal
from kinhash.cli import main
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (%d,) * 2)
main()
"""
JOBS = {
    "first index": lambda photos: photos.update(features="color-histogram", bits=8),
    "later index": lambda photos: photos.update(bits=16),
    "teach": lambda photos: photos.teach(labels=LABELS),
    "migration": lambda photos: photos.update(),
}


class Disk:
    """Calls `before_step` ahead of each write, and knows what has reached the disk.

    A file's content counts once the file is synced, and its name once its folder is. SQLite's own
    journal is trusted, so its files count as they are between transactions.
    """

    def __init__(self, patch, store, before_step):
        self.store, self.names, self.synced = store, {}, set()
        for folder in filter(Path.exists, (store, store / "blobs")):
            self._sync_folder(folder)
            self.synced |= {inode for inode, _ in self.names[folder].values()}

        def stepping(function):
            return lambda *arguments, **options: (before_step(), function(*arguments, **options))[1]

        class Connection(sqlite3.Connection):
            def execute(self, statement, *values):
                self.writes = getattr(self, "writes", False) or statement == "BEGIN IMMEDIATE"
                if self.writes and statement == "COMMIT":
                    before_step()
                return super().execute(statement, *values)

        connect = sqlite3.connect
        patch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Connection))
        patch.setattr(os, "fsync", stepping(self._sync))
        patch.setattr(os, "replace", stepping(os.replace))
        unlink = os.unlink
        patch.setattr(
            os, "unlink", lambda p, **k: (stepping(unlink) if os.path.exists(p) else unlink)(p, **k)
        )

    def _sync(self, handle):
        self.synced.add(inode := os.fstat(handle).st_ino)
        for folder in (self.store, self.store / "blobs"):
            if folder.stat().st_ino == inode:
                self._sync_folder(folder)

    def _sync_folder(self, folder):
        files = filter(Path.is_file, folder.iterdir())
        self.names[folder] = {path: (path.stat().st_ino, path.read_bytes()) for path in files}

    def after_power_cut(self):
        """Deletions are the worst case if they last, and new files if they do not."""
        left = {
            path: content if inode in self.synced else content[: len(content) // 2]
            for files in self.names.values()
            for path, (inode, content) in files.items()
            if path.exists() and ".sqlite-" not in path.name
        }
        live = [path for path in self.store.glob("*.sqlite*") if "spare" not in path.name]
        return left | {path: path.read_bytes() for path in live}


@pytest.fixture(params=JOBS)
def trial(request, tmp_path, monkeypatch):
    """The job, a maker of fresh copies to run it on, and a check of what a failure leaves."""
    monkeypatch.setattr(filling, "CHECKPOINT_SECONDS", 0)
    job, start, numbers = JOBS[request.param], tmp_path / "start", itertools.count()
    if request.param == "migration":
        shutil.unpack_archive(PROJECT / "tests" / "formats" / "collection-1.zip", start)
        monkeypatch.setattr(filling, "CHECKPOINT_SECONDS", 60)
    else:
        fill(start, range(10 if request.param == "teach" else 2))
    if request.param in ("later index", "teach"):
        JOBS["first index"](earlier := Collection(start))
        earlier.teach(pairs=[(path_of(0), path_of(1), False)])
    if request.param == "later index":
        (fill(start, [2, 3, 5]) / path_of(0)).unlink()

    def copy():
        return Collection(shutil.copytree(start, tmp_path / str(next(numbers))))

    job(undisturbed := copy())

    def assert_recovers(photos):
        if request.param != "first index" or Store(photos.store).manifest():
            assert photos.check().damage == []
            assert len(photos.search(framing(1), 99)) == photos.info().items
        if request.param != "first index":
            assert sum(lesson.pairs for lesson in photos.lessons()) == 1
        job(photos)
        assert photos.check().damage == []
        assert state_of(photos) == state_of(undisturbed)
        named = {blob.name for blob in Store(photos.store).manifest().blobs()}
        assert set(os.listdir(photos.store / "blobs")) == named

    return job, copy, assert_recovers


def test_an_error_at_any_step_loses_nothing(trial, monkeypatch):
    job, copy, assert_recovers = trial
    for failing in itertools.count():
        photos, steps = copy(), itertools.count()

        def fail(steps=steps, failing=failing):
            if next(steps) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch, suppress(OSError, KinhashError):
            Disk(patch, photos.store, fail)
            job(photos)
        if next(steps) <= failing:
            break
        assert_recovers(photos)
    assert failing > 8


def test_a_power_cut_at_any_step_loses_nothing(trial, monkeypatch):
    job, copy, assert_recovers = trial
    photos, cuts = copy(), []
    with monkeypatch.context() as patch:
        disk = Disk(patch, photos.store, lambda: cuts.append(disk.after_power_cut()))
        job(photos)
        cuts.append(disk.after_power_cut())
    for files, _ in itertools.groupby(cuts):
        shutil.rmtree((revived := copy()).store, ignore_errors=True)
        (revived.store / "blobs").mkdir(parents=True)
        for path, content in files.items():
            (revived.store / path.relative_to(photos.store)).write_bytes(content)
        if files == cuts[-1]:
            assert state_of(revived) == state_of(photos)
        assert_recovers(revived)
    assert len(cuts) > 8


def interrupted_copies(collection, job, monkeypatch):
    """Yield a copy for each step of the job, at which Ctrl-C came."""
    for failing in itertools.count():
        copy = Collection(shutil.copytree(collection.folder, f"{collection.folder}{failing}"))
        steps = itertools.count()

        def interrupt(steps=steps, failing=failing):
            if next(steps) == failing:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            Disk(patch, copy.store, interrupt)
            job(copy)
            assert failing > 5
            return
        yield copy


@pytest.fixture
def vectors(tmp_path):
    own = Collection(tmp_path / "own")
    own.update_vectors([(range(10), VECTORS[:10])], bits=8)
    return own


def test_repeating_an_interrupted_undo_takes_back_one_lesson(vectors, monkeypatch):
    for number in range(2):
        vectors.teach(labels={number: "a"})
    for copy in interrupted_copies(vectors, Collection.undo, monkeypatch):
        assert copy.undo().lesson.number == 2
        assert ([one.number for one in copy.lessons()], copy.info().up_to_date) == ([1], True)
    assert copy.undo().lesson.number == 1


def test_interrupted_vectors_are_stored_whole_or_not_at_all(vectors, monkeypatch):
    def add(own):
        own.update_vectors([(range(10, 20), VECTORS[10:20]), (range(20, 30), VECTORS[20:])])

    monkeypatch.setattr("kinhash.collection.ingest.vector_update._VALUES_AT_ONCE", 48)
    counts = set()
    for copy in interrupted_copies(vectors, add, monkeypatch):
        copy.update_vectors()
        counts.add(len(copy.search(0, 99)))
    assert counts == {10, 30}


@pytest.mark.skipif(os.name != "posix", reason="limits file sizes")
def test_an_export_that_the_disk_refuses_replaces_no_file(vectors, tmp_path):
    outs = [tmp_path / "o.csv", tmp_path / "o.faiss"]
    vectors.export(*outs)
    before = [out.read_bytes() for out in outs]
    vectors.update_vectors([(range(10, 30), VECTORS[10:])])
    for order in (outs, outs[::-1]):
        done = run_python("-c", LIMITED % 280, "export", "-C", vectors.folder, *order)
        assert (done.returncode, [out.read_bytes() for out in outs]) == (1, before)


@pytest.mark.skipif(os.name != "posix", reason="limits file sizes")
def test_a_disk_that_really_refuses_is_a_one_line_error(collection):
    before = state_of(collection)
    done = run_python("-c", LIMITED % 9000, "index", fill(collection.folder, [20]))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert state_of(collection) == before
    assert collection.update().added == 1


def test_a_writers_sweep_leaves_alone_the_spare_that_a_mark_is_writing(tmp_path, monkeypatch):
    photos = Collection(fill(tmp_path, range(4)))
    photos.update(features="color-histogram")
    rename = os.replace

    def after_a_sweep(source, target):
        store = Store(photos.store)
        store.sweep(store.require_manifest())
        rename(source, target)

    monkeypatch.setattr(os, "replace", after_a_sweep)
    photos.mark(*photos.items(limit=2), similar=True)
    assert (photos.store / "lessons.spare.sqlite").exists()
