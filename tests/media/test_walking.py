import os
import time

import pytest
from helpers import run_python

from kinhash.media import is_excluded, walk


def touch(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(b"x")


def test_every_file_is_listed_but_debris(tmp_path):
    files = ["A.JPG", "trip/day 1/é.HeIc", "folder.jpg/b.png", "notes.txt", "blobs/no suffix"]
    files += ["Mine.photoslibrary/originals/0/a.heic", "store/kept.jpg", "CaptureOne/a.cos"]
    debris = ["._A.JPG", ".cache/c.jpg", "@eaDir/t.jpg", "trip/Thumbs.db", "b.jpg.crdownload"]
    debris += ["a.jpg~", "Lr Previews.lrdata/0/a", "Mine.photoslibrary/resources/derivatives/a.jpg"]
    debris += ["store/catalogue.sqlite", "store/blobs/views.npy", "CaptureOne/Cache/a.cot"]
    touch(tmp_path, *files, *debris)
    os.mkfifo(tmp_path / "pipe.jpg")
    listing = walk(tmp_path)
    assert sorted(listing.files) == sorted(files)
    assert listing.unreachable == listing.empty == listing.mounts == []


def test_links_are_followed_once_and_loops_end(tmp_path):
    touch(tmp_path, "root/real/a.jpg", "outside/b.jpg", "neighbour/c.jpg")
    (tmp_path / "root/alias").symlink_to(tmp_path / "root/real")
    (tmp_path / "root/real/loop").symlink_to(tmp_path / "root")
    (tmp_path / "root/up").symlink_to(tmp_path)
    (tmp_path / "root/more").symlink_to(tmp_path / "outside")
    assert sorted(walk(tmp_path / "root").files) == ["more/b.jpg", "real/a.jpg"]


def test_a_broken_link_is_unreachable(tmp_path):
    (tmp_path / "drive").symlink_to(tmp_path / "unplugged")
    assert walk(tmp_path).unreachable == [("drive", "no such file or directory")]


def test_a_stamp_changes_even_when_size_and_date_are_restored(tmp_path):
    touch(tmp_path, "a.jpg")
    before = walk(tmp_path).files["a.jpg"]
    time.sleep(0.02)  # past the file system's tick
    (tmp_path / "a.jpg").write_bytes(b"y")
    os.utime(tmp_path / "a.jpg", ns=(0, before.mtime_ns))
    assert walk(tmp_path).files["a.jpg"] != before


def test_folders_with_nothing_visible_are_noted(tmp_path):
    touch(tmp_path, "nas/.DS_Store", "notes/a.txt", "disks/full/a.jpg")
    (tmp_path / "disks/usb").mkdir()
    assert sorted(walk(tmp_path, ["*.txt"]).empty) == ["disks/usb", "nas"]
    assert walk(tmp_path / "nas").empty == []


def test_a_folder_on_another_device_is_noted(tmp_path, monkeypatch):
    touch(tmp_path, "usb/inner/a.jpg", "home/b.jpg")
    real_stat = os.stat

    def stat(path, **options):
        status = real_stat(path, **options)
        moved = (*status[:2], status.st_dev + 1, *status[3:])
        return os.stat_result(moved) if str(path).startswith(f"{tmp_path}/usb") else status

    monkeypatch.setattr(os, "stat", stat)
    assert walk(tmp_path).mounts == ["usb"]


TREE = ["a.jpg", "b.png", "raw/a.jpg", "trip/raw/c.jpg", "trip/a.jpg", "trip/x/raw", "[1].jpg"]


@pytest.mark.parametrize(
    ("patterns", "left_out"),
    [
        (["a.jpg"], ["a.jpg", "raw/a.jpg", "trip/a.jpg"]),
        (["/a.jpg", "./b.*"], ["a.jpg", "b.png"]),
        (["raw"], ["raw/a.jpg", "trip/raw/c.jpg", "trip/x/raw"]),
        (["raw/"], ["raw/a.jpg", "trip/raw/c.jpg"]),
        (["trip/*.jpg"], ["trip/a.jpg"]),
        (["trip/**/*.jpg"], ["trip/a.jpg", "trip/raw/c.jpg"]),
        (["trip/**"], ["trip/a.jpg", "trip/raw/c.jpg", "trip/x/raw"]),
        (["trip/*", "!trip/raw"], ["trip/a.jpg", "trip/x/raw"]),
        (["trip", "!a.jpg"], ["trip/a.jpg", "trip/raw/c.jpg", "trip/x/raw"]),
        (["[!a].???"], ["b.png", "trip/raw/c.jpg"]),
        ([r"\[1].jpg", "raw?a.jpg", "[", "[z-a]", "", "/"], ["[1].jpg"]),
    ],
)
def test_patterns_work_as_in_gitignore(tmp_path, patterns, left_out):
    touch(tmp_path, *TREE)
    assert sorted(set(TREE) - walk(tmp_path, patterns).files.keys()) == left_out
    assert sorted(path for path in TREE if is_excluded(path, patterns)) == left_out


def test_an_excluded_link_is_not_followed(tmp_path):
    (tmp_path / "drive").symlink_to(tmp_path / "unplugged")
    assert walk(tmp_path, ["drive/"]).unreachable == []
    with pytest.raises(TypeError, match="list"):
        walk(tmp_path, "drive")


def test_walking_and_sniffing_load_nothing_heavy():
    program = "import sys; from kinhash.media import walk, kind_of; print(*sys.modules)"
    loaded = set(run_python("-c", program).stdout.split())
    assert "kinhash.media.walking" in loaded
    assert not {"numpy", "PIL", "av", "rawpy"} & loaded
