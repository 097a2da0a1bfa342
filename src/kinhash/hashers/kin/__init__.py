"""KinHash, the default hasher. docs/kinhash.md explains the method."""
