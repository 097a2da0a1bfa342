"""Failures of a cluster."""

from kinhash.errors import KinhashError


class ClusterError(KinhashError):
    """A cluster cannot be reached, or cannot do the work."""


class ShardUnreachableError(ClusterError):
    """No replica of a shard answers."""


def last_line(error: BaseException) -> str:
    """Ray's messages hold whole tracebacks."""
    cause = getattr(error, "cause", None) or error
    return (str(cause).strip() or type(cause).__name__).splitlines()[-1].strip().rstrip(".")
