"""Forecasts each station's next six hours from its last day, with windows over one table.

python forecasting.py
"""

from pathlib import Path

import batchwell as bw
import torch
import toy_motion
import toy_training


def load(readings: Path) -> bw.Loader:
    fields = {
        "past": bw.Numbers("load", offsets=range(-23, 1)),
        "future": bw.Numbers("load", offsets=range(1, 7)),
    }
    # No window reaches a row that `where` leaves out, so the later hours are safe to validate on.
    source = bw.open(readings, fields=fields, group="station", where="hour < 200")
    return bw.Loader(source, batch_size=32, shuffle=True, output="torch")


def main(folder: Path) -> list[float]:
    loader = load(toy_motion.readings(folder))
    model = torch.nn.Linear(24, 6)

    def loss_of(batch: bw.Batch) -> torch.Tensor:
        guesses = model(batch["past"].masked_fill(batch["past_is_pad"], 0))
        return (guesses - batch["future"])[~batch["future_is_pad"]].square().mean()

    return toy_training.train(model, loader, loss_of)


if __name__ == "__main__":
    toy_training.run(main)
