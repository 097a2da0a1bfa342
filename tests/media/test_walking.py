import os
import time

from kinhash.media import walk


def touch(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(b"x")


def test_pictures_are_listed_and_debris_is_not(tmp_path):
    pictures = ["A.JPG", "trip/day 1/é.HeIc", "folder.jpg/b.png"]
    touch(tmp_path, *pictures, "notes.txt", "._A.JPG", ".cache/c.jpg", "@eaDir/t.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    listing = walk(tmp_path)
    assert sorted(listing.files) == sorted(pictures)
    assert listing.unreachable == []


def test_links_are_followed_once_and_loops_end(tmp_path):
    touch(tmp_path, "root/real/a.jpg", "outside/b.jpg")
    (tmp_path / "root/alias").symlink_to(tmp_path / "root/real")
    (tmp_path / "root/real/loop").symlink_to(tmp_path / "root")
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
