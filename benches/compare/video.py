"""Times whole runs of the program on video, beside torchcodec and LeRobot, and watches its memory.

    python benches/compare/video.py PROGRAM WORK_FOLDER --clips FOLDER --robot FOLDER

CLIPS has class folders of MP4 files of over 60 frames, and ROBOT is a LeRobot v3.0 dataset at 30
frames a second. Both sides have two threads or workers, and take turns. It needs `ffmpeg`.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from statistics import mean, median
from typing import Any

import inputs
import timing

CROP = {"height": 224, "width": 224, "area": [0.08, 1], "ratio": [3 / 4, 4 / 3]}
PICTURES = {"steps": [{"random_resized_crop": CROP}], "dtype": "u8"}
LOADER = ["--shuffle", "--batch-size", 8, "--threads", 2]


def spec_of_clips(folder: Path) -> dict[str, Any]:
    return {
        "container": {"folder": {"files": {"path": str(folder)}}},
        "outputs": [{"image": {**PICTURES, "video": {"frames": 16, "stride": 4}}}],
    }


def spec_of_episodes(folder: Path) -> dict[str, Any]:
    """Every camera, the state, and the next 50 actions."""
    features = json.loads((folder / "meta/info.json").read_text())["features"]
    cameras = [
        {"image": {"name": key, "key": key, **PICTURES, "video": {"time_key": f"{key}.timestamp"}}}
        for key, own in features.items()
        if own["dtype"] == "video"
    ]
    others = [
        {"numbers": {"name": "state", "keys": ["observation.state"]}},
        {"numbers": {"name": "action", "keys": ["action"], "offsets": [*range(50)]}},
        {"value": {"name": "task", "key": "task", "type": "text"}},
    ]
    return {
        "container": {"table": {"format": "lerobot", "files": {"path": str(folder)}}},
        "outputs": [*cameras, *others],
        "reading": {"group": "episode_index"},
    }


def ours(spec: dict[str, Any], *flags: object) -> dict[str, Any]:
    path = ARGUMENTS.work / "spec.json"
    path.write_text(json.dumps({"version": 1, **spec}))
    return timing.program(ARGUMENTS.program, "--spec", path, *LOADER, *flags)


def compare(name: str, spec: dict[str, Any], flags: list[object], peers: list[str]) -> None:
    is_robot = peers == ["lerobot"]
    python, folder = (
        (ARGUMENTS.robot_python, ARGUMENTS.robot) if is_robot else (sys.executable, ARGUMENTS.clips)
    )

    def theirs(peer: str, memory: bool = False) -> dict[str, Any]:
        return timing.peer(peer, folder, python=python, memory=memory, script="video_peers.py")

    rounds = [(ours(spec, *flags), max(theirs(peer)["rate"] for peer in peers)) for _ in range(3)]
    rates = median(own["rate"] for own, _ in rounds), median(other for _, other in rounds)
    ratio = timing.summary([own["rate"] / other for own, other in rounds])
    peaks = max(own["peak_rss_bytes"] for own, _ in rounds), theirs(peers[0], True)["peak_bytes"]
    cells = [name, *map(round, rates), ratio, *(round(peak / 1e6) for peak in peaks)]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def encode(path: Path, frames: int, width: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f"testsrc2=s={width}x{width * 9 // 32 * 2}:r=30"
    fast = ["-preset", "veryfast"] if path.suffix == ".mp4" else ["-deadline", "realtime"]
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, "-frames:v", str(frames)]
    subprocess.run([*command, *fast, "-g", "120", path], check=True)


def skewed(folder: Path) -> None:
    """Log-normal lengths, mostly small, with one in ten of high definition."""
    draw = random.Random(1)
    for number in range(80):
        width = draw.choice([1280, 1920]) if number % 10 == 0 else draw.choice([160, 320, 640])
        frames = min(3000 if width < 1000 else 200, 1 + int(draw.lognormvariate(4, 1.3)))
        encode(folder / f"{number}.{'webm' if number % 4 == 1 else 'mp4'}", frames, width)


def many(folder: Path) -> None:
    for first, suffix in enumerate(["mp4", "webm"]):
        encode(folder / f"{first}.{suffix}", 64, 160)
        for number in range(first + 2, 10_000, 2):
            os.link(folder / f"{first}.{suffix}", folder / f"{number}.{suffix}")


def growth(name: str, folder: Path, *flags: object) -> None:
    """The last five epochs against epochs 2 to 6."""
    run = ours(spec_of_clips(folder), "--epochs", 20, *flags)
    resident = [epoch["rss_bytes"] / 1e6 for epoch in run["epochs"]]
    grown = mean(resident[-5:]) - mean(resident[1:6])
    print(
        f"| {name} | {run['peak_rss_bytes'] / 1e6:.0f} | {grown:+.1f} |",
        [round(own) for own in resident],
        flush=True,
    )


def main() -> None:
    work = ARGUMENTS.work
    work.mkdir(parents=True, exist_ok=True)
    if ARGUMENTS.clips:
        spec, modes = spec_of_clips(ARGUMENTS.clips), ["exact", "approximate"]
        compare("Random clips", spec, ["--epochs", 12], modes)
        compare("From the cache", spec, ["--epochs", 150, "--cache", "2GB"], modes[:1])
    if ARGUMENTS.robot:
        compare("LeRobot", spec_of_episodes(ARGUMENTS.robot), ["--epochs", 3], ["lerobot"])
    growth("Skewed lengths and sizes", inputs.made(work / "skewed", skewed))
    # Each such epoch goes on where the last one stopped.
    growth(
        "One pass over 10,000 files", inputs.made(work / "many", many), "--batches-per-epoch", 62
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("work", type=Path)
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--robot", type=Path)
    parser.add_argument("--robot-python", default=sys.executable, help="one that has LeRobot")
    ARGUMENTS = parser.parse_args()
    main()
