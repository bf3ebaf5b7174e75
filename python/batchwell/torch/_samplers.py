"""The default samplers of a loader that has a seed, or that shards itself.

The loader itself has the engine deal out their order. They are PyTorch's types, and can be read,
since trainers choose by the type how to shard, and build loaders of their own around them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch.utils.data import DistributedSampler, RandomSampler, SequentialSampler

from .. import _native, _ranks
from .._engine import Engine
from ._seeded_orders import jobs_in_engine_order

_KEYS_AT_ONCE = 4096


class SeededSampler:
    """The order of `batchwell.Loader`. Each pass is the next epoch."""

    generator = None

    def __init__(
        self, dataset: Any, shuffle: bool, seed: int, shard: _ranks.Shard | None, uneven: str
    ) -> None:
        self.data_source = self.dataset = dataset
        self.shuffle, self.seed = shuffle, seed
        self.replacement, self._num_samples = False, None
        self.epoch = 0
        #: Whether `set_epoch` has been called since a loader last looked.
        self.was_told = False
        self._shard, self._uneven = shard, uneven

    def set_epoch(self, epoch: int) -> None:
        self.epoch, self.was_told = epoch, True

    def __len__(self) -> int:
        samples, (rank, world_size) = len(self.dataset), self._shard or _ranks.current_shard()
        first = {"pad": 0, "drop": world_size - 1, "exact": rank}[self._uneven]
        return len(range(first, samples, world_size))

    def __iter__(self) -> Iterator[int]:
        epoch, self.epoch = self.epoch, self.epoch + 1
        if len(self) == 0:
            return
        order = {"shuffle": self.shuffle, "seed": self.seed, "uneven": self._uneven}
        settings = {**order, "batch_size": _KEYS_AT_ONCE, "threads": 0}
        engine = Engine(_native.Source.of_seeds(len(self.dataset)), settings, self._shard)
        for job, _ in jobs_in_engine_order(engine, {}, epoch, None):
            yield from job.keys


class ShuffledSampler(SeededSampler, RandomSampler):  # type: ignore[misc]
    pass


class InOrderSampler(SeededSampler, SequentialSampler):  # type: ignore[misc]
    pass


class ShardedSampler(SeededSampler, DistributedSampler):  # type: ignore[misc]
    @property
    def rank(self) -> int:
        return _ranks.best_guess(self._shard)[0]

    @property
    def num_replicas(self) -> int:
        return _ranks.best_guess(self._shard)[1]
