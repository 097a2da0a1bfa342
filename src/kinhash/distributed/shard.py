"""One shard: a `HammingIndex` in each of several Ray actors, which stand in for each other."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from kinhash.distributed.connection import require_connection, working_nodes
from kinhash.distributed.errors import ShardUnreachableError, last_line
from kinhash.index import HammingIndex


class _Holder:
    """The actor. Ray runs one caller's calls in order, so a search sees every earlier change."""

    def __init__(self, index: HammingIndex) -> None:
        self.index = index

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return getattr(self.index, method)(*arguments, **options)

    def copy(self) -> HammingIndex:
        return self.index


@dataclass(eq=False)
class Replica:
    actor: Any
    node: str
    started: Any  # a reference that is ready once the actor is, or has failed


@dataclass
class Call:
    method: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def send_to(self, replica: Replica) -> Any:
        return replica.actor.call.remote(self.method, *self.arguments, **self.options)


Sent = tuple[Replica, Any]


class Shard:
    """Sending and waiting are separate, so that all shards work at once."""

    def __init__(self, number: int, empty: HammingIndex, n_replicas: int, timeout: float) -> None:
        self.number, self.n_replicas, self.timeout = number, n_replicas, timeout
        self.replicas: list[Replica] = []
        self._trouble = "it was closed"
        for _ in range(n_replicas):
            self._start_replica(empty)

    def ask(self, call: Call) -> Sent:
        """Replicas take turns, so that the loss of any is soon noticed."""
        import ray

        self.check()
        self.replicas.append(self.replicas.pop(0))
        ready = (one for one in self.replicas if ray.wait([one.started], timeout=0)[0])
        return (replica := next(ready, self.replicas[0])), call.send_to(replica)

    def answer(self, call: Call, sent: Sent) -> Any:
        import ray

        silent = []
        while True:
            replica, reference = sent
            try:
                answer = ray.get(reference, timeout=self.timeout)
                break
            except (ray.exceptions.GetTimeoutError, ray.exceptions.ActorUnavailableError):
                silent.append(replica)  # it may come back, and may hold the last copy
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None  # the index's own refusal
            except ray.exceptions.RayError as error:
                self._drop(replica, last_line(error))
            self.check()
            if not (others := [one for one in self.replicas if one not in silent]):
                raise ShardUnreachableError(
                    f"Shard {self.number} did not answer within {self.timeout:g} s. "
                    "Try again, or raise timeout."
                )
            sent = others[0], call.send_to(others[0])
        for replica in silent:  # another has answered, so the fault was not the question's
            self._drop(replica, "it did not answer")
        self._restore_from(sent[0])
        return answer

    def tell(self, call: Call) -> list[Sent]:
        return [(replica, call.send_to(replica)) for replica in self.replicas]

    def confirm(self, sent: list[Sent]) -> None:
        """A replica that missed a change must never answer again. A slow one has it queued."""
        import ray

        healthy = None
        for replica, reference in sent:
            try:
                ray.get(reference, timeout=self.timeout)
                healthy = replica
            except ray.exceptions.GetTimeoutError:
                continue
            except ray.exceptions.RayError as error:
                self._drop(replica, last_line(error))
        if healthy:
            self._restore_from(healthy)

    def check(self) -> None:
        if not self.replicas:
            raise ShardUnreachableError(
                f"Shard {self.number} has no replica left ({self._trouble}), so no answer would "
                "be whole. Build the index again."
            )
        require_connection()

    def close(self, reason: str) -> None:
        for replica in list(self.replicas):
            self._drop(replica, reason)

    def _drop(self, replica: Replica, reason: str) -> None:
        import ray

        self.replicas.remove(replica)
        self._trouble = reason
        if ray.is_initialized():
            ray.kill(replica.actor)

    def _restore_from(self, healthy: Replica) -> None:
        """In the background: the copy goes from actor to actor, and later changes queue up."""
        while len(self.replicas) < self.n_replicas:
            self._start_replica(healthy.actor.copy.remote())

    def _start_replica(self, index: Any) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        nodes, taken = list(working_nodes()), Counter(one.node for one in self.replicas)
        first = self.number % len(nodes)
        node = min(nodes[first:] + nodes[:first], key=taken.__getitem__)
        # It reserves no core, so that there is room for it on a cluster that has shrunk.
        # Ray places such an actor at random unless the affinity is hard.
        place: Any = NodeAffinitySchedulingStrategy(node, soft=False)
        actor: Any = (
            ray.remote(_Holder).options(num_cpus=0, scheduling_strategy=place).remote(index)
        )
        self.replicas.append(Replica(actor, node, actor.call.remote("__len__")))
