import errno
import itertools
import os
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
from helpers import fill, framing, path_of

from kinhash import Collection, KinhashError
from kinhash.collection import updating
from kinhash.collection.writer import write_lock


def edit_catalogue(collection, statement, *values):
    with closing(
        sqlite3.connect(collection.store / "catalogue.sqlite", isolation_level=None)
    ) as db:
        return db.execute(statement, values).fetchall()


@pytest.mark.parametrize("first_run", [True, False])
def test_a_failure_at_any_sync_leaves_a_collection_that_opens_and_resumes(
    tmp_path, monkeypatch, first_run
):
    monkeypatch.setattr(updating, "CHECKPOINT_SECONDS", 0)
    start = fill(tmp_path / "start", range(2))
    if not first_run:
        Collection(start).update(features="color-histogram", bits=8)
        (fill(start, [2, 3]) / path_of(0)).unlink()
    options = {"features": "color-histogram", "bits": 16}
    undisturbed = Collection(shutil.copytree(start, tmp_path / "undisturbed"))
    undisturbed.update(**options)

    for step in itertools.count():
        photos, calls = Collection(shutil.copytree(start, tmp_path / str(step))), itertools.count()

        def fsync(_, calls=calls, step=step):
            if next(calls) == step:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch, suppress(OSError):
            patch.setattr(os, "fsync", fsync)
            photos.update(**options)
            break
        if Collection.find(photos.folder):
            assert len(photos.search(framing(1))) == photos.info().items
        photos.update(**options)
        assert photos.search(framing(1)) == undisturbed.search(framing(1))
        on_disk = {(path.name,) for path in (photos.store / "blobs").iterdir()}
        assert on_disk == set(edit_catalogue(photos, "SELECT name FROM blobs"))
    assert step > 20


def test_an_interrupted_update_is_searchable_and_not_repeated(tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if done == 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(updating, "CHECKPOINT_SECONDS", 0)
    photos = Collection(fill(tmp_path, range(10)))
    with pytest.raises(KeyboardInterrupt):
        photos.update(features="classic", bits=16, progress=interrupt)
    assert (photos.info().items, photos.info().complete) == (6, False)
    assert photos.search(framing(0))[0].path.startswith("scene0")
    assert (photos.update().added, photos.info().complete) == (4, True)


def test_a_second_writer_is_told_and_readers_go_on(collection):
    with write_lock(collection.store):
        with pytest.raises(KinhashError, match="Another kinhash is writing"):
            Collection(collection.folder).update()
        assert len(collection.search(framing(0))) == 10


def test_a_newer_format_is_refused(collection):
    edit_catalogue(collection, "PRAGMA user_version = 2")
    for use in (collection.info, collection.update, lambda: collection.search(framing(0))):
        with pytest.raises(KinhashError, match=r"format 2.*newer kinhash"):
            use()


@pytest.mark.parametrize("pattern", ["blobs/views-*", "blobs/model-*", "catalogue.sqlite"])
def test_a_cut_file_is_named(collection, pattern):
    (path,) = collection.store.glob(pattern)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(KinhashError, match=path.name):
        collection.search(framing(0))


def test_a_catalogue_cannot_point_outside(collection):
    edit_catalogue(collection, "UPDATE files SET path = CAST('../' || path AS BLOB)")
    with pytest.raises(KinhashError, match="leaves"):
        collection.file_of(collection.search(framing(0))[0])
    edit_catalogue(collection, "UPDATE blobs SET name = '../' || name WHERE name LIKE 'ids%'")
    edit_catalogue(collection, "UPDATE segments SET ids = '../' || ids")
    with pytest.raises(KinhashError, match="unknown file"):
        Collection(collection.folder).search(framing(0))


def test_a_long_update_keeps_few_segments_and_content_that_comes_back(collection, monkeypatch):
    monkeypatch.setattr(updating, "CHECKPOINT_SECONDS", 0)
    (collection.folder / path_of(0)).rename(collection.folder / "z.jpg")
    framing(99).save(fill(collection.folder, range(20, 60)) / path_of(0))
    counts = []
    collection.update(
        progress=lambda *_: counts.append(len(list(collection.store.glob("*/ids-*"))))
    )
    assert max(counts) <= 6
    assert len(collection.search(framing(0), 99)) == 61
