import os
import shutil
import time

import av
import httpx
import pytest
from helpers import fill, framing, photo

from kinhash import Collection
from kinhash.web import Server

TOKEN = "a-token-for-tests"


def write_video(path, codec):
    """Two seconds each of two scenes."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 5)
        stream.width, stream.height, stream.thread_count = 128, 96, 1
        for name in ["camera.png"] * 10 + ["coins.png"] * 10:
            container.mux(stream.encode(av.VideoFrame.from_image(photo(name).resize((128, 96)))))
        container.mux(stream.encode())


@pytest.fixture(scope="session")
def indexed(tmp_path_factory):
    """Twenty framings of five scenes, and files that are hard to serve."""
    folder = fill(tmp_path_factory.mktemp("web") / "photos", range(0, 140, 7))
    (odd := folder / "odd").mkdir()
    photo("brick.png").resize((96, 96)).save(odd / "<img src=x onerror=alert(1)>.png")
    photo("grass.png").resize((96, 96)).save(odd / "scan.tiff")
    photo("retina.jpg").resize((96, 96)).save(odd / "eye.png")
    shutil.copy(odd / "eye.png", folder / "=eye.png")
    (odd / "broken.jpg").write_bytes(b"\xff\xd8\xff and no more")
    write_video(odd / "clip.webm", "libvpx")
    write_video(odd / "old.avi", "mpeg4")
    Collection(folder).update(features="color-histogram,color-moments", bits=32)
    return folder


@pytest.fixture
def collection(indexed, tmp_path):
    return Collection(shutil.copytree(indexed, tmp_path / "photos"))


@pytest.fixture
def server(collection, tmp_path):
    with Server(collection, 0, TOKEN, tmp_path / "cache").in_background() as server:
        yield server


class Client(httpx.Client):
    def ids(self):
        return {card["path"]: card["id"] for card in self.get("items").json()["items"]}

    def finished(self, job):
        deadline = time.monotonic() + 60
        while (state := self.get("status").json()[job])["state"] == "running":
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return state


@pytest.fixture
def client(server):
    options = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "trust_env": False, "verify": False}
    with Client(base_url=f"{server.address}/api/", timeout=60, **options) as client:
        yield client


@pytest.fixture
def query(tmp_path):
    """A picture of scene 1 that is not in the collection."""
    framing(36).save(path := tmp_path / "query.jpg")
    return path


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser, server):
    """Opened by the link. Any error in the console, or request to another host, fails the test."""
    with browser.new_context() as context:
        page, troubles = context.new_page(), []
        own = (server.address, f"blob:{server.address}")
        page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(own) or troubles.append(sent.url))
        page.goto(server.link)
        yield page
    assert troubles == []
