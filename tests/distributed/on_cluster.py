"""Tests that start Ray, and so refuse to run outside a namespace. `test_cluster.py` runs them.

They share one cluster of two nodes, and the destructive ones come last.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, closing
from copy import copy
from pathlib import Path

import numpy as np
import pytest
from colour_words import write_swatches
from distributed.isolation import cluster_of, require_isolation
from helpers import PROJECT, SCENES, fill, path_of, photo, state_of
from media.test_video import write_video
from numpy.testing import assert_array_equal
from PIL import Image

import kinhash
from kinhash import Collection, HammingIndex, KinhashError, VectorIndex
from kinhash.collection.ingest import filling
from kinhash.collection.ingest.executor import LocalExecutor
from kinhash.collection.ingest.makers import ViewMaker
from kinhash.collection.ingest.reading import Job, Reader
from kinhash.collection.store import columns
from kinhash.collection.store.blobs import Blobs
from kinhash.collection.store.store import Store
from kinhash.distributed import (
    ClusterError,
    ShardedIndex,
    ShardUnreachableError,
    indexing,
    reading_on,
)
from kinhash.errors import ModelUnavailableError
from kinhash.media import Stamp

require_isolation()
N_BITS = 12  # few, so that ties are everywhere
RNG = np.random.default_rng(0)
QUERIES, REAL_QUERIES = RNG.integers(256, size=(9, 2), dtype=np.uint8), RNG.normal(size=(9, 12))
EXAMPLES = re.findall(r"```py\n(.*?)```", (PROJECT / "docs/scaling.md").read_text("utf-8"), re.S)

ON_ITS_OWN = """
import kinhash
with kinhash.distributed.reading_on("local") as read_all:
    print(kinhash.Collection(".").update(features="classic", read_all=read_all).added)
    import psutil
    for child in [me := psutil.Process(), *me.children(recursive=True)]:
        try:
            assert not any(word.endswith("dashboard.py") for word in child.cmdline())
            print(*(c.laddr.ip for c in child.net_connections() if c.status == "LISTEN"))
        except psutil.NoSuchProcess:
            pass
"""


def test_local_is_quiet_and_listens_only_on_loopback(tmp_path):
    command = [sys.executable, "-c", ON_ITS_OWN]
    done = subprocess.run(command, cwd=fill(tmp_path, range(4)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    added, *addresses = done.stdout.split()
    assert added == "4"
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
    assert [line for line in done.stderr.splitlines() if "authentication token" not in line] == []


def test_a_wrong_address_fails_at_once():
    with pytest.raises(ClusterError, match="refused"), reading_on("127.0.0.1:9"):
        pass
    with pytest.raises(ValueError, match="HOST:PORT"), reading_on("nonsense"):
        pass


def test_ray_never_starts_itself():
    with pytest.raises(ClusterError, match="has been closed"):
        next(indexing.ClusterExecutor().read(Reader(Path(), {}, {}), [Job("a.jpg")]))


@pytest.fixture(scope="module")
def workers_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("workers")


@pytest.fixture(scope="module")
def cluster(workers_folder):
    with chdir(workers_folder), cluster_of(2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def read_all(cluster):
    with reading_on(cluster.address) as read_all:
        yield read_all


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = fill(tmp_path_factory.mktemp("pictures"), range(60))
    shots = [photo(name).resize((96, 64)) for name in SCENES for _ in range(24)]
    shutil.copy(write_video(folder / "a.mp4", shots), folder / "copy.mp4")
    write_video(folder / "b.mp4", shots[::-1])
    shutil.copy(folder / path_of(0), folder / "copy.jpg")
    (folder / "cut.jpg").write_bytes((folder / path_of(1)).read_bytes()[:200])
    (folder / "notes.txt").write_text("not a picture")
    return folder


def all_of(collection):
    table = columns.Table(Store(collection.store).manifest(), Blobs(collection.store))
    opened = [table[column.name] for column in table.manifest.columns]
    arrays = {one.name: (one.ids.tolist(), one.take(one.ids).tobytes()) for one in opened}
    return state_of(collection) | arrays


def test_words_and_pieces_are_described_as_they_are_here(read_all, colour_model, tmp_path):
    folder = write_swatches(tmp_path / "photos")
    panorama = Image.new("RGB", (256, 64), "yellow")
    panorama.paste("blue", (0, 0, 64, 64))
    panorama.save(folder / "panorama.png")
    local = Collection(folder, store=tmp_path / "local", model_dir=colour_model)
    spread = Collection(folder, store=tmp_path / "spread", model_dir=colour_model)
    local.update(features="color-moments", words=True, method="lsh")
    spread.update(features="color-moments", words=True, method="lsh", read_all=read_all)
    assert spread.search(text="blue")[0].path == "panorama.png"
    assert spread.search(text="blue") == local.search(text="blue")


@pytest.fixture(scope="module")
def check_against_local(folder, tmp_path_factory, read_all):
    def fresh():
        return Collection(folder, store=tmp_path_factory.mktemp("store"))

    local = fresh()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "ITEMS_A_RUN", 16)  # how a product rounds depends on its size
        expected_report = local.update(features="classic")
    assert [skipped.path for skipped in expected_report.skipped] == ["cut.jpg"]

    def check(is_doomed, also_kill=()):
        """The first worker for whose job `is_doomed` holds dies, with the job half done."""
        spread, stored_midway = fresh(), []
        grave = spread.store.with_suffix(".grave")

        def read_or_die(reader, jobs):
            from kinhash.distributed.indexing import _read_some

            reports = _read_some(reader, jobs)
            if is_doomed([job.path for job in jobs]) and not grave.exists():
                grave.touch()
                for pid in (*also_kill, os.getpid()):
                    os.kill(pid, signal.SIGKILL)
            return reports

        def progress(stage, done, total):
            if (stage, done) == ("Reading", 8):
                stored_midway.append(spread.info().items)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(indexing, "_read_some", read_or_die)
            patch.setattr(indexing, "_is_worth_sending", lambda *_: True)
            patch.setattr(indexing, "_RUNS_A_TASK", 1)
            patch.setattr(columns, "ITEMS_A_RUN", 16)
            patch.setattr(filling, "CHECKPOINT_SECONDS", 0.0)
            report = spread.update(features="classic", read_all=read_all, progress=progress)
        assert grave.exists()
        assert report == expected_report
        assert 0 < stored_midway[0] < spread.info().items
        assert all_of(spread) == all_of(local)
        assert spread.update(bits=64, read_all=NeverReading()).unchanged == report.added

    return check


class NeverReading(LocalExecutor):
    def read(self, *_):
        pytest.fail("a file was taken for changed")


def test_a_new_column_is_filled_on_the_cluster(folder, tmp_path, read_all):
    local, spread = (Collection(folder, store=tmp_path / name) for name in "ab")
    for collection, executor in ((local, None), (spread, read_all)):
        collection.update(features="color-moments")
        collection.update(features="color-moments,color-histogram", read_all=executor)
    assert all_of(spread) == all_of(local)


def test_a_run_whose_worker_is_killed_equals_a_local_run(check_against_local, capfd):
    halfway = path_of(22)
    check_against_local(lambda paths: halfway in paths)
    assert capfd.readouterr().out == ""


@pytest.fixture
def read_apart(read_all, tmp_path, workers_folder, monkeypatch):
    """Reads a path that leads to one folder here and to another on the workers, as mounts can."""
    monkeypatch.chdir(fill(tmp_path, [0]))
    shutil.rmtree(workers_folder / "scene0", ignore_errors=True)

    def read(descriptor=None):
        makers = {"view": ViewMaker(descriptor or kinhash.descriptor("color-moments"))}
        reader = Reader(Path("/proc/self/cwd"), makers, {})
        with closing(read_all.read(reader, [Job(path_of(0))])) as readings:
            return list(readings)

    return read


def test_a_worker_without_the_folder_is_an_error(read_apart):
    with pytest.raises(ClusterError, match=r"cannot read .*0\.jpg.*no such file.*same path"):
        read_apart()


def test_a_worker_with_another_file_is_an_error(read_apart, workers_folder):
    fill(workers_folder, [5]).joinpath(path_of(5)).rename(workers_folder / path_of(0))
    with pytest.raises(ClusterError, match="size differs"):
        read_apart()


def test_stamps_are_the_drivers(read_apart, workers_folder):
    os.utime(fill(workers_folder, [0]) / path_of(0), (1, 1))
    (reading,) = read_apart()
    assert reading.record.stamp == Stamp.of_file(path_of(0))
    assert len(reading.items) == 1


def test_a_workers_own_error_arrives_as_it_is(read_apart, workers_folder):
    fill(workers_folder, [0])
    with pytest.raises(ModelUnavailableError, match=r"^There is no model"):
        read_apart(kinhash.descriptor("dinov2").set_params(model_dir=str(workers_folder)))


def codes(count):
    return RNG.integers(256, size=(count, 2), dtype=np.uint8)


class Twins:
    """A sharded index and a local one, given the same calls."""

    def __init__(self, sharded):
        self.sharded, self.local = sharded, HammingIndex(N_BITS)

    def change(self, method, *arguments):
        for index in (self.sharded, self.local):
            getattr(index, method)(*arguments)

    def compare(self, allowed=None):
        assert len(self.sharded) == len(self.local)
        for method, *arguments in [
            ("search", QUERIES, 25),
            ("search", QUERIES, 10**6),
            ("search", QUERIES[:0], 3),
            ("search_real", REAL_QUERIES, 25),
            ("within", QUERIES, 2),
            ("within", QUERIES[:0], 2),
        ]:
            found = getattr(self.sharded, method)(*arguments, allowed=allowed)
            expected = getattr(self.local, method)(*arguments, allowed=allowed)
            assert type(found) is type(expected)
            for ours, theirs in zip(found, expected, strict=True):
                assert_array_equal(ours, theirs, strict=True)


@pytest.fixture(scope="module")
def twins(read_all):
    with ShardedIndex(N_BITS) as sharded:
        assert sharded.n_shards == 2
        yield Twins(sharded)


def signal_replica(replica, number=signal.SIGKILL):
    import ray

    os.kill(pid := ray.get(replica.actor.__ray_call__.remote(lambda _: os.getpid())), number)
    return pid


def test_the_sharded_index_equals_the_local_one(twins):
    twins.compare()
    for count in (1, 0, 3000):
        twins.change("add", codes(count))
        twins.compare()
    twins.change("remove", gone := RNG.permutation(3001)[:2800])
    twins.change("add", codes(700), gone[:700])  # ids that come back, and in no order
    twins.change("add", codes(301))
    for allowed in (None, [], {3002, 3003, 99_999}, gone[:50], RNG.random(4000) < 0.9):
        twins.compare(allowed)


def test_bad_input_meets_the_same_errors(twins):
    twins.change("add", codes(200), np.arange(5000, 5200))
    n_near = len(twins.local.within(QUERIES, 3).ids)
    for call in [
        lambda index: index.add(codes(2).astype(int)),
        lambda index: index.add(codes(2)[:, :1]),
        lambda index: index.add(codes(2), [7000]),
        lambda index: index.add(codes(2), [7000, 7000]),
        lambda index: index.add(codes(2), [7000, 5000]),
        lambda index: index.remove([5000, 7000]),
        lambda index: index.remove([1.5]),
        lambda index: index.search(QUERIES[0]),
        lambda index: index.search(QUERIES, 0),
        lambda index: index.search(QUERIES, allowed=np.ones(3, bool)),
        lambda index: index.search_real(REAL_QUERIES * np.nan),
        lambda index: index.within(QUERIES, -1),
        lambda index: index.within(QUERIES, 3, max_results=1),
        lambda index: index.within(QUERIES, 3, max_results=n_near - 1),  # no shard has so many
    ]:
        with pytest.raises((TypeError, ValueError)) as expected:
            call(twins.local)
        with pytest.raises(expected.type, match=f"^{re.escape(str(expected.value))}$"):
            call(twins.sharded)
    twins.compare()


def test_a_saved_index_opens_with_its_ids_and_goes_on(twins, tmp_path):
    twins.change("add", codes(3), [-5, -6, -7])
    twins.change("remove", [-5, -7])
    twins.sharded.save(tmp_path / "saved")
    with ShardedIndex.open(tmp_path / "saved", n_replicas=1) as opened:
        again = Twins(opened)
        again.local = copy(twins.local)
        again.change("add", codes(33))
        again.compare()
    twins.change("remove", [-6])


def test_vectors_are_sharded_saved_and_opened(read_all, tmp_path):
    X = RNG.normal(size=(301, 6))
    local = VectorIndex(6, "euclidean")
    with ShardedIndex(n_features=6, metric="euclidean", n_replicas=1) as sharded:
        for index in (local, sharded):
            index.add(X, 1000 - np.arange(301))
            index.remove([1000, 900])
        with pytest.raises(ValueError, match="NaN"):
            sharded.add(np.vstack([X[0], X[1] * np.nan]))
        with pytest.raises(TypeError, match="holds vectors"):
            sharded.within(X, 1)
        sharded.save(tmp_path / "saved")
    with ShardedIndex.open(tmp_path / "saved", n_replicas=1) as opened:
        assert (len(opened), opened.metric) == (299, "euclidean")
        for allowed in (None, [999, 900, 800]):
            found, expected = (one.search(X[:9], 5, allowed=allowed) for one in (opened, local))
            assert_array_equal(found.ids, expected.ids)
            assert found.scores == pytest.approx(expected.scores)

    content = bytearray((tmp_path / "saved").read_bytes())
    content[-1000] ^= 1
    (tmp_path / "saved").write_bytes(content)
    with pytest.raises(KinhashError, match="is damaged"):
        ShardedIndex.open(tmp_path / "saved", n_replicas=1)


def test_the_index_outlives_each_replica_in_turn(twins):
    shard = twins.sharded._shards[0]
    first, second = shard.replicas
    signal_replica(first)
    twins.compare()
    twins.change("add", codes(50))  # while the copy may be on its way
    signal_replica(second)
    twins.change("add", codes(50))
    twins.compare()


def test_replicas_are_on_different_nodes(twins):
    import ray

    def node_of(replica):
        ask = replica.actor.__ray_call__.remote
        return ray.get(ask(lambda _: ray.get_runtime_context().get_node_id()))

    for shard in twins.sharded._shards:
        assert [node_of(one) for one in shard.replicas] == [one.node for one in shard.replicas]
        assert len({one.node for one in shard.replicas}) == 2


def test_the_examples_run(read_all, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path / "Pictures", range(4))
    monkeypatch.setattr("kinhash.distributed.connection._connection.address", None)  # share ours
    exec("\n".join(EXAMPLES), names := {})
    assert names["report"].added == 4
    assert names["found"].ids[:, 0].tolist() == [0, 1, 2]


def test_a_run_and_an_index_outlive_a_node(check_against_local, cluster, twins, capfd):
    import ray

    (node,) = cluster.worker_nodes
    doomed, pids = node.node_id, [process.pid for _, process in node.live_processes()]
    check_against_local(lambda _: ray.get_runtime_context().get_node_id() == doomed, pids)
    twins.compare()  # perhaps before Ray has given the node up
    deadline = time.monotonic() + 60
    while sum(node["Alive"] for node in ray.nodes()) > 1:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    twins.compare()
    assert capfd.readouterr().out == ""


def test_an_unreachable_shard_is_an_error(twins):
    twins.compare()
    shard = twins.sharded._shards[1]
    pids = [signal_replica(replica, signal.SIGSTOP) for replica in shard.replicas]
    shard.timeout, patient = 0.1, shard.timeout
    with pytest.raises(ShardUnreachableError, match="Shard 1 did not answer"):
        twins.sharded.search(QUERIES)
    shard.timeout = patient
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    with pytest.raises(ShardUnreachableError):
        twins.sharded.add(codes(2))
    for call in (twins.sharded.search, twins.sharded.add, lambda q: twins.sharded.within(q, 1)):
        with pytest.raises(ShardUnreachableError, match="Shard 1 has no replica left"):
            call(QUERIES)
