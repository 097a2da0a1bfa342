"""Codes to neighbours: exact search by Hamming distance."""

from kinhash.index.hamming import HammingIndex, Neighbours

__all__ = ["HammingIndex", "Neighbours"]
