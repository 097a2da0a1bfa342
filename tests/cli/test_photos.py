import http.server
import os
import re
import threading
import time
from unittest.mock import ANY

import numpy as np
import pytest
from helpers import contents, fill, framing, needs_any_name, path_of, run_python
from PIL import Image

from kinhash.cli.output import progress_bar

QUERY = f"photos/{path_of(1)}"


@pytest.fixture
def photos(kinhash, tmp_path):
    folder = fill(tmp_path / "photos", range(10))
    (folder / "bad.jpg").write_bytes(b"")
    assert kinhash("index", "photos", "--features", "classic", "--bits", 32, "--json").records == [
        {"added": 10, "updated": 0, "removed": 0, "unchanged": 0, "away": 0, "detached": 0}
        | {"skipped": [{"path": "bad.jpg", "reason": "the file is empty"}]}
    ]
    return folder


def test_search_and_info_as_json(kinhash, photos):
    records = kinhash("search", QUERY, f"photos/{path_of(2)}", "-k", 2, "--json").records
    assert records[0] == {"query": path_of(1), "path": path_of(1), "time": None, "id": ANY} | {
        "box": None,
        "is_source": True,
        "page": None,
        "away": False,
        "rank": 1,
        "distance": 0,
        "score": 1.0,
    }
    assert [record["path"] for record in records] == list(map(path_of, (1, 6, 2, 7)))
    (info,) = kinhash("info", "-C", photos, "--json").records
    assert (info["items"], info["bits"], info["method"]) == (10, 32, "kinhash")
    assert "gist384" in info["features"]


def test_results_go_to_stdout_and_messages_to_stderr(kinhash, photos):
    done = kinhash("index", photos)
    assert (done.status, done.err) == (0, "Skipped bad.jpg: the file is empty\n")
    assert done.out == "0 added, 0 updated, 0 removed, 10 unchanged, 1 skipped\n"
    assert kinhash("search", QUERY, "-k", 1).out.split() == ["1", "1.000", "0", path_of(1)]


def test_every_way_to_name_the_collection(kinhash, photos, monkeypatch):
    kinhash("index", photos, "--store", "store", "--features", "color-histogram")
    assert kinhash("info", "--store", "store", "--json").records[0]["bits"] == 256
    for arguments in (
        ["-C", photos, "search", QUERY],
        ["search", "-C", photos, path_of(1)],
        ["--store", "store", "search", QUERY],
    ):
        assert kinhash(*arguments, "--json").records[0]["path"] == path_of(1)
    monkeypatch.chdir(photos / "scene1")
    assert kinhash("search", "1.jpg", "--json").records[0]["query"] == path_of(1)
    assert kinhash("index", "--json").records[0]["unchanged"] == 10


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["index", "nowhere"], 1, "nowhere does not exist"),
        (["index", QUERY], 1, "not a folder"),
        (["index", "photos", "--bits", "many"], 2, "--bits"),
        (["index", "photos", "--bits", "5000"], 2, "bits must be"),
        (["index", "photos", "--method", "magic"], 2, "magic"),
        (["index", "photos", "--features", "gits"], 2, "gits"),
        (["index", "photos", "--features", "dinov2:100"], 2, "multiple of 14"),
        (["index", "photos", "--features", "dinov2", "--model-dir", "."], 1, "--features classic"),
        (["index", "photos", "--fast"], 2, "--fast"),
        (["search", "-C", "photos", "missing.jpg"], 1, "missing.jpg: no such file"),
        (["search", "photos/bad.jpg"], 1, "the file is empty"),
        (["search", QUERY, "-k", "0"], 2, "-k"),
        (["search", QUERY, "--sheet", "out.txt"], 2, "--sheet"),
        (["search", QUERY, "--sheet", "nowhere/out.png"], 1, "nowhere"),
        (["search", QUERY, "--sheet", f"photos/{path_of(2)}"], 1, "not an earlier sheet"),
        (["search", QUERY, "--sheet", QUERY, "--force"], 2, "one of the inputs"),
        (["search", QUERY, "-C", "photos", "-C", "other"], 2, "-C"),
        (["index", "photos", "-C", "other"], 2, "Name one folder"),
        (["search"], 2, "IMAGE"),
        (["info"], 1, "No collection"),
        (["info", "-C", "photos/scene1"], 1, "holds no collection"),
        (["demo", "photos"], 1, "already holds"),
        (["serach"], 2, "serach"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(kinhash, photos, arguments, status, cause):
    before = contents(photos.parent)
    done = kinhash(*arguments)
    assert (done.status, done.out, done.err.count("\n")) == (status, "", 1)
    assert cause in done.err
    assert contents(photos.parent) == before


def test_with_no_model_to_be_had_the_error_names_the_way_out(tmp_path):
    before = contents(folder := fill(tmp_path / "photos", [0]))
    offline = {"HF_HUB_OFFLINE": 1, "HF_HUB_CACHE": tmp_path / "hub", "KINHASH_MODEL_DIR": ""}
    done = run_python("-m", "kinhash", "index", folder, **offline)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert re.search("could not be downloaded.*--features classic", done.stderr)
    assert contents(folder) == before


def test_a_hub_that_refuses_gives_the_same_way_out_and_is_sent_no_token(tmp_path):
    requests = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["Authorization"]))
            self.send_error(403)

        do_GET = do_HEAD

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        done = run_python(
            *("-m", "kinhash", "index", fill(tmp_path / "photos", [0])),
            HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}",
            HF_HUB_CACHE=tmp_path / "hub",
            HF_HUB_OFFLINE=0,
            HF_TOKEN="secret",
            KINHASH_MODEL_DIR="",
        )
        hub.shutdown()
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 2)
    assert "--features classic" in done.stderr.splitlines()[1]
    assert {(path.rsplit("/")[-1], token) for path, token in requests} == {
        ("model.safetensors", None)
    }


def test_a_sheet_draws_the_query_and_its_results(kinhash, photos, tmp_path):
    (photos / path_of(0)).unlink()  # a result that is gone leaves a blank tile
    for _ in range(2):
        assert kinhash("search", QUERY, "--sheet", "out.png").status == 0
    sheet = np.asarray(Image.open(tmp_path / "out.png"), float)
    assert sheet.shape == (500, 1248, 3)
    expected = np.asarray(framing(1).resize((192, 154)), float)
    for left in (12, 228):
        assert np.abs(sheet[31:185, left : left + 192] - expected).mean() < 6


@needs_any_name
def test_a_name_stays_text(kinhash, photos):
    name = os.fsdecode(b"\x1b[31m[bold]\n\xff.jpg")
    framing(50).save(photos / name)
    kinhash("index", photos)
    assert kinhash("search", photos / name, "--json").records[0]["path"] == name
    line = kinhash("search", photos / name, "-k", 1, "--sheet", "out.png").out
    assert line.endswith(r"\x1b[31m[bold]\n\udcff.jpg" + "\n")


def test_the_bar_shows_rate_and_time_left(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar() as progress:
        for done in range(4):
            progress("Reading", done, 100)
            time.sleep(0.01)
    shown = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", capsys.readouterr().err)
    assert re.search(r"Reading .* 3 of 100, [1-9][\d.,]*/s, \d:\d\d:\d\d left", shown)


def test_the_demo_needs_no_download_and_finds_each_scene(tmp_path):
    offline = {"HF_HUB_OFFLINE": 1, "HF_HUB_CACHE": tmp_path / "hub"}
    done = run_python("-m", "kinhash", "demo", cwd=tmp_path, **offline)
    assert done.returncode == 0, done.stderr
    for scene in ("chelsea", "astronaut", "rocket"):
        assert len(re.findall(rf"^ +[1-4] .* {scene}-", done.stdout, re.MULTILINE)) == 4
    assert Image.open(tmp_path / "kinhash-demo" / "results.png").size == (1248, 744)


def test_unread_formats_are_summed_up_by_kind(kinhash, photos):
    for name in "abc":
        (photos / f"{name}.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    done = kinhash("index", photos)
    assert "Skipped 3 files, such as a.svg: SVG drawings are not read" in done.err.splitlines()
    assert len(kinhash("index", photos, "--json").records[0]["skipped"]) == 4
