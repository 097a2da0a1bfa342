"""Settling how a collection's views and codes are made."""

from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

from kinhash.collection.blobs import Blobs
from kinhash.collection.settings import (
    DEFAULT_BITS,
    DEFAULT_FEATURES,
    DEFAULT_METHOD,
    Settings,
    ViewForm,
)
from kinhash.descriptors import descriptor, expand_names
from kinhash.errors import CollectionError

if TYPE_CHECKING:
    from kinhash.descriptors import Descriptor


def with_features(stored: Settings | None, features: str | list[str] | None) -> Settings:
    """The stored settings or, for other features, new ones that have no `descriptors` yet."""
    if features is None:
        features = stored.features if stored else DEFAULT_FEATURES
    names = expand_names(features)
    if stored and sorted(stored.features) == sorted(names):
        return stored
    descriptors = [descriptor(name) for name in names]
    forms = [
        ViewForm(d.n_features, d.weight, d.is_histogram, d.has_mixed_units) for d in descriptors
    ]
    fresh = replace(new_settings(names, forms), revisions=[one.revision for one in descriptors])
    kept = ("method", "asked_bits", "exclude", "model_dir")
    return replace(fresh, **{name: getattr(stored or fresh, name) for name in kept})


def new_settings(features: list[str], forms: list[ViewForm]) -> Settings:
    return Settings(features, forms, DEFAULT_METHOD, DEFAULT_BITS, None)


def with_codes(settings: Settings, method: str | None, bits: int | None) -> Settings:
    """Check what was asked for; what was not stays as it is."""
    from kinhash.hashers import make_hasher

    hasher = make_hasher(method := (method or settings.method).lower())
    if hasher.needs_supervision:
        raise ValueError(
            f"The method {method} needs labels or pairs from the start. Use kinhash, and teach it."
        )
    asked = settings.asked_bits if bits is None else bits
    most = hasher.most_bits(sum(form.width for form in settings.forms))
    if asked is not None and not (isinstance(asked, Integral) and 1 <= asked <= most):
        features = ", ".join(settings.features)
        raise ValueError(f"bits must be from 1 to {most} for {method} on {features}, not {asked}.")
    asked = asked and int(asked)
    return replace(settings, method=method, bits=asked or min(DEFAULT_BITS, most), asked_bits=asked)


def stored_descriptors(
    settings: Settings, blobs: Blobs, model_dir: str | None = None
) -> list["Descriptor"]:
    descriptors: list[Descriptor] = blobs.restore(settings.descriptors or "")
    if [one.revision for one in descriptors] != settings.revisions:
        raise CollectionError(
            "This collection's features were made by a different version of kinhash. Upgrade to it."
        )
    return with_weights_from(descriptors, settings.model_dir if model_dir is None else model_dir)


def with_weights_from(descriptors: list["Descriptor"], model_dir: str | None) -> list["Descriptor"]:
    for one in descriptors:
        if "model_dir" in one.get_params():
            one.set_params(model_dir=model_dir)
    return descriptors
