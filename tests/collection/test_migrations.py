"""The stores of format 1 were made by its release. Never make them again."""

import json
import os
import shutil
import sqlite3
from datetime import datetime
from unittest.mock import patch

import numpy as np
import pytest
from helpers import PROJECT, blobs, contents, fill, framing, path_of

from kinhash import Collection, HammingIndex, KinhashError
from kinhash.collection import UpdateReport
from kinhash.collection.search.sources import SourceFinder
from kinhash.collection.store import migrations

FORMATS = PROJECT / "tests" / "formats"


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(FORMATS / "collections-1.zip", tmp_path)
    return tmp_path


def assert_as_released(collection):
    name = collection.folder.name
    expected = json.loads((collection.folder.parent / "expected.json").read_text())[name]
    for query, rows in expected["found"].items():
        # The release looked for no sources, which come in the order of their fit.
        with patch.object(SourceFinder, "of_picture", return_value={}):
            found = collection.search(query if name == "vectors" else collection.folder / query, 5)
        assert [[match.path, match.distance] for match in found] == [row[:2] for row in rows]
        assert [match.score for match in found] == pytest.approx([row[2] for row in rows], abs=1e-4)
    if name != "vectors":
        assert {item.path: item.id for item in collection.items()} == expected["ids"]


def test_the_first_fixture_opens_whole(tmp_path):
    shutil.unpack_archive(FORMATS / "collection-1.zip", tmp_path)
    photos = Collection(tmp_path)
    assert photos.check().damage == []
    info = photos.info()
    assert (info.items, info.labels, info.pairs, info.bits) == (20, 15, 1, 16)
    assert info.up_to_date
    for query in (tmp_path / path_of(17), framing(102)):
        found = {match.path for match in photos.search(query, 4)}
        assert found == set(map(path_of, (2, 7, 12, 17)))
    assert photos.update().unchanged == 20
    assert Collection(fill(tmp_path, [20])).update().added == 1
    assert photos.undo().labels == 15
    index = HammingIndex.open(tmp_path / "index.kinhash")
    assert index.search(np.array([[3, 0]], np.uint8), 2).ids.tolist() == [[30, 10]]


@pytest.mark.parametrize("name", ["dinov2", "sequences", "vectors"])
def test_reading_gives_the_releases_results_and_writes_nothing(released, name, monkeypatch):
    """Root may write to anything, so SQLite is told that the files are read-only."""
    collection, connect = Collection(released / name), sqlite3.connect

    def read_only(path, *arguments, **options):
        if os.fspath(path).startswith(str(released)):
            return connect(f"{path.as_uri()}?mode=ro", *arguments, **options, uri=True)
        return connect(path, *arguments, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    before = contents(collection.folder)
    assert_as_released(collection)
    assert (collection.check().damage, collection.info().format) == ([], 1)
    assert collection.info().labels == sum(lesson.labels for lesson in collection.lessons()) > 0
    assert collection.export(released / "codes.csv", labels=released / "labels.csv").labels
    assert contents(collection.folder) == before


@pytest.mark.usefixtures("dinov2")
def test_the_next_update_describes_the_whole_frame_and_keeps_ids_and_lessons(released):
    photos = Collection(released / "dinov2")
    ids = {item.path: item.id for item in photos.items()}
    (dated,) = [item for item in photos.items() if item.path == "dated.jpg"]
    assert (photos.metadata(dated), photos.info().missing) == (None, {"metadata": 13})
    assert photos.update() == UpdateReport(updated=13)
    assert {item.path: item.id for item in photos.items()} == ids
    assert photos.search(framing(102), 1)[0].path in set(map(path_of, (2, 7, 12)))
    assert photos.update() == UpdateReport(unchanged=13)
    metadata = photos.metadata(dated)
    assert (metadata.captured, metadata.camera) == (datetime(2021, 6, 5, 14, 30), "Camera One")
    info = photos.info()
    assert (info.format, info.missing, info.labels, info.pairs) == (2, {}, 10, 1)
    assert photos.check().damage == []


@pytest.mark.usefixtures("dinov2")
def test_a_released_dinov2_still_describes_queries(released):
    found = Collection(released / "dinov2").search(framing(102), 3)
    assert {match.path for match in found} == set(map(path_of, (2, 7, 12)))


def test_what_the_release_misread_or_passed_over_is_read_again(released, decoded):
    photos = Collection(released / "sequences")
    ids = {item.path: item.id for item in photos.items()}
    assert photos.update() == UpdateReport(added=1, updated=2, unchanged=5)
    assert sorted(decoded) == ["moving.gif", "planar.tif", "unread.tga"]
    assert {i.path for i in photos.items() if ids.get(i.path, i.id) != i.id} == {"moving.gif"}
    assert photos.search(framing(9), 1)[0].path == "planar.tif"
    assert ("moving.gif", 1) in [(match.path, match.time) for match in photos.search(framing(4), 3)]
    assert (photos.info().labels, photos.info().missing, photos.check().damage) == (2, {}, [])


def test_labels_follow_sequences_that_were_retagged_before_the_upgrade(released):
    photos = Collection(released / "sequences")
    for name, ending in [("film.mp4", b"\0\0\0\x08free"), ("moving.gif", b"\0")]:
        with (photos.folder / name).open("ab") as file:
            file.write(ending)
    assert (photos.update().detached, photos.info().labels) == (0, 2)


@pytest.mark.usefixtures("dinov2")
def test_the_upgrade_gives_no_deleted_pictures_label_to_a_neighbour(released):
    photos = Collection(released / "dinov2")
    (photos.folder / path_of(7)).unlink()  # the unlabelled 12 is half a pixel from it
    photos.update()
    assert photos.info().labels == 9


def test_released_vectors_keep_their_numbers_and_take_more(released):
    own = Collection(released / "vectors")
    assert all(match.id == int(match.path) for match in own.search(7))
    views, _ = blobs(120)
    report = own.update_vectors([(range(121), [np.vstack([v, v[:1] + 1]) for v in views])])
    assert report == UpdateReport(added=1, unchanged=120)
    assert_as_released(own)


def test_a_writer_that_fails_leaves_an_older_store_as_it_was(released):
    own = Collection(released / "vectors")
    before = contents(own.folder)
    with pytest.raises(KinhashError, match="not in the collection"):
        own.update_vectors(remove=["unknown"])
    assert contents(own.folder) == before


def test_released_vectors_are_salvaged(released):
    own = Collection(released / "vectors")
    next(own.store.glob("blobs/prints-*")).unlink()
    assert own.check(repair=True).damage == []
    np.load(next(own.store.glob("blobs/views-*")), "r+")[50, 3] += 1
    assert own.check(repair=True).lost[0].startswith("1 of your vectors ('50')")
    assert (own.info().items, own.info().labels) == (119, 40)


def test_released_vectors_outlive_a_damaged_catalogue(released):
    own = Collection(released / "vectors")
    with (own.store / "catalogue.sqlite").open("r+b") as file:
        file.write(bytes(512))
    assert "120 vectors are back" in own.check(repair=True).lost[0]
    assert (own.view_widths(), own.info().labels) == ({"view1": 12, "view2": 8}, 40)


def test_released_lessons_with_no_spare_are_missed_when_emptied(released):
    own = Collection(released / "vectors")
    (own.store / "lessons.spare.sqlite").unlink()
    (own.store / "lessons.sqlite").write_bytes(b"")
    assert "lessons.sqlite is empty" in own.check().damage[0]


@pytest.mark.parametrize("n_statements", range(len(migrations._FORMAT_2) + 1))
def test_a_migration_that_fails_at_any_statement_leaves_format_1(
    released, monkeypatch, n_statements
):
    photos = Collection(released / "sequences")
    photos.info()  # readers keep their migrated copy, so only the writer's migration fails
    before = (photos.store / "catalogue.sqlite").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "_FORMAT_2", [*migrations._FORMAT_2[:n_statements], None])
        with pytest.raises(TypeError):
            photos.update()
    assert (photos.store / "catalogue.sqlite").read_bytes() == before
    assert_as_released(Collection(photos.folder))
