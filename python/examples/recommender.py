"""A recommender, which guesses what a visitor will buy from a history of any length.

python recommender.py
"""

from pathlib import Path

import batchwell as bw
import torch
import torch.nn.functional as F
import toy_data
import toy_training


def load(visits: Path, items: list[str], padding: int) -> bw.Loader:
    # One vocabulary for both, so that an item has one id.
    fields = {
        "history": bw.Ids("history", vocabulary=items, last=6, pad_id=padding),
        "bought": bw.Ids("bought", vocabulary=items),
    }
    return bw.Loader(bw.open(visits, fields=fields), batch_size=16, shuffle=True, output="torch")


def main(folder: Path) -> list[float]:
    visits = toy_data.visits(folder)
    items = bw.vocabulary(visits, "history", min_count=2)
    # Every item that the vocabulary lacks gets the id `len(items)`, so the next one is free.
    padding = len(items) + 1
    loader = load(visits, items, padding)
    model = torch.nn.Sequential(
        # The mean of a history's items, without its padding.
        torch.nn.EmbeddingBag(padding + 1, 64, padding_idx=padding),
        torch.nn.Linear(64, len(items) + 1),
    )

    def loss_of(batch: bw.Batch) -> torch.Tensor:
        return F.cross_entropy(model(batch["history"]), batch["bought"])

    return toy_training.train(model, loader, loss_of)


if __name__ == "__main__":
    toy_training.run(main)
