"""Small data sets in the official layouts."""

import pickle

import numpy as np
from helpers import framing


def cifar(folder, n_classes=10, pickled=None, per_file=60):
    """Write CIFAR-10 or CIFAR-100 from five scenes; return the images and the scenes."""
    ten = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    names = ten if n_classes == 10 else ["train", "test"]
    scenes = np.arange(per_file * len(names)) % 5
    images = np.stack([framing(n).resize((32, 32)) for n in range(len(scenes))])
    planes = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    labels = (
        {"labels": scenes}
        if n_classes == 10
        else {"coarse_labels": scenes, "fine_labels": scenes + 50}
    )
    folder.mkdir(parents=True)
    for name, rows in zip(names, np.split(np.arange(len(images)), len(names)), strict=True):
        if pickled:
            batch = {key.encode(): value[rows].tolist() for key, value in labels.items()}
            (folder / name).write_bytes(pickle.dumps(batch | {b"data": planes[rows]}, pickled))
        else:
            np.column_stack([*labels.values(), planes])[rows].astype(np.uint8).tofile(
                folder / f"{name}.bin"
            )
    return images, scenes


def write_dat(path, matrix):
    """With the trailing space and the line ends that the official files may have."""
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, matrix, fmt="%.2f", newline=" \r\n")


def features_for(tags, width, seed=0):
    rng = np.random.default_rng([seed, width])
    return (
        tags @ rng.normal(size=(tags.shape[1], width)) + rng.normal(size=(len(tags), width))
    ).round(2)
