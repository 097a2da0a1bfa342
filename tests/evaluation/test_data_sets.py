import os
import pickle

import numpy as np
import pytest
from data_sets import cifar, features_for, write_dat
from numpy.testing import assert_allclose, assert_array_equal

from kinhash.errors import DataError
from kinhash.evaluation import load_cifar10, load_cifar100, load_nuswide


@pytest.mark.parametrize("pickled", [None, 2, 4, 5])
def test_cifar_in_each_layout(tmp_path, pickled):
    for n_classes, load, n_train in [(10, load_cifar10, 25), (100, load_cifar100, 5)]:
        images, labels = cifar(tmp_path / f"cifar-{n_classes}-batches", n_classes, pickled, 5)
        found = load(tmp_path)
        assert_array_equal(found.images, images)
        assert (found.labels.tolist(), found.n_train) == (labels.tolist(), n_train)
    assert_array_equal(load_cifar100(tmp_path / "cifar-100-batches", fine=True).labels, labels + 50)


def test_the_opcodes_that_python_2_wrote(tmp_path):
    pixels = bytes(range(256)) * 12
    batch = (
        (
            b"\x80\x02}(U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
            b"(K\x01K\x01M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
            b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T\x00\x0c\x00\x00"
        )
        + pixels
        + b"tbU\x0dcoarse_labels]K\x07au."
    )
    for name in ("train", "test"):
        (tmp_path / name).write_bytes(batch)
    found = load_cifar100(tmp_path)
    assert (found.labels.tolist(), found.images[0].transpose(2, 0, 1).tobytes()) == ([7, 7], pixels)


def test_a_pickle_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    for name in ("train", "test"):
        (tmp_path / name).write_bytes(pickle.dumps({b"data": Trap()}))
    with pytest.raises(DataError, match=r"asks to run .*mkdir"):
        load_cifar100(tmp_path)
    assert not (tmp_path / "sprung").exists()


def test_a_missing_or_cut_data_set_is_named(tmp_path):
    for load in (load_cifar10, load_nuswide):
        with pytest.raises(DataError, match="does not hold"):
            load(tmp_path)
    cifar(tmp_path / "c", 100, per_file=2)
    os.truncate(tmp_path / "c" / "test.bin", 4000)
    with pytest.raises(DataError, match=r"test\.bin is cut short"):
        load_cifar100(tmp_path / "c")


@pytest.mark.parametrize("split_features", [True, False])
def test_the_full_nuswide_layout(tmp_path, split_features):
    tags = np.random.default_rng(0).random((30, 3)) < 0.4
    features, names = features_for(tags, 73), np.array([f"actor\\{n}.jpg\n" for n in range(30)])
    (labels := tmp_path / "Groundtruth" / "TrainTestLabels").mkdir(parents=True)
    for split, rows in {"Train": slice(20), "Test": slice(20, 30)}.items():
        for concept, column in zip(("lake", "sky", "sun"), tags[rows].T, strict=True):
            lines = np.where(column, "1\r\n", "-1130179\r\n" if concept == "lake" else "0\r\n")
            (labels / f"Labels_{concept}_{split}.txt").write_text("".join(lines), newline="")
        (tmp_path / f"{split}Imagelist.txt").write_text("".join(names[rows]))
        if split_features:
            write_dat(
                tmp_path / "Low_Level_Features" / f"{split}_Normalized_EDH.dat", features[rows]
            )
    if not split_features:
        write_dat(tmp_path / "Low_Level_Features" / "Normalized_EDH.dat", features[::-1])
        (tmp_path / "Imagelist.txt").write_text("".join(f"C:\\Flickr\\{n}" for n in names[::-1]))
    found = load_nuswide(tmp_path, ["EDH"])
    assert (found.concepts, found.n_train) == (["lake", "sky", "sun"], 20)
    assert_array_equal(found.tags, tags)
    assert_allclose(found.views["EDH"], features, atol=1e-6)
    with pytest.raises(DataError, match=r"Train_Normalized_WT\.dat is missing"):
        load_nuswide(tmp_path, ["WT"])
