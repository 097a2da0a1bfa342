"""What every descriptor shares."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence, Sized
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinhash._util.archive import Storable
from kinhash._util.batches import in_batches
from kinhash._util.threads import parallel_map, single_threaded_blas
from kinhash.media import ImageSource, Picture, read_picture

Features = NDArray[np.float32]  # (n_images, n_features)


class Descriptor(Storable, ABC):
    """Turns images into one view. An image's row never depends on the other images.

    It works as a scikit-learn transformer, but importing that would double the time of a search.
    A new descriptor gives `n_features` and `describe`, and is listed in `DESCRIPTORS` and in
    `kinhash._stored_classes`.

    Attributes
    ----------
    learns : bool
        Whether `fit` learns from its images.
    is_histogram : bool
        Whether a row holds shares, which a collection square-roots.
    has_mixed_units : bool
        Whether the columns differ in their units, so that a collection standardises them.
    weight : float
        The view's say beside other views, before anything is taught.
    images_a_task : int
        How many images one thread takes at a time.
    """

    learns: ClassVar[bool] = False
    is_histogram: ClassVar[bool] = False
    has_mixed_units: ClassVar[bool] = False
    weight: ClassVar[float] = 1
    images_a_task: ClassVar[int] = 32

    @property
    def revision(self) -> int:
        """Rises whenever the output changes, so that old rows are never mixed with new ones."""
        return 1

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The length of a row."""

    @abstractmethod
    def describe(self, pictures: Sequence[Picture]) -> Features:
        """Describe decoded pictures, on the calling thread.

        Parameters
        ----------
        pictures : sequence of ndarray of shape (height, width, 3), uint8
            At least one. Their sizes may differ.

        Returns
        -------
        ndarray of shape (n_pictures, n_features), float32
        """

    def fit(self, X: Iterable[ImageSource], y: object = None) -> Self:
        """Return self: most descriptors have nothing to learn from `X`, and all ignore `y`."""
        return self

    def transform(self, X: Iterable[ImageSource]) -> Features:
        """Decode and describe images, on all cores.

        Parameters
        ----------
        X : ndarray of shape (n_images, height, width, 3), or iterable of images
            An image is a uint8 array, a PIL image or a path.

        Returns
        -------
        ndarray of shape (n_images, n_features), float32
        """

        def describe_batch(images: list[ImageSource]) -> Features:
            return self.describe([read_picture(image) for image in images])

        batches = in_batches(map(loaded, checked_images(X)), self.images_a_task)
        rows = [np.empty((0, self.n_features), np.float32)]
        with single_threaded_blas():
            rows.extend(parallel_map(describe_batch, batches))
        return np.vstack(rows)

    def fit_transform(self, X: Iterable[ImageSource], y: object = None) -> Features:
        """Fit on `X`, then `transform` it. `y` is ignored."""
        if self.learns and not isinstance(X, Sized):
            X = list(checked_images(X))  # it is read twice, which an iterator cannot be
        return self.fit(X).transform(X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name. `deep` is for scikit-learn, and ignored."""
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **settings: Any) -> Self:
        """Change some of the constructor's arguments, and return self."""
        unknown = settings.keys() - self.get_params().keys()
        if unknown:
            raise ValueError(f"{type(self).__name__} has no setting {min(unknown)!r}.")
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({settings})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags())

    def __sklearn_is_fitted__(self) -> bool:
        return True


def checked_images(images: Iterable[ImageSource]) -> Iterable[ImageSource]:
    """Refuse a lone image, whose rows or letters would be taken for images."""
    is_one_array = isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in (3, 4)
    if is_one_array or isinstance(images, str | os.PathLike | Image.Image):
        raise TypeError("X must hold several images; for one image, pass [image].")
    return images


def loaded(source: ImageSource) -> ImageSource:
    """Make a PIL image read its file now. It does that lazily, which is not safe in threads."""
    if isinstance(source, Image.Image):
        source.load()
    return source
