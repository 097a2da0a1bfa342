"""Real Ray clusters in a network namespace that has only loopback. The benchmark uses it too."""

import socket
import subprocess
from contextlib import contextmanager

from kinhash.distributed.privacy import NODE_OPTIONS, starting_privately

# With a namespace for processes too, none of Ray's can outlive the command.
_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
_THEN = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "$@"', "sh"]
# Ray takes about 20 s by default to give a node up.
_IMPATIENT = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 200,
    "health_check_failure_threshold": 3,
}


def isolating_prefix():
    """What to put before a command, or None where no namespace can be made."""
    for as_whom in ([], ["--map-root-user"]):
        prefix = [*_UNSHARE, *as_whom, *_THEN]
        try:
            subprocess.run([*prefix, "true"], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        return prefix
    return None


def require_isolation():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("Ray is started only in a network namespace with nothing but loopback.")


@contextmanager
def cluster_of(n_nodes):
    """Each node has one core."""
    require_isolation()
    with starting_privately():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
    try:
        add_node(cluster, no_monitor=True, _system_config=_IMPATIENT)
        for _ in range(n_nodes - 1):
            add_node(cluster)
        yield cluster
    finally:
        cluster.shutdown()


def add_node(cluster, **options):
    with starting_privately():
        return cluster.add_node(num_cpus=1, include_log_monitor=False, **NODE_OPTIONS, **options)
