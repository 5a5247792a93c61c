"""Real Sentinel and Cluster set-ups on loopback."""

import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import redis

from tests.support.processes import free_port, wait_for
from tests.support.redis_server import _program


class Node:
    def __init__(self, stack, *lines, sentinel=False):
        self.port, folder = free_port(), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        common = [f"port {self.port}", "bind 127.0.0.1", f"dir {folder}", "logfile log"]
        data = [] if sentinel else ['save ""', "repl-diskless-sync-delay 0"]
        (folder / "conf").write_text("\n".join([*common, *data, *lines, ""]))
        self.process = subprocess.Popen([_program(), folder / "conf", *["--sentinel"] * sentinel])
        stack.callback(self.kill)
        self.client = stack.enter_context(
            redis.Redis(port=self.port, host="127.0.0.1", protocol=2, decode_responses=True)
        )
        wait_for(self._answers)

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def has_replica(self):
        return self.client.info("replication").get("slave0", {}).get("state") == "online"

    def cluster(self, *words):
        return self.client.execute_command("CLUSTER", *words)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


@contextmanager
def sentinel(down_after_ms=1000):
    """The URL, the primary and its replica."""
    with ExitStack() as stack:
        primary = Node(stack)
        replica = Node(stack, f"replicaof 127.0.0.1 {primary.port}")
        wait_for(primary.has_replica)
        lines = [
            f"sentinel monitor main 127.0.0.1 {primary.port} 1",
            f"sentinel down-after-milliseconds main {down_after_ms}",
        ]
        guide = Node(stack, *lines, "sentinel failover-timeout main 3000", sentinel=True)
        wait_for(lambda: guide.client.execute_command("SENTINEL", "REPLICAS", "main"))
        yield f"redis+sentinel://127.0.0.1:{free_port()},{guide.address}/main", primary, replica


@contextmanager
def cluster(down_after_ms=1500):
    """The URL, three primaries that share the slots in order, and a replica of the first."""
    with ExitStack() as stack:
        nodes = [
            Node(
                stack,
                "cluster-enabled yes",
                f"cluster-node-timeout {down_after_ms}",
                f"cluster-port {free_port()}",
            )
            for _ in range(4)
        ]
        *primaries, replica = nodes
        for epoch, (node, slots) in enumerate(
            zip(primaries, [(0, 5460), (5461, 10922), (10923, 16383)], strict=True), 1
        ):
            node.cluster("ADDSLOTSRANGE", *slots)
            node.cluster("SET-CONFIG-EPOCH", epoch)
        for node in nodes[1:]:
            nodes[0].cluster(
                "MEET", "127.0.0.1", node.port, node.client.config_get("cluster-port")["cluster-port"]
            )
        wait_for(lambda: all("cluster_state:ok" in node.cluster("INFO") for node in nodes))
        replica.cluster("REPLICATE", primaries[0].cluster("MYID"))
        wait_for(primaries[0].has_replica)
        wait_for(lambda: all("slave" in node.cluster("NODES") for node in primaries))
        yield f"redis+cluster://{','.join(node.address for node in primaries)}", primaries, replica
