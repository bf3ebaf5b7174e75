"""The data and the model of `plain.py`, `ddp.py` and the `with_*.py` examples.

Each of those takes a folder to work in, and `native` or `python` for the kind of dataset.
"""

import csv
import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import batchwell as bw
import torch

SAMPLES = 96


def arguments() -> tuple[Path, str]:
    if len(sys.argv) < 3 or sys.argv[2] not in ("native", "python"):
        sys.exit(f"usage: {sys.argv[0]} FOLDER native|python")
    return Path(sys.argv[1]).resolve(), sys.argv[2]


def dataset(folder: Path, kind: str) -> Any:
    """Points on either side of a line. The first feature is the sample's number."""
    folder.mkdir(parents=True, exist_ok=True)
    table = folder / "points.csv"
    places = (number * 37 % SAMPLES / SAMPLES - 0.5 for number in range(SAMPLES))
    rows = (f"{number},{place},{int(place > 0)}\n" for number, place in enumerate(places))
    # Every rank comes here, and the file must appear whole and only once.
    with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
        print("number,place,side\n", *rows, sep="", end="", file=draft, flush=True)
        os.link(draft.name, table)
    return bw.open(table, label="side") if kind == "native" else Points(table)


class Points(torch.utils.data.Dataset):
    """The same table, as one would read it for PyTorch."""

    def __init__(self, table: Path) -> None:
        self.rows = list(csv.reader(table.read_text().splitlines()[1:]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        number, place, side = self.rows[index]
        return {"features": torch.tensor([float(number), float(place)]), "label": int(side)}


class Model(torch.nn.Module):
    """It writes down which samples each training step saw, in `seen-RANK.jsonl`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.line = torch.nn.Linear(1, 2)

    def forward(self, features: torch.Tensor, label: torch.Tensor) -> dict[str, torch.Tensor]:
        if self.training:
            rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0
            with open(self.folder / f"seen-{rank}.jsonl", "a") as log:
                print(json.dumps(features[:, 0].int().tolist()), file=log)
        logits = self.line(features[:, 1:])
        return {"loss": torch.nn.functional.cross_entropy(logits, label.long()), "logits": logits}
