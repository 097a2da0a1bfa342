"""What is refused before Ray would start."""

import sys

import pytest

from kinhash import KinhashError
from kinhash.distributed import ShardedIndex, reading_on


@pytest.fixture(autouse=True)
def _no_ray(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)


def test_the_missing_extra_is_named():
    with pytest.raises(KinhashError, match="extra `ray`"), reading_on("local"):
        pass
    with pytest.raises(KinhashError, match="extra `ray`"):
        ShardedIndex(32)


@pytest.mark.parametrize("name", ["n_bits", "n_shards", "n_replicas", "n_threads", "timeout"])
def test_settings_must_be_positive(name):
    with pytest.raises(ValueError, match=name):
        ShardedIndex(**{"n_bits": 32, name: 0})
