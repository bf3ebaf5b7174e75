"""Times jobs with several fields, and with a step in Python, beside what people use for them.

    python benches/compare/fields.py IMAGE_FOLDER TEXT_FILE WORK_FOLDER

It needs the Python package. Each side has a process of its own, and two threads or workers.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import inputs
from timing import summary

PAIRS = 20_000


def write_pairs(path: Path, text: Path) -> None:
    """Prompts and answers of log-normal lengths."""
    import pyarrow.parquet

    lines, draws = text.read_text().split("\n"), random.Random(1)

    def said(role: str, usual_lines: float) -> list[dict[str, str]]:
        first, count = (
            draws.randrange(len(lines)),
            2 + int(usual_lines * draws.lognormvariate(0, 0.7)),
        )
        return [{"role": role, "content": " ".join(lines[first : first + count]).strip() or "Hm."}]

    rows = [
        {
            "prompt": said("user", 6),
            "chosen": said("assistant", 16),
            "rejected": said("assistant", 16),
        }
        for _ in range(PAIRS)
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=1000)


def run(job: Sequence[object], memory: bool = False) -> Any:
    command = [sys.executable, str(Path(__file__).with_name("field_jobs.py")), *map(str, job)]
    environment = os.environ | ({"BATCHWELL_MEMORY": "1"} if memory else {})
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def rate(job: Sequence[object], is_peer: bool = False) -> float:
    """Of all our epochs together, or of a peer's best after its first, if it has several."""
    first, *warm = epochs = run(job)["epochs"]
    if is_peer:
        return float(max(own["samples"] / own["seconds"] for own in warm or [first]))
    return float(sum(own["samples"] for own in epochs) / sum(own["seconds"] for own in epochs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    for name in ("images", "text", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--only", nargs="+", help="views, preferences, first-epoch, pictures, texts or map"
    )
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    images, text, model = options.images, options.text, options.model
    pairs = inputs.made(options.work / "pairs.parquet", lambda path: write_pairs(path, text))
    # The job, its epochs, and its arguments.
    rows = {
        "views": (("our_views", 3, images), ("torchvision_views", 2, images)),
        "preferences": (
            ("our_preferences", 1, pairs, model),
            ("mapped_preferences", 2, pairs, model),
        ),
        "first-epoch": (
            ("our_preferences", 1, pairs, model),
            ("mapped_preferences", 1, pairs, model),
        ),
        "pictures": (("pictures", 10, images, "fields"), ("pictures", 10, images, "flags")),
        "texts": (("texts", 30, text, model, "fields"), ("texts", 30, text, model, "flags")),
        "map": (("pictures", 10, images, "map"), ("pictures", 10, images, "fields")),
    }
    for name in options.only or rows:
        ours, theirs = rows[name]
        rates = [(rate(ours), rate(theirs, ours[0] != theirs[0])) for _ in range(options.rounds)]
        ours_rate, their_rate = (median(side) for side in zip(*rates, strict=True))
        ratios = summary([mine / other for mine, other in rates])
        print(f"{name}: {ours_rate:,.0f} beside {their_rate:,.0f} a second, {ratios}", flush=True)
        if name == "preferences":
            peaks = (run(job, True)["peak_bytes"] / 1e6 for job in (ours, (*ours, "torch"), theirs))
            print("  peak MB: {:.0f}, with PyTorch loaded {:.0f}, beside {:.0f}".format(*peaks))


if __name__ == "__main__":
    main()
