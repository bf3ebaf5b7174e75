"""Our `DataLoader`'s rate over PyTorch's, with samples so small that only the loader takes time.

    python benches/compare/tiny.py

Neither has workers. Each figure is the median of rounds in which the two take turns.
"""

import statistics
import time
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from batchwell.torch import DataLoader
from torch.utils import data

ROUNDS = 15
SAMPLES = 5_000


class Counting(data.IterableDataset[int]):
    def __iter__(self) -> Iterator[int]:
        return iter(range(SAMPLES))


class Noise(data.Dataset[torch.Tensor]):
    def __len__(self) -> int:
        return SAMPLES

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.rand(4)


def seconds_for(loader: Iterable[Any]) -> float:
    start = time.perf_counter()
    for _ in loader:
        pass
    return time.perf_counter() - start


def main() -> None:
    torch.set_num_threads(1)
    datasets = {
        "numbers": list(range(SAMPLES)),
        "tensors": data.TensorDataset(torch.rand(SAMPLES, 64), torch.zeros(SAMPLES)),
        "iterable": Counting(),
        "noise": Noise(),
    }
    for name, dataset in datasets.items():
        for batch_size in (1, 32, 256):
            shuffle = name != "iterable"
            theirs = data.DataLoader(dataset, batch_size, shuffle)
            ours = DataLoader(dataset, batch_size, shuffle)
            ratios = [seconds_for(theirs) / seconds_for(ours) for _ in range(ROUNDS)]
            print(f"{name}, batches of {batch_size}: {statistics.median(ratios):.2f}", flush=True)


if __name__ == "__main__":
    main()
