import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from helpers import PROJECT, fill, framing, path_of, state_of

from kinhash import Collection, HammingIndex, KinhashError
from kinhash.collection import updating
from kinhash.collection.locking import write_lock


def edit_catalogue(collection, statement, *values):
    with closing(
        sqlite3.connect(collection.store / "catalogue.sqlite", isolation_level=None)
    ) as db:
        return db.execute(statement, values).fetchall()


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


@pytest.mark.parametrize("pattern", ["blobs/views-*", "blobs/hasher-*", "catalogue.sqlite"])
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


TAUGHT = {path_of(n): f"scene{n % 5}" for n in range(15)}


@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
@pytest.mark.parametrize(
    "pattern",
    [
        *(f"blobs/{kind}-*" for kind in ("ids", "views", "prints", "codes")),
        *(f"blobs/{kind}-*" for kind in ("plain", "hasher", "descriptors")),
        *("catalogue.sqlite", "lessons.sqlite"),
    ],
)
def test_damage_is_named_and_repaired_with_the_labels_kept(taught, tmp_path, pattern, harm):
    photos = Collection(shutil.copytree(taught.folder, tmp_path / "copy"))
    assert photos.check().damage == []
    (path,) = photos.store.glob(pattern)
    content = bytearray(path.read_bytes())
    # SQLite keeps no checksums, so what is flipped there is a page's structure.
    content[8192 if path.suffix == ".sqlite" else -9] ^= 0xFF
    path.write_bytes(content[: len(content) // 2] if harm == "cut" else content)
    if harm == "delete":
        path.unlink()
    (damage,) = Collection.find(photos.folder).check().damage
    assert path.name in damage
    assert photos.check(repair=True).repaired
    assert photos.check().damage == []
    assert state_of(photos) == state_of(taught)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    photos = Collection(fill(tmp_path_factory.mktemp("taught"), range(20)))
    photos.update(features="color-histogram", bits=24, exclude="*.gif")
    photos.teach(labels=TAUGHT)
    return photos


def test_labels_that_have_no_sound_spare_are_never_overwritten(taught, tmp_path):
    photos = Collection(shutil.copytree(taught.folder, tmp_path / "copy"))
    for path in photos.store.glob("lessons*"):
        path.write_bytes(b"damaged" * 100)
    with pytest.raises(KinhashError, match="no sound spare"):
        photos.check(repair=True)
    assert (photos.store / "lessons.sqlite").read_bytes() == b"damaged" * 100


def test_damage_is_not_merged_into_a_fresh_checksum(collection):
    (path,) = collection.store.glob("blobs/views-*")
    path.write_bytes(path.read_bytes()[:-1] + b"\x01")
    with pytest.raises(KinhashError, match="does not match its checksum"):
        Collection(fill(collection.folder, range(20, 50))).update()


def test_format_1_opens_whole(tmp_path):
    """Never make this store again: it stands for the ones that users hold."""
    shutil.unpack_archive(PROJECT / "tests" / "formats" / "collection-1.zip", tmp_path)
    photos = Collection(tmp_path)
    assert photos.check().damage == []
    info = photos.info()
    assert (info.items, info.labels, info.pairs, info.bits, info.up_to_date) == (
        20,
        15,
        1,
        16,
        True,
    )
    for query in (tmp_path / path_of(17), framing(102)):
        assert {match.path for match in photos.search(query, 4)} == set(
            map(path_of, (2, 7, 12, 17))
        )
    assert photos.update().unchanged == 20
    assert Collection(fill(tmp_path, [20])).update().added == 1
    assert photos.undo().labels == 15
    index = HammingIndex.open(tmp_path / "index.kinhash")
    assert index.search(np.array([[3, 0]], np.uint8), 2).ids.tolist() == [[30, 10]]


def test_a_repair_finds_the_folder_and_survives_its_absence(tmp_path):
    folder, store = fill(tmp_path / "photos", range(10)), tmp_path / "store"
    Collection(folder, store=store).update(features="color-histogram", bits=24, exclude="scene1")
    before = state_of(Collection.from_store(store))
    (store / "catalogue.sqlite").write_bytes(bytes(5000))
    folder.rename(tmp_path / "away")
    with pytest.raises(KinhashError, match="photos does not exist"):
        Collection.from_store(store).check(repair=True)
    (tmp_path / "away").rename(folder)
    assert Collection.from_store(store).check(repair=True).repaired
    assert state_of(Collection.from_store(store)) == before


def test_ids_out_of_order_are_damage(collection):
    (path,) = collection.store.glob("blobs/ids-*")
    np.load(path, "r+")[9] = 1 << 40
    with pytest.raises(KinhashError, match="check --repair"):
        Collection(collection.folder).search(framing(0))
