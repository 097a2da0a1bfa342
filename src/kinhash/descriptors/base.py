"""What every descriptor shares."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin

from kinhash._archive import Storable
from kinhash._threads import parallel_map, single_threaded_blas
from kinhash.media import ImageSource, Picture, read_picture

Features = NDArray[np.float32]  # (n_images, n_features)


class Descriptor(Storable, TransformerMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Turns images into one view. An image's row never depends on the other images."""

    revision: ClassVar[int] = 1  # rises when the output changes, so old views are never mixed in
    learns: ClassVar[bool] = False  # from the images given to `fit`
    is_histogram: ClassVar[bool] = False
    has_mixed_units: ClassVar[bool] = False
    weight: ClassVar[float] = 1  # its say beside other views, before anything is taught
    images_a_task: ClassVar[int] = 32

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The length of a row."""

    @abstractmethod
    def describe(self, pictures: Sequence[Picture]) -> Features:
        """Describe decoded pictures of any sizes, on the calling thread."""

    def fit(self, X: Iterable[ImageSource], y: object = None) -> Self:
        """Most descriptors have nothing to learn."""
        return self

    def transform(self, X: Iterable[ImageSource]) -> Features:
        """Describe a uint8 array (n, h, w, 3), PIL images or paths, on all cores."""
        sources = iter(checked_images(X))
        tasks = iter(lambda: [loaded(one) for one in islice(sources, self.images_a_task)], [])
        rows = parallel_map(lambda task: self.describe([read_picture(one) for one in task]), tasks)
        with single_threaded_blas():
            return np.vstack([np.empty((0, self.n_features), np.float32), *rows])

    def __sklearn_is_fitted__(self) -> bool:
        return True


def checked_images(images: Iterable[ImageSource]) -> Iterable[ImageSource]:
    """Refuse a lone image, whose rows or letters would be taken for images."""
    lone_array = isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in (3, 4)
    if lone_array or isinstance(images, str | os.PathLike | Image.Image):
        raise TypeError("X must hold several images; for one image, pass [image].")
    return images


def loaded(source: ImageSource) -> ImageSource:
    """A PIL image reads its file lazily, which two threads must not do at once."""
    if isinstance(source, Image.Image):
        source.load()
    return source
