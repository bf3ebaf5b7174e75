"""Runs the program or a peer in a process of its own, and sums up ratios."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any


def program(path: object, *arguments: object) -> dict[str, Any]:
    """The report of `run`, with the `seconds` and the `rate` of the whole process."""
    start = time.perf_counter()
    printed = subprocess.check_output([str(path), "run", "--json", *map(str, arguments)])
    seconds, report = time.perf_counter() - start, json.loads(printed)
    samples = sum(epoch["samples"] for epoch in report["epochs"])
    return {**report, "seconds": seconds, "rate": samples / seconds}


def peer(
    *arguments: object, python: str = sys.executable, memory: bool = False, script: str = "peers.py"
) -> dict[str, Any]:
    """The report of peers.py, with the `seconds` and the `rate` of its best warm epoch."""
    command = [python, str(Path(__file__).with_name(script)), *map(str, arguments)]
    environment = os.environ | ({"BATCHWELL_MEMORY": "1"} if memory else {})
    report = json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])
    best = min(report["epochs"][1:], key=lambda epoch: epoch["seconds"])
    return {**report, "seconds": best["seconds"], "rate": best["samples"] / best["seconds"]}


def summary(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})"
