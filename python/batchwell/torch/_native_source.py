"""The passes of a `DataLoader` over a native source."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .. import _ranks
from .._batch import Batch
from .._errors import CheckpointError
from .._loader import Loader
from .._passes import Run
from .._place import Place
from .._source import Source
from ._orders import Sampled


class Native:
    def __init__(
        self, source: Source, settings: dict[str, Any], sampler: Any, batches: Any
    ) -> None:
        self._source = source
        self._settings = settings
        self._shard = _ranks.given_shard(settings["rank"], settings["world_size"])
        self._sampler = sampler
        self._batches = batches
        self._loader: tuple[int, Loader] | None = None

    @property
    def bad_samples(self) -> list[Exception]:
        return [] if self._loader is None else self._loader[1].bad_samples()

    def _own(self, seed: int) -> Loader:
        if self._loader is None or self._loader[0] != seed:
            self._loader = seed, Loader(self._source, seed=seed, output="torch", **self._settings)
        return self._loader[1]

    def batches_in_epoch(self, seed: int, epoch: int) -> int:
        if self._batches is not None:
            return len(self._batches)
        return self._own(seed)._engine.batches_in_epoch(epoch)

    def accept(self, seed: int, place: Place) -> None:
        if self._batches is None:
            self._own(seed)._accept(place)

    def start(self, seed: int, epoch: int, after: Place | None) -> Run:
        if self._batches is None:
            return _Shaped(self._own(seed)._start(epoch, after), self._source, {"seed": seed}, None)
        # The sampler's whole epoch is a subset, which is read in order and not sharded again.
        rank = _ranks.best_guess(self._shard)[0]
        earlier = after and after._replace(batches=0)
        jobs = list(Sampled(self._batches, self._sampler, seed, rank).jobs(epoch, earlier))
        keys = [operator.index(key) for job, _ in jobs for key in job.keys]
        if not keys:
            raise StopIteration
        replay = dict(jobs[-1][1].replay or {})
        settings = {**self._settings, "rank": 0, "world_size": 1}
        own_seed = (seed + rank) % (1 << 64)
        loader = Loader(self._source.subset(keys), seed=own_seed, output="torch", **settings)
        self._loader = seed, loader
        return _Shaped(_resumed(loader, epoch, after, rank), self._source, replay, np.array(keys))


def _resumed(loader: Loader, epoch: int, after: Place | None, rank: int) -> Run:
    """A run over the subset that a sampler chose, less what was done."""
    if after is None or after.epoch != epoch or after.batches == 0:
        return loader._start(epoch, None)
    if after.replay is None or "rank" not in after.replay:
        raise CheckpointError("the state is of a loader without a sampler")
    if after.replay["rank"] == rank:
        return loader._start(epoch, after)
    # Another rank's checkpoint is of another subset, so its count of batches is all that helps.
    run = loader._start(epoch, None)
    for _ in range(after.batches):
        run.take()
    return run


class _Shaped:
    """Gives batches the structure that `default_collate` would."""

    is_over = True

    def __init__(self, run: Run, source: Source, replay: dict[str, Any], keys: Any) -> None:
        self._run = run
        self._is_tuple = source._is_tuple
        self._replay = replay
        self._keys = keys

    def take(self) -> tuple[Any, Place]:
        batch: Batch
        batch, place = self._run.take()
        if self._keys is not None:
            batch.indices = self._keys[batch.indices]
        shaped = list(batch.values()) if self._is_tuple else batch
        return shaped, place._replace(replay=self._replay)
