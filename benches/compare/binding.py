"""Measures what the Python package promises beside speed: quick errors, and little memory.

    python benches/compare/binding.py WORK_FOLDER [PARQUET_ROWS]

It needs Linux and torch. `run.py --only python` has the speeds.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import batchwell as bw
import inputs
import peers
from batchwell.torch import DataLoader

ROUNDS = 5
READ_ROW_GROUP = """
import re, sys, batchwell as bw
kilobytes = lambda name: int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
imports = kilobytes("VmRSS")
rows = sum(len(batch["features"]) for batch in bw.Loader(bw.open(sys.argv[1]), 8192))
more = (kilobytes("VmHWM") - imports) * 1024
print(f"{rows:,} rows of Parquet: {more / 1e6:.0f} MB over the imports")
"""


def seconds_to_raise(
    loader: Iterable[Any], strike: Callable[[], None], error: type[BaseException]
) -> float:
    """How long after `strike` a trainer that is waiting gets the error."""
    struck = []

    def note_and_strike() -> None:
        struck.append(time.perf_counter())
        strike()

    threading.Timer(0.5, note_and_strike).start()
    try:
        list(loader)
    except error:
        return time.perf_counter() - struck[0]
    raise AssertionError("nothing was raised")


def interrupt() -> None:
    os.kill(os.getpid(), signal.SIGINT)


def kill_a_helper() -> None:
    import psutil

    psutil.Process().children()[-1].kill()


def main() -> None:
    work, rows = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 20_000_000
    work.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    native = bw.Loader(bw.open("synthetic", size=8, delay_ms=3000))
    written = DataLoader(peers.Indexed(99, lambda _: time.sleep(60)), num_workers=2)
    cases: list[tuple[str, Any, Callable[[], None], type[BaseException]]] = [
        ("Ctrl-C, native source", native, interrupt, KeyboardInterrupt),
        ("Ctrl-C, helpers", written, interrupt, KeyboardInterrupt),
        ("A helper is killed", written, kill_a_helper, RuntimeError),
    ]
    for name, loader, strike, error in cases:
        worst = max(seconds_to_raise(loader, strike, error) for _ in range(ROUNDS))
        print(f"{name}: raised within {worst:.2f} s", flush=True)
    subprocess.run([sys.executable, "-c", READ_ROW_GROUP, inputs.parquet(work, rows)], check=True)


if __name__ == "__main__":
    main()
