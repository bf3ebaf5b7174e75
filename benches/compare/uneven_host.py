"""Runs one job of `uneven.py` through the Python package. `benches/uneven.rs` is its twin."""

import json
import sys

import batchwell as bw

job = json.loads(sys.argv[1])
print("ready", flush=True)
sys.stdin.readline()

within = {"threads": job["threads"], "memory_limit": job["memory_limit"]}
sources = [bw.open(job["source"], **job["options"], **within) for _ in job["weights"] or [1]]
source = bw.mix(sources, job["weights"]) if job["weights"] else sources[0]
loader = bw.Loader(source, shuffle=True, **job["loader"], **within)
for epoch in range(job["epochs"]):
    print("epoch", epoch, sum(1 for _ in loader), flush=True)
