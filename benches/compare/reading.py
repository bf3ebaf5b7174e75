"""Times whole runs of the program where reading is the work.

python benches/compare/reading.py PROGRAM WORK_FOLDER

It sets compressed shards on two threads beside one.
"""

import os
import sys
from pathlib import Path

import inputs
import pyarrow
import timing

PROGRAM, WORK = sys.argv[1], Path(sys.argv[2])
ROUNDS = 7


def shards(codec: str, suffix: str) -> Path:
    """Twelve shards of 60 MB each."""

    def make(path: Path) -> None:
        path.mkdir()
        plain, first = path / "plain", path / f"00.tar.{suffix}"
        inputs.write_shard(plain, 1400)
        with pyarrow.CompressedOutputStream(str(first), codec) as file:
            file.write(plain.read_bytes())
        plain.unlink()
        for number in range(1, 12):
            os.link(first, path / f"{number:02}.tar.{suffix}")

    return inputs.made(WORK / f"shards-{codec}", make)


def two_threads_beside_one(folder: Path, *flags: str) -> str:
    def seconds(threads: int) -> float:
        report = timing.program(PROGRAM, folder, "--size", 16, "--threads", threads, *flags)
        return float(report["seconds"])

    return timing.summary([seconds(1) / seconds(2) for _ in range(ROUNDS)])


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    for codec, suffix in [("gzip", "gz"), ("zstd", "zst")]:
        for order, flags in [("in order", []), ("shuffled", ["--shuffle"])]:
            ratio = two_threads_beside_one(shards(codec, suffix), *flags)
            print(f"| {codec} shards {order}, two threads against one | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
