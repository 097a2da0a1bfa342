"""What DINOv2's reduced size costs: exact search on CIFAR-100, by the collection's score."""

import argparse
import time
from pathlib import Path

import numpy as np
from harness import machine, print_header, print_row

import kinhash
from kinhash.evaluation import load_cifar100
from kinhash.hashers.core.linalg import unit_rows


def precision(features, labels):
    cosines = unit_rows(features) @ unit_rows(features).T
    np.fill_diagonal(cosines, -np.inf)
    return (labels[np.argsort(-cosines, axis=1)[:, :10]] == labels[:, None]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cifar", type=Path, help="a folder with CIFAR-100")
    images, labels, n_train = load_cifar100(parser.parse_args().cifar, fine=True)
    images = images[n_train:][:1000]
    labels = labels[n_train:][:1000]
    print(machine(), "\n")
    print_header("Descriptor", "Images a second", "Precision@10")
    for title, descriptor, centred in [
        ("`dinov2`", kinhash.descriptor("dinov2"), True),
        ("The central square, at 168 pixels", kinhash.descriptor("dinov2", size=168), True),
        ("`dinov2:224`", kinhash.descriptor("dinov2:224"), True),
        (
            "The usual recipe's features and cosine",
            kinhash.descriptor("dinov2:224", quantize=False),
            False,
        ),
    ]:
        descriptor.fit(images)
        start = time.perf_counter()
        features = descriptor.transform(images)
        rate = len(images) / (time.perf_counter() - start)
        features -= centred * features.mean(axis=0)
        print_row(title, f"{rate:.0f}", f"{precision(features, labels):.3f}")


if __name__ == "__main__":
    main()
