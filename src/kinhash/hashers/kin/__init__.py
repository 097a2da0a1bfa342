"""KinHash, the default hasher. docs/kinhash.md explains the method."""

from kinhash.hashers.kin.hasher import KinHash

__all__ = ["KinHash"]
