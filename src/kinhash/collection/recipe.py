"""Settling how a collection's views and codes are made."""

from dataclasses import replace

from kinhash.collection.blobs import Blobs
from kinhash.collection.catalogue import Settings
from kinhash.descriptors import Descriptor, descriptor, expand_names
from kinhash.errors import CollectionError
from kinhash.hashers import make_hasher

DEFAULT_FEATURES = "dinov2"
DEFAULT_METHOD = "itq"
DEFAULT_BITS = 256


def settle(
    stored: Settings | None, features: str | list[str] | None, method: str | None, bits: int | None
) -> Settings:
    """Check what was asked for; what was not stays as it is stored, or takes its default.

    The result has no `descriptors` where the pictures have to be described anew.
    """
    if features is None:
        features = stored.features if stored else DEFAULT_FEATURES
    names = expand_names(features)
    descriptors = [descriptor(name) for name in names]
    method = (method or (stored.method if stored else DEFAULT_METHOD)).lower()
    hasher = make_hasher(method)
    if hasher.needs_supervision:
        raise ValueError(f"The method {method} needs labels or pairs, and this folder has none.")
    asked_bits = stored.asked_bits if bits is None and stored else bits
    most = hasher.most_bits(sum(one.n_features for one in descriptors))
    if asked_bits is not None and not (isinstance(asked_bits, int) and 1 <= asked_bits <= most):
        raise ValueError(
            f"bits must be from 1 to {most} for {method} on {', '.join(names)}, not {asked_bits}."
        )
    bits = asked_bits or min(DEFAULT_BITS, most)
    if stored and sorted(stored.features) == sorted(names):
        return replace(stored, method=method, bits=bits, asked_bits=asked_bits)
    return Settings(names, [one.revision for one in descriptors], "", method, bits, asked_bits)


def stored_descriptors(settings: Settings, blobs: Blobs, model_dir: str | None) -> list[Descriptor]:
    descriptors: list[Descriptor] = blobs.restore(settings.descriptors)
    if [one.revision for one in descriptors] != settings.revisions:
        raise CollectionError(
            "This collection's features were made by a different version of kinhash. Upgrade to it."
        )
    return with_weights_from(descriptors, model_dir or settings.model_dir)


def with_weights_from(descriptors: list[Descriptor], model_dir: str | None) -> list[Descriptor]:
    for one in descriptors:
        if "model_dir" in one.get_params():
            one.set_params(model_dir=model_dir)
    return descriptors
