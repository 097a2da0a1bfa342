import errno
import os
import shutil

import pytest
from helpers import contents, fill, framing, path_of

from kinhash import Collection, KinhashError
from kinhash.collection import UpdateReport, reading
from kinhash.descriptors.dinov2 import _load
from kinhash.media import read_picture


def paths_in(collection):
    return {match.path for match in collection.search(framing(0), 1000)}


def blob_names(collection, kind=""):
    return {path.name for path in (collection.store / "blobs").glob(f"{kind}*")}


def test_a_second_update_reads_and_writes_nothing(collection, monkeypatch):
    monkeypatch.delattr(reading, "sha256_of")
    before = contents(collection.folder)
    assert collection.update() == UpdateReport(unchanged=20)
    assert collection.update(features="classic", bits=32) == UpdateReport(unchanged=20)
    assert contents(collection.folder) == before


def test_only_new_content_is_decoded(collection, decoded):
    folder = fill(collection.folder, [20])
    framing(33).save(folder / path_of(1))
    (folder / path_of(2)).unlink()
    (folder / path_of(3)).rename(folder / "renamed.jpg")
    os.utime(folder / path_of(4), (0, 0))
    assert collection.update() == UpdateReport(added=2, updated=1, removed=2, unchanged=17)
    assert sorted(decoded) == ["1.jpg", "20.jpg"]
    assert paths_in(collection) == {str(p.relative_to(folder)) for p in folder.rglob("*.jpg")}
    assert collection.search(read_picture(folder / path_of(1)))[0].score == 1


def test_a_copied_folder_just_works(collection, decoded, tmp_path):
    copy = Collection(shutil.copytree(collection.folder, tmp_path / "copy"))
    assert copy.search(framing(2)) == collection.search(framing(2))
    assert copy.update() == UpdateReport(unchanged=20)
    assert decoded == []


def test_a_bad_file_is_listed_each_time_and_tried_once(collection, decoded):
    (collection.folder / "bad.jpg").write_text("not a picture")
    (collection.folder / path_of(0)).write_bytes(b"")
    expected = [
        ("bad.jpg", "not a picture in a known format, or damaged"),
        (path_of(0), "the file is empty"),
    ]
    assert collection.update() == UpdateReport(removed=1, unchanged=19, skipped=expected)
    assert collection.update() == UpdateReport(unchanged=19, skipped=expected)
    assert len(decoded) == 2
    assert (collection.info().items, collection.info().skipped) == (19, 2)
    framing(50).save(collection.folder / "bad.jpg")
    assert collection.update().added == 1


def test_passing_trouble_loses_nothing_and_is_retried(collection, monkeypatch):
    def refuse(path, *_):
        raise PermissionError(errno.EACCES, "Permission denied")

    scandir = os.scandir
    framing(44).save(collection.folder / path_of(0))
    with monkeypatch.context() as patch:
        patch.setattr(reading, "sha256_of", refuse)
        patch.setattr(
            os, "scandir", lambda path: (refuse if "scene1" in str(path) else scandir)(path)
        )
        report = collection.update()
    assert report.skipped == [(path_of(0), "permission denied"), ("scene1", "permission denied")]
    assert len(paths_in(collection)) == 20
    assert collection.update() == UpdateReport(updated=1, unchanged=19)


def test_new_bits_or_method_need_no_decoding_and_are_remembered(collection, decoded):
    collection.update(method="mfkh", bits=16)
    collection.update()
    assert (collection.info().method, collection.info().bits, decoded) == ("mfkh", 16, [])
    assert max(match.distance for match in collection.search(framing(0), 20)) <= 16


def test_new_features_replace_every_view(collection, tmp_path):
    assert collection.update(features="color-histogram") == UpdateReport(updated=20)
    fresh = Collection(fill(tmp_path / "fresh", range(20)))
    fresh.update(features="color-histogram", bits=32)
    assert collection.search(framing(7)) == fresh.search(framing(7))


def test_the_default_length_fits_the_features(tmp_path):
    photos = Collection(fill(tmp_path, range(3)))
    photos.update(features="color-histogram")
    assert photos.info().bits == 64
    photos.update(features="gist384")
    assert photos.info().bits == 256


def test_a_model_is_refitted_once_it_is_outgrown(collection):
    model, views = blob_names(collection, "model"), blob_names(collection, "views")
    Collection(fill(collection.folder, [20])).update()
    assert blob_names(collection, "model") == model
    assert blob_names(collection, "views") > views
    Collection(fill(collection.folder, range(21, 40))).update()
    assert blob_names(collection, "model") != model


def test_segments_stay_few_and_space_comes_back(collection):
    for number in range(20, 36):
        Collection(fill(collection.folder, [number])).update()
        assert len(blob_names(collection, "views")) <= 5
    assert paths_in(collection) == set(map(path_of, range(36)))
    for scene in range(5):
        shutil.rmtree(collection.folder / f"scene{scene}")
        collection.update()
        assert paths_in(collection) == {path_of(n) for n in range(36) if n % 5 > scene}
    assert blob_names(collection, "views") == set()
    Collection(fill(collection.folder, [3])).update(bits=24)
    assert paths_in(collection) == {path_of(3)}


@pytest.mark.parametrize(
    "options", [{"features": "gits"}, {"method": "magic"}, {"bits": 0}, {"bits": 4000}]
)
def test_a_wrong_option_changes_nothing(collection, tmp_path, options):
    fresh = Collection(fill(tmp_path / "fresh", [0]))
    before = contents(tmp_path)
    for photos in (collection, fresh):
        with pytest.raises(ValueError, match=next(iter(options))):
            photos.update(**{"features": "classic"} | options)
    assert contents(tmp_path) == before


def test_a_store_elsewhere_leaves_the_folder_alone_and_survives_unplugging(tmp_path):
    folder = fill(tmp_path / "drive", range(5))
    before = contents(folder)
    Collection(folder, store=tmp_path / "store").update(features="classic", bits=16)
    assert contents(folder) == before
    shutil.rmtree(folder)
    folder.mkdir()
    photos = Collection.from_store(tmp_path / "store")
    with pytest.raises(KinhashError, match="plugged in"):
        photos.update()
    assert len(paths_in(photos)) == 5


def test_a_model_folder_is_remembered(weights_folder, tmp_path):
    (link := tmp_path / "weights").symlink_to(weights_folder)
    Collection(fill(tmp_path / "photos", range(3)), model_dir=link).update(bits=16)
    assert Collection(tmp_path / "photos").search(framing(6))[0].path == path_of(1)
    link.unlink()
    _load.cache_clear()
    with pytest.raises(KinhashError, match=r"weights.*--model-dir"):
        Collection(tmp_path / "photos").search(framing(6))
    assert Collection(tmp_path / "photos", model_dir=weights_folder).search(framing(6))


def test_a_vocabulary_is_kept_until_it_is_outgrown(tmp_path):
    photos = Collection(fill(tmp_path, range(4)))
    photos.update(features="sift-bow300", bits=16)
    assert Collection(fill(tmp_path, [4])).update() == UpdateReport(added=1, unchanged=4)
    assert Collection(fill(tmp_path, range(5, 10))).update() == UpdateReport(added=5, updated=5)
    assert photos.search(read_picture(tmp_path / path_of(2)))[0].score == 1


def test_a_method_that_needs_supervision_is_refused(collection):
    with pytest.raises(ValueError, match="needs labels or pairs"):
        collection.update(method="skhl")
