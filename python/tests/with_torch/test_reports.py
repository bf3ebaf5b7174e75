"""Failures that people reported of other loaders."""

import random
import string

import torch
from batchwell.torch import DataLoader
from samples import Made
from support import family_bytes
from torch.utils.data import IterableDataset


class Sentences(IterableDataset):
    def __iter__(self):
        while True:
            yield "".join(random.choices(string.ascii_lowercase + "  ", k=random.randint(5, 60)))


def tokenize(sentences):
    ids = [[len(word) for word in sentence.split()] for sentence in sentences]
    width = max(map(len, ids))
    return {"input_ids": torch.tensor([row + [0] * (width - len(row)) for row in ids])}


def test_generated_strings_keep_memory_flat():
    batches = iter(DataLoader(Sentences(), 8, num_workers=2, collate_fn=tokenize))
    sizes = []
    for count in (500, 20_000):
        for _ in range(count):
            next(batches)
        sizes.append(family_bytes())
    assert sizes[1] - sizes[0] < 5e6


def test_two_probes_and_then_a_whole_pass():
    for persistent in (False, True):
        loader = DataLoader(Made(100, int), 10, True, num_workers=2, persistent_workers=persistent)
        assert len(next(iter(loader))) == len(next(iter(loader))) == 10
        assert sorted(torch.cat(list(loader)).tolist()) == list(range(100))
