"""Made-up videos, robot episodes and readings, so that no example downloads."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
import pyarrow
import pyarrow.parquet

FPS, SIDE = 10, 48
CAMERA = "observation.images.top"


def actions(folder: Path) -> Path:
    """A square that rises or stays, as in `rises/7.mp4`."""
    root, draw = folder / "actions", np.random.default_rng(0)
    for number in range(96):
        name, x, y = ["rises", "stays"][number % 2], draw.random(), 0.5 + draw.random() / 2
        places = ((x, y - (name == "rises") * step / 40) for step in range(20))
        _write_video(root / name / f"{number}.mp4", places)
    return root


def robot(folder: Path) -> Path:
    """A LeRobot v2.1 dataset, in which a square is steered to the centre."""
    root, draw, episodes, length = folder / "robot", np.random.default_rng(0), 12, 20
    (root / "data").mkdir(parents=True)
    for episode in range(episodes):
        steps = np.arange(length)
        places = (0.5 + (draw.random(2) - 0.5) * 0.9 ** steps[:, None]).astype("f4")
        _write_video(root / "videos" / CAMERA / f"{episode}.mp4", places)
        rows = {
            "observation.state": list(places),
            "action": list(0.5 - places),
            "timestamp": (steps / FPS).astype("f4"),
            "episode_index": [episode] * length,
            "task_index": [0] * length,
        }
        pyarrow.parquet.write_table(pyarrow.table(rows), root / "data" / f"{episode}.parquet")
    pair = {"dtype": "float32", "shape": [2]}
    camera = {"dtype": "video", "shape": [SIDE, SIDE, 3]}
    info = {
        "codebase_version": "v2.1",
        "data_path": "data/{episode_index:d}.parquet",
        "video_path": "videos/{video_key}/{episode_index:d}.mp4",
        "features": {CAMERA: camera, "observation.state": pair, "action": pair},
    }
    (root / "meta").mkdir()
    (root / "meta/info.json").write_text(json.dumps(info))
    (root / "meta/tasks.jsonl").write_text(json.dumps({"task_index": 0, "task": "centre it"}))
    listed = (json.dumps({"episode_index": episode}) for episode in range(episodes))
    (root / "meta/episodes.jsonl").write_text("\n".join(listed))
    return root


def readings(folder: Path) -> Path:
    """The hourly load of four stations, sorted by time, so that they take turns."""
    rows = (
        f"{hour},{station},{math.sin(2 * math.pi * (hour + 5 * shift) / 24):.3f}\n"
        for hour in range(240)
        for shift, station in enumerate(["north", "east", "south", "west"])
    )
    path = folder / "readings.csv"
    path.write_text("hour,station,load\n" + "".join(rows))
    return path


def _write_video(path: Path, places: Iterable[Iterable[float]]) -> None:
    """A white square, at places from 0 to 1."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", rate=FPS, width=SIDE, height=SIDE)
        for place in places:
            left, top = (round(own * (SIDE - 12)) for own in place)
            pixels = np.zeros((SIDE, SIDE, 3), "u1")
            pixels[top : top + 12, left : left + 12] = 255
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(stream.encode())
