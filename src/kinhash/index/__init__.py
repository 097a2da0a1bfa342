"""Codes to neighbours: exact search by Hamming distance."""

from kinhash.index.hamming import HammingIndex
from kinhash.index.results import Ball, Neighbours, Pairs, Scored

__all__ = ["Ball", "HammingIndex", "Neighbours", "Pairs", "Scored"]
