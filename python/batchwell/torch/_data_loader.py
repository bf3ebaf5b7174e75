"""PyTorch's loader, with another way to run its passes.

`PassPlanner` chooses the order of a pass, which gives *jobs*: the keys and seeds of each batch.
For a native source, the engine does them (`_native_source`). For a dataset that is written in
Python, `PassStarter` gives them to helpers (`_helpers`, `_serve`) or does them in the trainer's
process, and a `Fetcher` makes each batch. `batchwell._passes` explains the other words.
"""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import torch
from torch.utils.data import DistributedSampler, IterableDataset

from .. import _ranks
from .._failures import ErrorBudget, burst_and_share
from .._passes import Pass, Passes, Run
from .._place import Place, State, read_state
from .._source import Source
from ._keys import chain_of, set_epochs
from ._native_source import WithOwnOrder
from ._planner import PassPlanner
from ._samplers import InOrderSampler, SeededSampler, ShardedSampler, ShuffledSampler
from ._seeded_orders import length_or
from ._trainers import (
    OfferedToFabric,
    is_called_by_fabric,
    is_called_by_trainer,
    is_read_ahead,
    offer_state,
)


class DataLoader(Passes[Any], torch.utils.data.DataLoader):  # type: ignore[misc]
    """A PyTorch `DataLoader` that is faster, resumes exactly, and takes native sources too.

    It has PyTorch's order for the same seed. The global generators are seeded for each sample of a
    map-style dataset, so its batches do not depend on `num_workers`. For a native source without
    `map`, `num_workers` counts the engine's threads, and 0 means this rank's share of the CPUs.

    >>> import torch
    >>> from batchwell.torch import DataLoader
    >>> pairs = torch.utils.data.TensorDataset(torch.arange(5), torch.ones(5, 2))
    >>> [numbers.tolist() for numbers, _ in DataLoader(pairs, batch_size=3, num_workers=2)]
    [[0, 1, 2], [3, 4]]

    It takes PyTorch's arguments, and these too.

    Args:
        seed: Makes the order and all draws depend only on this and the epoch, as in
            `batchwell.Loader`.
        shard: Gives each rank its own share of a map-style dataset, in the order of `seed`, which
            is then 0 by default. A native stream or mix does that unless it is `False`.
        rank: With `world_size`, asks for `shard` too, and stands in for what `torch.distributed`
            or the launcher says. With a sampler or an iterable dataset, sharding is left to those.
        worker_type: Helpers are processes by default, and threads if the interpreter has no GIL.
        uneven: As for `batchwell.Loader`.
        on_error: As for `batchwell.Loader`. An iterable dataset in Python can only "fail".
        error_budget: As for `batchwell.Loader`.
        device: Moves the tensors of each batch there.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        seed: int | None = None,
        shard: bool | None = None,
        worker_type: Literal["process", "thread"] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        uneven: Literal["pad", "drop", "exact"] = "pad",
        on_error: Literal["fail", "skip", "replace"] = "fail",
        error_budget: ErrorBudget = 1000,
        device: Any = None,
    ) -> None:
        _check_choice("worker_type", worker_type, "process", "thread", None)
        _check_choice("uneven", uneven, "pad", "drop", "exact")
        _check_choice("on_error", on_error, "fail", "skip", "replace")
        burst_and_share(error_budget)
        # Lightning builds a loader anew from the attributes that are named as its arguments.
        self.seed, self.shard, self.rank, self.world_size = seed, shard, rank, world_size
        self.worker_type, self.uneven, self.device = worker_type, uneven, device
        self.on_error, self.error_budget = on_error, error_budget
        ranks = _ranks.given_shard(rank, world_size)
        has_sampler = sampler is not None or batch_sampler is not None
        self._is_shuffled_by_default = bool(shuffle) and not has_sampler
        if isinstance(dataset, Source) and dataset._has_own_order:
            dataset, shuffle = WithOwnOrder(dataset, bool(shuffle)), None
        elif isinstance(dataset, IterableDataset):
            _check_iterable(dataset, on_error, shard)
        elif has_sampler:
            _check_sharded(sampler if batch_sampler is None else batch_sampler, shard)
        elif shard or (ranks is not None and shard is None):
            sampler = ShardedSampler(dataset, bool(shuffle), seed or 0, ranks, uneven)
            shuffle = None
        elif seed is not None:
            kind = ShuffledSampler if shuffle else InOrderSampler
            sampler, shuffle = kind(dataset, bool(shuffle), seed, (0, 1), uneven), None
        Passes.__init__(self)
        torch.utils.data.DataLoader.__init__(
            self,
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            num_workers,
            collate_fn,
            pin_memory,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
            in_order=in_order,
        )
        self._planner = PassPlanner(self)
        self._latest_pass: Callable[[], Pass[Any] | None] = _no_pass
        offer_state(self)

    def __getstate__(self) -> dict[str, Any]:
        running = {"_iterator": None, "_latest_pass": _no_pass}
        own = {**vars(self), **running}
        return {name: value for name, value in own.items() if not name.endswith("state_dict")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._planner = copy.copy(self._planner)
        offer_state(self)

    def __class_getitem__(cls, _: Any) -> type[DataLoader]:
        return cls

    def __len__(self) -> int:
        batches = self._planner.batches_in_epoch(self, self._next_epoch)
        return torch.utils.data.DataLoader.__len__(self) if batches is None else batches

    def __bool__(self) -> bool:
        return bool(length_or(self, otherwise=True))

    def __iter__(self) -> Pass[Any]:
        """A pass over the next epoch."""
        return self._get_iterator()

    def _get_iterator(self) -> Pass[Any]:
        if self.persistent_workers and (earlier := self._latest_pass()) is not None:
            earlier._pause()
        new = Pass[Any](self, None)
        self._latest_pass = weakref.ref(new)
        new._is_read_ahead = is_read_ahead(lambda: length_or(self, None) is not None)
        # Lightning tells a resumed sampler its epoch only after `iter`.
        if self._loaded is None and not self._planner.waits_for_first_batch():
            new._start()
        return new

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass, and tells the sampler and the dataset."""
        super().set_epoch(epoch)
        for part in (*chain_of(self._index_sampler), self.dataset):
            if hasattr(part, "set_epoch"):
                part.set_epoch(epoch)

    def _begin(self, chosen: int | None) -> tuple[int, Place | None]:
        planner = self._planner
        # After resuming, Fabric tells the sampler a count of passes that is not the epoch.
        is_told_wrongly = planner.was_resumed and is_called_by_fabric()
        if isinstance(self.sampler, SeededSampler) and self.sampler.was_told:
            self.sampler.was_told = False
            if not is_told_wrongly:
                super().set_epoch(self.sampler.epoch)
        if is_told_wrongly:
            planner.forget_told_epochs(self)
        elif self._resumed_epoch is not None and planner.has_trainer_gone_on(self):
            self._loaded = None
        planner.warn_of_sharing(self)
        epoch, after = super()._begin(chosen)
        if is_told_wrongly:
            chain = chain_of(self._index_sampler)
            set_epochs(chain, [epoch] * len(chain))
        return epoch, after

    def _start(self, epoch: int, after: Place | None) -> Run:
        run = self._planner.start(self, epoch, after)
        self._planner.forget_told_epochs(self)
        return run

    def _note_resumed_batch(self) -> None:
        # A sampler that is read ahead to its end may count its own epoch on. No trainer did that.
        self._planner.forget_told_epochs(self)

    def _start_of(self, epoch: int) -> Place:
        return Place(epoch, replay=self._planner.between_passes(self))

    def _own_place(self, place: Place) -> Place:
        return self._planner.own_place(self, place)

    def _accept(self, place: Place) -> None:
        self._planner.accept(self, place)

    def _first_epoch_after(self, place: Place) -> int:
        return place.epoch + (place.is_finished or self._planner.is_left_behind(self, place))

    @OfferedToFabric
    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that was handed out, and the generators of the order.

        It is plain JSON data, but for any states of the dataset's or the sampler's own.
        """
        state = super().state_dict()
        if self._place is not self._loaded and state["finished"]:
            replay = {**(state["replay"] or {}), **self._planner.between_passes(self)}
            return read_state(state)._replace(replay=self._planner.lasting(replay)).to_state()
        return state

    @OfferedToFabric
    def load_state_dict(self, state: State | Sequence[State]) -> None:
        """Has the next pass go on from a state, as `batchwell.Loader.load_state_dict` does.

        In PyTorch's order, it sets the generators that the order is drawn from as they were.
        """
        if state == {}:
            return
        self._load(self._planner.chosen_place(self, state, is_called_by_trainer()))

    def bad_samples(self) -> list[BaseException]:
        """Why the first 1000 skipped or replaced samples were bad."""
        return self._planner.bad_samples()


def _no_pass() -> None:
    return None


def _check_choice(name: str, value: str | None, *choices: str | None) -> None:
    if value not in choices:
        raise ValueError(f"{name}={value!r}: choose one of {', '.join(map(repr, choices))}")


def _check_iterable(dataset: Any, on_error: str, shard: bool | None) -> None:
    if isinstance(dataset, WithOwnOrder):
        return
    if on_error != "fail":
        raise ValueError("`on_error` needs a map-style dataset: an iterator that raised is over")
    if shard:
        raise ValueError("`shard` needs a map-style dataset: an iterable one takes its own share")


def _check_sharded(sampler: Any, shard: bool | None) -> None:
    if shard and not any(isinstance(part, DistributedSampler) for part in chain_of(sampler)):
        raise ValueError("`shard` is mutually exclusive with a sampler, which takes its own share")
