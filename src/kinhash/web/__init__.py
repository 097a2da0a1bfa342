"""The page and the HTTP API of `kinhash serve`: a thin front over `Collection`."""

from kinhash.web.app import create_app
from kinhash.web.server import Server

__all__ = ["Server", "create_app"]
