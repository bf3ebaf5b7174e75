"""Datasets as people write them for PyTorch. They are in a module so that `spawn` finds them."""

import os
import random
import time

import numpy as np
import pytest
import torch
from torch.utils.data import Dataset, IterableDataset, get_worker_info

WORKERS = [
    pytest.param({}, id="in-place"),
    pytest.param({"num_workers": 2, "worker_type": "process"}, id="processes"),
    pytest.param({"num_workers": 2, "worker_type": "thread"}, id="threads"),
]


class Made(Dataset):
    def __init__(self, count, make):
        self.count, self.make = count, make

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


def noisy(index):
    return index, random.random(), np.random.rand(), torch.rand(2)


def process_id(_):
    return os.getpid()


def stuck_at_five(index):
    time.sleep(1000 if index == 5 else 0)
    return index


class Counting(IterableDataset):
    """Each worker counts its own stretch, and the stretches differ in length."""

    def __init__(self, lengths):
        self.lengths = lengths

    def __iter__(self):
        worker = get_worker_info().id if get_worker_info() else 0
        return iter(range(100 * worker, 100 * worker + self.lengths[worker]))


def plain(value):
    """A batch as something that `==` compares whole, with every type in it."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return type(value), value.dtype, tuple(value.shape), value.tolist()
    if isinstance(value, dict):
        return type(value), {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    return type(value), value


def epoch_of(loader):
    return [plain(batch) for batch in loader]
