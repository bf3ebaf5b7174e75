"""Watches memory from outside, over 20 shuffled epochs of uneven data.

Each job runs in the program, in Python and in a Rust program, on few threads and on many. It fails
if memory grows, passes the limit, or is far above the plan. It needs Linux, and the Python package
in this interpreter. Pages of mapped files are not counted.
"""

import argparse
import json
import subprocess
import sys
import threading
import time
from itertools import product
from pathlib import Path
from statistics import mean

from uneven_jobs import JOBS, MB, Job, Settings

EPOCHS = 20
# The threads' stacks, and what the allocator keeps.
SLACK = 40 * MB
HOSTS = ["program", "python", "rust"]


def resident_bytes(pid: int) -> int:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    own = (line for line in lines if line.startswith(("RssAnon:", "RssShmem:")))
    return 1024 * sum(int(line.split()[1]) for line in own)


def peak_of_each_epoch(command: list[str]) -> list[int]:
    """The first includes opening. What a host holds when it says "ready" is its own."""
    peaks, hosts_own = [0], 0
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:

        def sample() -> None:
            while process.poll() is None:
                now = resident_bytes(process.pid)
                peaks[-1] = max(peaks[-1], now)
                time.sleep(0.003)

        sampler = threading.Thread(target=sample)
        sampler.start()
        for line in process.stdout or []:
            if line.startswith("ready"):
                hosts_own = resident_bytes(process.pid)
                print(file=process.stdin, flush=True)
            elif line.startswith("epoch "):
                peaks.append(resident_bytes(process.pid))
        sampler.join()
        messages = process.communicate()[1]
    if process.returncode != 0:
        sys.exit(f"failed: {' '.join(command)}\n{messages}")
    return [peak - hosts_own for peak in peaks[:EPOCHS]]


def flags(settings: Settings) -> list[str]:
    given = ((key.replace("_", "-"), value) for key, value in settings.items() if value is not None)
    return [f"--{key}" if value is True else f"--{key}={value}" for key, value in given]


def check(given: argparse.Namespace, job: Job, host: str, threads: int, limit: int | None) -> bool:
    source, options = job.source(given.work)
    within: Settings = {"threads": threads, "memory_limit": limit}
    program = [given.program, "run", str(source), "--shuffle"]
    program += flags({**options, **job.loader, **within})
    parts = {"source": str(source), "options": options, "loader": job.loader}
    described = json.dumps({**parts, **within, "weights": job.weights, "epochs": EPOCHS})
    commands = {
        "program": [*program, f"--epochs={EPOCHS}"],
        "python": [sys.executable, str(Path(__file__).with_name("uneven_host.py")), described],
        "rust": [given.rust_program, described],
    }
    peaks = peak_of_each_epoch(commands[host])
    peak, growth = max(peaks), mean(peaks[-5:]) / mean(peaks[1:6]) - 1
    faults = {"grows": growth > 0.1, "over the limit": limit and peak > limit + SLACK}
    plan = ""
    if job.plan_factor and host == "program":
        report = json.loads(subprocess.check_output([*program, "--batches=0", "--json"]))
        faults["over the plan"] = peak > job.plan_factor * report["planned_bytes"] + SLACK
        plan = report["planned_bytes"] // MB
    found = [fault for fault, holds in faults.items() if holds]
    cells = [job.name, host, threads, limit // MB if limit else "", plan, peak // MB]
    print("|", " | ".join(map(str, cells)), f"| {growth:+.1%} |", *found, flush=True)
    return not found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="batchwell, built for release")
    parser.add_argument("rust_program", help="from `cargo bench --features open --bench uneven`")
    parser.add_argument("work", type=Path, help="a folder for the files")
    parser.add_argument("--jobs", nargs="+", default=[""], help="the starts of their names")
    parser.add_argument("--hosts", nargs="+", default=HOSTS, choices=HOSTS)
    parser.add_argument("--threads", nargs="+", default=[1, 8, 64], type=int)
    parser.add_argument("--no-limit", action="store_true")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    print("| Job | Host | Threads | Limit MB | Plan MB | Peak MB | Growth |")
    print("|---|---|--:|--:|--:|--:|--:|")
    jobs = [job for job in JOBS if job.name.startswith(tuple(given.jobs))]
    passed = [
        check(given, job, host, threads, None if given.no_limit else job.limit)
        for job, host, threads in product(jobs, given.hosts, given.threads)
        # The program has no mixes.
        if not (job.weights and host == "program")
    ]
    sys.exit(0 if passed and all(passed) else 1)


if __name__ == "__main__":
    main()
