"""Measures the share of the work that is done under a lock, which bounds what more cores can give.

    python benches/compare/locks.py WORK_FOLDER IMAGES TEXT_FILE TOKENIZER SPEECH VIDEOS

It builds the program with locks that time themselves. Each time includes a reading of the clock.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import inputs

CHECKOUT = Path(__file__).resolve().parents[2]


def build(work: Path) -> str:
    """Cargo gives a wrapper only the workspace's own crates, so the others are not built again."""
    wrapper = work / "time-locks"
    wrapper.write_text('#!/bin/sh\nexec "$@" --cfg time_locks\n')
    wrapper.chmod(0o755)
    command = ["cargo", "build", "--release", "--features", "cli", "--message-format=json"]
    environment = os.environ | {"RUSTC_WORKSPACE_WRAPPER": str(wrapper.resolve())}
    printed = subprocess.check_output(command, cwd=CHECKOUT, env=environment)
    built = (json.loads(line).get("executable") for line in printed.splitlines())
    return str(next(filter(None, built)))


def measure(name: str, program: str, *arguments: object) -> None:
    command = [program, "run", "--json", "--threads", "2", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    busy = json.loads(done.stdout)["stage_seconds"]["busy"]
    # One mutex may be locked from several files.
    locks: dict[str, tuple[str, float, int]] = {}
    for line in done.stderr.splitlines():
        if line.startswith("lock "):
            _, address, file, seconds, count = line.split()
            _, before, times = locks.get(address, ("", 0.0, 0))
            locks[address] = file, before + float(seconds), times + int(count)
    longest = sorted(locks.values(), key=lambda own: -own[1])[:4]
    cells = [f"{seconds / busy:.3%} {file}, {count:,} times" for file, seconds, count in longest]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    for name in ("work", "images", "text", "tokenizer", "speech", "videos"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--program", help="if it is already built with such locks")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    program = given.program or build(given.work)
    pictures = [given.images, "--transform", "train", "--shuffle"]
    measure("Pictures", program, *pictures, "--epochs", 8)
    with tempfile.TemporaryDirectory() as store:
        measure(
            "Pictures into the store", program, *pictures, "--cache", "9GB", "--cache-dir", store
        )
    measure("Sound", program, given.speech, "--features", "whisper", "--shuffle", "--epochs", 4)
    measure("Video", program, given.videos, "--shuffle", "--batch-size", 8, "--epochs", 3)
    text = [given.text, "--tokenizer", given.tokenizer, "--shuffle", "--batch-size", 256]
    measure("Text", program, *text, "--epochs", 40)
    parquet = [inputs.parquet(given.work, 2_000_000), "--batch-size", 8192, "--epochs", 3]
    measure("Parquet", program, *parquet)
    measure("Parquet, shuffled", program, *parquet, "--shuffle")
    measure("CSV", program, inputs.csv(given.work), "--batch-size", 8192, "--epochs", 3)


if __name__ == "__main__":
    main()
