"""Shows with work that waits what many cores and a long link would gain.

    python benches/compare/waiting.py PROGRAM WORK_FOLDER [OLDER_PROGRAM]

The program needs the feature `http`.
"""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median

import inputs
import timing
from PIL import Image

PROGRAMS, WORK = [sys.argv[1], *sys.argv[3:]], Path(sys.argv[2])
ROUNDS, FILES = 5, 6000


def many_threads(program: str) -> str:
    """Samples of 20 MB that wait 400 ms, in batches of 2."""
    flags = ["--format", "synthetic", "--size", 1280, "--batch-size", 2, "--delay-ms", 400]

    def rate(threads: int) -> float:
        samples = ["--samples", 8 * threads]
        return float(timing.program(program, *flags, *samples, "--threads", threads)["rate"])

    return timing.summary([rate(32) / rate(1) for _ in range(ROUNDS)])


def small_pictures(folder: Path) -> None:
    folder.mkdir()
    Image.new("RGB", (16, 16)).save(folder / "0000.jpg")
    for number in range(1, FILES):
        os.link(folder / "0000.jpg", folder / f"{number:04}.jpg")


def long_link(program: str) -> str:
    """Small pictures from a server that waits 200 ms. The first epoch looks each file up too."""
    server = [sys.executable, str(Path(__file__).with_name("slow_server.py"))]
    folder = inputs.made(WORK / "small-pictures", small_pictures)
    with subprocess.Popen([*server, str(folder), "0.2"], stdout=subprocess.PIPE, text=True) as own:
        try:
            assert own.stdout
            url = f"http://127.0.0.1:{own.stdout.readline().strip()}/{{0000..{FILES - 1}}}.jpg"
            report = timing.program(program, url, "--size", 16, "--threads", 2, "--epochs", 3)
        finally:
            own.kill()
    return f"{median(epoch['samples_per_second'] for epoch in report['epochs'][1:]):,.0f} a second"


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for path in PROGRAMS:
        print(f"| 32 threads against one | {many_threads(path)} |", flush=True)
        print(f"| Pictures at 200 ms a request | {long_link(path)} |", flush=True)
