"""The passes of a `DataLoader` over a native source."""

from __future__ import annotations

import collections
import functools
import json
import operator
from collections.abc import Callable
from typing import Any, NoReturn

from torch.utils.data import IterableDataset, default_collate

from .. import _native, _ranks
from .._batch import Batch, Unpacker
from .._device import hand_over
from .._engine import Engine, NativeRun
from .._failures import burst_and_share
from .._loader import Loader
from .._passes import Run
from .._place import Place
from .._sample import engine_for_one, samples_of
from .._source import Source
from .._steps import as_packed
from ._seeded_orders import Jobs

# The engine is handed at most this much of a sampler's order at once.
_BATCHES_AT_ONCE = 1024


class WithOwnOrder(IterableDataset):  # type: ignore[misc]
    """A native stream or mix, in the type that tells trainers not to give it a sampler."""

    def __init__(self, source: Source, shuffle: bool) -> None:
        self.source, self.shuffle = source, shuffle

    def __getattr__(self, name: str) -> Any:
        if name == "source" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.source, name)

    def __len__(self) -> int:
        return len(self.source)

    def __iter__(self) -> NoReturn:
        raise TypeError(
            "only batchwell's loaders read a native stream or mix; with Accelerate, call "
            "`batchwell.torch.prepare(accelerator, loader)`"
        )


def native_in(dataset: Any) -> Source | None:
    """The source for the engine to read, if any. Helpers read a dataset with `map` by index."""
    if isinstance(dataset, WithOwnOrder):
        return dataset.source
    return dataset if isinstance(dataset, Source) and not dataset._steps else None


def _shaper(loader: Any, source: Source) -> tuple[bool, Callable[[Batch], Any]]:
    """Whether to unpack tensors, and what makes them the batch that `collate_fn` would give."""
    collate, move = loader.collate_fn, hand_over(loader.device, loader.pin_memory)
    is_batched = loader._auto_collation
    if is_batched and collate is default_collate:
        return True, lambda batch: move(list(batch.values()) if source._is_tuple else batch)
    if source._steps:
        # The workers have collated it.
        return True, move
    # A collator may know how to get its result from a whole native batch.
    if is_batched and (of_whole := getattr(collate, "of_native_batch", None)):
        return True, lambda batch: move(of_whole(batch))

    def collated(batch: Batch) -> Any:
        samples = samples_of(source, batch)
        made = collate(samples if is_batched else samples[0])
        return move(as_packed(made) if is_batched and source._is_packed else made)

    return source._is_tuple, collated


def _collator_after_steps(loader: Any, source: Source) -> Callable[[list[Any]], Any] | None:
    """A collator must get the samples of `map` as the functions made them, and not restacked."""
    if not source._steps or (loader.collate_fn is default_collate and loader._auto_collation):
        return None
    collate: Callable[[Any], Any] = loader.collate_fn
    return collate if loader._auto_collation else functools.partial(_of_first, collate)


def _of_first(convert: Callable[[Any], Any], samples: list[Any]) -> Any:
    return convert(samples[0])


def _settings(loader: Any) -> dict[str, Any]:
    return {
        "threads": loader.num_workers or None,
        "timeout": loader.timeout or None,
        "on_error": loader.on_error,
        "error_budget": burst_and_share(loader.error_budget),
    }


class NativeEngines:
    """Keeps a source's engines from pass to pass: one for its own order, one for a sampler's."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._own: tuple[Any, Loader] | None = None
        self._listing: tuple[int, int, Engine] | None = None
        self._identity: Any = None

    @property
    def bad_samples(self) -> list[Exception]:
        engines = [self._listing[2]] if self._listing else []
        own = self._own[1].bad_samples() if self._own else []
        return [*(error for engine in engines for error in engine.native.bad_samples()), *own]

    def own(self, loader: Any, order: dict[str, Any], shard: _ranks.Shard | None) -> Loader:
        """The loader whose order is the engine's."""
        wanted = order, shard, loader.collate_fn if self.source._steps else None
        if self._own is None or self._own[0] != wanted:
            rank, world_size = shard or (None, None)
            output = "torch" if _shaper(loader, self.source)[0] else "numpy"
            settings = {**order, **_settings(loader), "rank": rank, "world_size": world_size}
            settings.update(
                collate_fn=_collator_after_steps(loader, self.source),
                workers=loader.num_workers,
                persistent_workers=loader.persistent_workers,
            )
            self._own = wanted, Loader(self.source, output=output, **settings)  # type: ignore[arg-type]
        return self._own[1]

    def identity(self) -> Any:
        """What tells the source from one with other samples, ids or labels."""
        if self._identity is None and len(self.source) > 0:
            first = engine_for_one(self.source).native.first_checkpoint()
            self._identity = json.loads(first.to_json())
        return self._identity

    def check_identity(self, saved: Any) -> None:
        if saved is not None and saved != self.identity():
            checkpoint = _native.Checkpoint.from_json([json.dumps(saved)])
            engine_for_one(self.source).native.check(checkpoint)

    def engine_for(self, settings: dict[str, Any], seed: int, batch_size: int) -> Engine:
        if self._listing is None or self._listing[0] != seed or self._listing[1] < batch_size:
            own = {**settings, "seed": seed, "batch_size": batch_size}
            self._listing = seed, batch_size, Engine(self.source._native, own, (0, 1))
        return self._listing[2]


class ShapedRun:
    """A pass in the engine's order, whose batches get the form that `collate_fn` would give."""

    is_over = True

    def __init__(
        self, native: NativeEngines, loader: Any, run: Run, replay: dict[str, Any]
    ) -> None:
        self._run, self._replay = run, replay
        _, self._shape = _shaper(loader, native.source)

    def take(self) -> tuple[Any, Place]:
        batch, place = self._run.take()
        return self._shape(batch), place._replace(replay=self._replay)


class ListedRun:
    """A sampler's batches. Their rows get the draws of the epoch `draws` under `seed`."""

    is_over = True
    first_place: Place | None = None

    def __init__(
        self, native: NativeEngines, loader: Any, jobs: Jobs, seed: int, draws: int
    ) -> None:
        self._native, self._jobs, self._seed, self._draws = native, jobs, seed, draws
        as_torch, self._shape = _shaper(loader, native.source)
        self._unpack, self._settings = Unpacker(native.source, as_torch), _settings(loader)
        self._indices = range(len(native.source))
        self._places: collections.deque[Place] = collections.deque()
        self._run: NativeRun | None = None

    def identified(self, place: Place) -> Place:
        identity = self._native.identity
        return place.adding(lambda: {"source": identity()})

    def top_up(self) -> None:
        if self._places:
            return
        batches: list[list[int]] = []
        first_row = 0
        for job, place in self._jobs:
            first_row = first_row if batches else job.first_row
            batches.append(self._checked(job.keys))
            self._places.append(place)
            if len(batches) == _BATCHES_AT_ONCE:
                break
        if self._run is not None:
            # Taking from a run that is at its end makes it tell its last notes.
            next(iter(self._run.take, None), None)
        self._run = self._start(batches, first_row) if batches else None

    def _start(self, batches: list[list[int]], first_row: int) -> NativeRun:
        engine = self._native.engine_for(self._settings, self._seed, max(1, *map(len, batches)))
        return engine.start_listed(batches, self._draws, first_row, self._unpack)

    def _checked(self, keys: list[Any]) -> list[int]:
        if keys and type(keys[0]) is int and min(keys) >= 0:
            return keys
        return [self._indices[operator.index(key)] for key in keys]

    def take(self) -> tuple[Any, Place]:
        self.top_up()
        if self._run is None:
            raise StopIteration
        batch, _ = self._run.take()
        place = self._places.popleft()
        batch.epoch = place.epoch
        return self._shape(batch), self.identified(place)
