"""Measures every figure of docs/performance.md in one run, and prints each script's tables.

    python benches/compare/everything.py DATA WORK_FOLDER --clips FOLDER

DATA is the folder of real files that docs/development.md describes, and CLIPS is as for video.py.
It needs the Python package, requirements.txt, `ffmpeg`, and a machine that does nothing else.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import inputs

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]


def build(work: Path) -> dict[str, Path]:
    """The programs by name. They are copies, since a later build would replace them."""
    command = ["cargo", "bench", "--no-run", "--locked", "--message-format=json"]
    command += ["--bench", "workload", "--bench", "uneven", "--features", "cli,examples-burn,http"]
    messages = map(json.loads, subprocess.check_output(command, cwd=CHECKOUT).splitlines())
    built = {own["target"]["name"]: own["executable"] for own in messages if own.get("executable")}
    return {name: Path(shutil.copy(path, work / f"{name}.bin")) for name, path in built.items()}


def steps(given: argparse.Namespace, programs: dict[str, Path]) -> dict[str, list[object]]:
    """Each step's script and arguments, in the order of the page."""
    data, work, program = given.data, given.work, programs["batchwell"]
    images, text = data / "imagenet-500", data / "text/tinyshakespeare.txt"
    coco, robot = data / "detection/coco", given.robot or data / "video/lerobot-v3.0"
    tokenizer = given.tokenizer or inputs.tokenizer()
    speech = sorted((data / "audio/speech").glob("*.flac"))
    run = ["run.py", images, "--text", text, "--tokenizer", tokenizer, "--threads", 2]
    run += ["--program", programs["workload"], "--work", work, "--out", work, "--only"]
    targets = ["--targets", *(coco / own / "train2017" for own in ("images", "labels", "masks"))]
    videos = ["--clips", given.clips, "--robot", robot, "--robot-python", given.robot_python]
    return {
        "images": [*run, "images", "steps", "python", "pillow", "large"],
        "others": [*run, "synthetic", "tiny", "parquet", "csv", "text", "long-text"],
        "pictures": ["pictures.py", program, images, *targets],
        "speech": ["speech.py", program, work, *speech],
        "video": ["video.py", program, work / "video", *videos],
        "fields": ["fields.py", images, text, work],
        "streams": ["streams.py", program, work, text],
        "remote": ["remote.py", program, work],
        "threads": [*run, "threads"],
        "waiting": ["waiting.py", program, work],
        "locks": ["locks.py", work, images, text, tokenizer, work / "speech-even", given.clips],
        "ray": ["actors.py", images],
        "uneven": ["uneven.py", program, programs["uneven"], work / "uneven", "--threads", 1, 64],
        "sizes": ["sizes.py", program, tokenizer, work / "sizes"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--clips", type=Path, required=True)
    parser.add_argument("--robot", type=Path, help="a larger LeRobot dataset than DATA's")
    parser.add_argument("--robot-python", default=sys.executable, help="one that has LeRobot")
    parser.add_argument("--tokenizer", type=Path, help="the default is BERT's, downloaded")
    parser.add_argument("--only", nargs="+", metavar="STEP")
    parser.add_argument(
        "--set",
        nargs=3,
        action="append",
        default=[],
        metavar=("STEP", "VARIABLE", "VALUE"),
        help="for one step, such as a PYTHONPATH with peers that cannot be installed beside others",
    )
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    chosen, failed = steps(given, build(given.work)), []
    for name in given.only or chosen:
        script, *arguments = map(str, chosen[name])
        # Ray opens ports to the whole network.
        fence = [str(CHECKOUT / ".ci/on-loopback")] if name == "ray" else []
        environment = {variable: value for step, variable, value in given.set if step == name}
        environment["RAY_USAGE_STATS_ENABLED"] = "0"
        print(f"\n## {name}, at {time.strftime('%X')}\n", flush=True)
        command = [*fence, sys.executable, str(HERE / script), *arguments]
        if subprocess.run(command, env=os.environ | environment, check=False).returncode:
            failed.append(name)
    sys.exit(f"these steps failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
