"""Times pictures as bytes through two of Ray's actors, beside two local threads.

    RAY_USAGE_STATS_ENABLED=0 .ci/on-loopback python benches/compare/actors.py IMAGE_FOLDER

It starts one node on this machine, and then two. Each of those has an actor.
"""

import sys
import time
from statistics import median

import batchwell as bw
import batchwell.ray
import ray
import timing
from ray.cluster_utils import Cluster

ROUNDS, COPIES = 5, 10


def rate(loader: bw.Loader) -> float:
    start = time.perf_counter()
    return sum(len(batch["image"]) for batch in loader) / (time.perf_counter() - start)


def measure(nodes: int) -> None:
    node = {
        "num_cpus": 2 // nodes,
        "node_ip_address": "127.0.0.1",
        "object_store_memory": 200 << 20,
    }
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        for _ in range(nodes - 1):
            cluster.add_node(**node)
        ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
        photos = bw.concat([bw.open(sys.argv[1], transform="train", dtype="u8")] * COPIES)
        far = batchwell.ray.Loader(photos, 32, shuffle=True, workers=2)
        rate(far)
        # A local loader that lived on would be filling its next epoch meanwhile.
        rounds = [(rate(far), rate(bw.Loader(photos, 32, True, threads=2))) for _ in range(ROUNDS)]
        ours, local = (median(side) for side in zip(*rounds, strict=True))
        ratio = timing.summary([a / b for a, b in rounds])
        print(f"| {nodes} | {ours:,.0f} | {local:,.0f} | {ratio} |", flush=True)
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    measure(nodes=1)
    measure(nodes=2)
