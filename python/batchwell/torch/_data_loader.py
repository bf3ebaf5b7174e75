"""PyTorch's arguments, and what each becomes here."""

from __future__ import annotations

import math
import multiprocessing
import sys
from collections.abc import Callable, Iterable
from typing import Any, Literal

import torch
from torch.utils.data import BatchSampler, IterableDataset, default_collate, default_convert

from .. import _ranks
from .._device import hand_over
from .._loader import ErrorBudget, burst_and_share
from .._passes import EpochSetter, Passes, Run
from .._place import Place
from .._source import Source
from ._fetch import Recipe
from ._helpers import Staffing
from ._native_source import Native
from ._orders import length_or
from ._python_dataset import Iterated, MapStyle, Staff

# They were used to set the loader up, so a change would have no effect.
_FIXED = {
    "dataset",
    "batch_size",
    "batch_sampler",
    "drop_last",
    "num_workers",
    "collate_fn",
    "pin_memory",
    "timeout",
    "worker_init_fn",
    "prefetch_factor",
    "persistent_workers",
}


class DataLoader(Passes[Any]):
    """Takes what PyTorch's `DataLoader` takes, or a native source, and gives the same batches.

    It also shards itself among the ranks, resumes by `state_dict`, and seeds the global generators
    for each sample, so that the batches of a map-style dataset do not depend on `num_workers`.

    >>> import torch
    >>> from batchwell.torch import DataLoader
    >>> pairs = torch.utils.data.TensorDataset(torch.arange(5), torch.ones(5, 2))
    >>> [numbers.tolist() for numbers, _ in DataLoader(pairs, batch_size=3, num_workers=2)]
    [[0, 1, 2], [3, 4]]

    Args:
        seed: Seeds the order and the samples. By default it is the initial seed of `generator` or
            of torch. If the loader shards itself among several ranks, which must agree, it is 0.
        worker_type: Helpers are processes by default, and threads if the interpreter has no GIL.
        rank: With `world_size`, in place of what `torch.distributed` or the launcher says. With a
            sampler or an iterable dataset, sharding is left to those.
        uneven: As for `batchwell.Loader`, like `on_error`, `error_budget` and `device`.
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
        worker_type: Literal["process", "thread"] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        uneven: Literal["pad", "drop", "exact"] = "pad",
        on_error: Literal["fail", "skip", "replace"] = "fail",
        error_budget: ErrorBudget = 1000,
        device: Any = None,
    ) -> None:
        super().__init__()
        _check_workers(num_workers, timeout, prefetch_factor, persistent_workers)
        _check_order(dataset, batch_size, shuffle, sampler, batch_sampler, drop_last)
        _check_choice("worker_type", worker_type, "process", "thread", None)
        _check_choice("uneven", uneven, "pad", "drop", "exact")
        _check_choice("on_error", on_error, "fail", "skip", "replace")
        if multiprocessing_context is not None and num_workers == 0:
            raise ValueError("`multiprocessing_context` needs num_workers > 0")
        if isinstance(dataset, Source):
            _check_native(batch_size, sampler, batch_sampler, collate_fn)
        elif isinstance(dataset, IterableDataset) and on_error != "fail":
            raise ValueError(
                "`on_error` needs a map-style dataset: an iterator that raised is over"
            )
        is_batched = batch_size is not None or batch_sampler is not None
        self.dataset = dataset
        self.batch_size = None if batch_sampler is not None else batch_size
        self.batch_sampler = batch_sampler
        if sampler is not None and batch_size is not None:
            self.batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.num_workers = num_workers
        self.collate_fn = collate_fn or (default_collate if is_batched else default_convert)
        self.pin_memory = pin_memory
        self.drop_last = drop_last
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.generator = generator
        self.prefetch_factor = 2 if prefetch_factor is None and num_workers else prefetch_factor
        self.persistent_workers = persistent_workers
        self._sampler = sampler
        self._shuffle = bool(shuffle)
        self._seed = seed
        self._is_seed_given = seed is not None
        self._default_seed = (generator or torch.default_generator).initial_seed()
        self._shard = _ranks.given_shard(rank, world_size)
        self._policy = {
            "uneven": uneven,
            "on_error": on_error,
            "error_budget": burst_and_share(error_budget),
        }
        self._device = device
        self._context = _context(multiprocessing_context, worker_type)
        self._set_up()
        if isinstance(dataset, Source) and sampler is None and _ranks.is_known():
            # Find a mistake where it is made.
            self._kind.accept(self._current_seed(), Place(0))

    def _set_up(self) -> None:
        batches = self.batch_sampler
        if batches is None and self._sampler is not None:
            batches = BatchSampler(self._sampler, 1, False)
        sampler = self._sampler if self._sampler is not None else getattr(batches, "sampler", None)
        settings = {
            **self._policy,
            "batch_size": self.batch_size or 1,
            "shuffle": self._shuffle,
            "drop_last": self.drop_last,
        }
        self._kind: Native | MapStyle | Iterated
        if isinstance(self.dataset, Source):
            self._kind = Native(self.dataset, self._for_native(settings), sampler, batches)
            return
        is_iterable = isinstance(self.dataset, IterableDataset)
        finish = hand_over(self._device, self.pin_memory)
        staff = Staff(self._recipe(batches), self._staffing(is_iterable), self.persistent_workers)
        if is_iterable:
            self._kind = Iterated(staff, finish, self._shard)
        else:
            self._kind = MapStyle(staff, finish, self._shard, settings, sampler, batches)

    def _for_native(self, settings: dict[str, Any]) -> dict[str, Any]:
        rank, world_size = self._shard or (None, None)
        return {
            **settings,
            "rank": rank,
            "world_size": world_size,
            "threads": self.num_workers or None,
            "timeout": self.timeout or None,
            "device": self._device,
            "pin_memory": self.pin_memory,
        }

    def _recipe(self, batches: Any) -> Recipe:
        return Recipe(
            dataset=self.dataset,
            batch_size=1 if self.batch_sampler is not None else self.batch_size,
            drop_last=self.drop_last,
            collate=self.collate_fn,
            init=self.worker_init_fn,
            on_error=str(self._policy["on_error"]),
            has_sampler=batches is not None,
        )

    def _staffing(self, is_iterable: bool) -> Staffing:
        count = self.num_workers
        if is_iterable and self._context is None:
            # `get_worker_info` cannot tell threads apart, so each would read all the data.
            count = min(count, 1)
        depth = max(self.prefetch_factor or 0, 1)
        return Staffing(count, self._context, depth, self.timeout, is_iterable)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and "_kind" in vars(self):
            raise ValueError(f"`{name}` cannot be set once the loader is made")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kind"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._set_up()

    def __class_getitem__(cls, _: Any) -> type[DataLoader]:
        """PyTorch's is generic, so annotations such as `DataLoader[Tensor]` are about."""
        return cls

    @property
    def _shards_itself(self) -> bool:
        has_sampler = self._sampler is not None or self.batch_sampler is not None
        return not has_sampler and not isinstance(self.dataset, IterableDataset)

    def _current_seed(self) -> int:
        if self._seed is not None:
            return self._seed
        must_agree = self._shards_itself and _ranks.best_guess(self._shard)[1] > 1
        return 0 if must_agree else self._default_seed

    def __len__(self) -> int:
        return self._kind.batches_in_epoch(self._current_seed(), self._next_epoch)

    def _start(self, epoch: int, after: Place | None) -> Run:
        self._seed = self._current_seed()
        return self._kind.start(self._seed, epoch, after)

    def _start_of(self, epoch: int) -> Place:
        rank = {} if self._shards_itself else {"rank": _ranks.best_guess(self._shard)[0]}
        return Place(epoch, replay={"seed": self._current_seed(), **rank})

    def _accept(self, place: Place) -> None:
        # A seed that the user did not choose differs in each process, so the state brings its own.
        replay, rank = place.replay or {}, _ranks.best_guess(self._shard)[0]
        is_for_this_rank = not self._is_seed_given and replay.get("rank", rank) == rank
        seed = replay.get("seed") if is_for_this_rank else None
        self._kind.accept(self._current_seed() if seed is None else seed, place)
        if seed is not None:
            self._seed = seed

    def _first_epoch_after(self, place: Place) -> int:
        """Lightning stops at `len`, and tells the next epoch to the user's sampler alone.

        So a state after the last batch leads to the next epoch, unless the sampler is still in its.
        """
        batches = self._sampler if self.batch_sampler is None else self.batch_sampler
        if place.is_finished or not place.batches or batches is None:
            return super()._first_epoch_after(place)
        inner = getattr(batches, "sampler", batches)
        saved = (place.replay or {}).get("sampler_epoch")
        has_stayed = saved is not None and getattr(inner, "epoch", None) == saved
        return place.epoch + (place.batches >= length_or(batches, math.inf) and not has_stayed)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass, and tells the sampler and the dataset."""
        super().set_epoch(epoch)
        inner = getattr(self.batch_sampler, "sampler", self._sampler)
        for part in (self.batch_sampler, inner, self.dataset):
            if hasattr(part, "set_epoch"):
                part.set_epoch(epoch)  # type: ignore[union-attr]

    @property
    def sampler(self) -> Any:
        """The sampler that was given. Without one, this has only `set_epoch`."""
        return EpochSetter(self) if self._sampler is None else self._sampler

    def bad_samples(self) -> list[BaseException]:
        """Why the first 1000 skipped or replaced samples were bad."""
        return list(self._kind.bad_samples)


def _context(given: Any, worker_type: str | None) -> Any:
    """None for threads."""
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    if worker_type == "thread" or (worker_type is None and given is None and not has_gil):
        return None
    if given is None or isinstance(given, str):
        # Asking for the default context would fix it, and `set_start_method` could not follow.
        return _DefaultContext() if given is None else multiprocessing.get_context(given)
    if not hasattr(given, "Process"):
        raise TypeError(f"`multiprocessing_context` is a context or its name, not {given!r}")
    return given


class _DefaultContext:
    Process = multiprocessing.Process


def _check_choice(name: str, value: str | None, *choices: str | None) -> None:
    if value not in choices:
        raise ValueError(f"{name}={value!r}: choose one of {', '.join(map(repr, choices))}")


def _check_workers(count: int, timeout: float, prefetch: int | None, is_persistent: bool) -> None:
    for name, value in (
        ("num_workers", count),
        ("timeout", timeout),
        ("prefetch_factor", prefetch),
    ):
        if value is not None and value < 0:
            raise ValueError(f"{name}={value}: it should be non-negative")
    if count == 0 and (prefetch is not None or is_persistent):
        raise ValueError("`prefetch_factor` and `persistent_workers` need num_workers > 0")


def _check_order(
    dataset: Any,
    batch_size: int | None,
    shuffle: bool | None,
    sampler: Any,
    batch_sampler: Any,
    drop_last: bool,
) -> None:
    has_sampler = sampler is not None
    if isinstance(dataset, IterableDataset) and (
        shuffle or has_sampler or batch_sampler is not None
    ):
        raise ValueError("an IterableDataset takes no `shuffle`, `sampler` or `batch_sampler`")
    if has_sampler and shuffle:
        raise ValueError("`sampler` is mutually exclusive with `shuffle`")
    if batch_sampler is not None and (batch_size != 1 or shuffle or has_sampler or drop_last):
        raise ValueError(
            "`batch_sampler` is mutually exclusive with `batch_size`, `shuffle`, `sampler` and "
            "`drop_last`"
        )
    if batch_size is None and drop_last:
        raise ValueError("batch_size=None is mutually exclusive with `drop_last`")
    if batch_size is not None and (type(batch_size) is not int or batch_size <= 0):
        raise ValueError(f"batch_size={batch_size!r}: it should be a positive integer")


def _check_native(
    batch_size: int | None, sampler: Any, batch_sampler: Any, collate_fn: Any
) -> None:
    if sampler is not None and not hasattr(sampler, "__len__"):
        raise ValueError("a native source reads a sampler's epoch whole, so that needs a length")
    if batch_size is None or batch_sampler is not None or collate_fn not in (None, default_collate):
        raise ValueError(
            "a native source is written straight into batches, so it needs a `batch_size`, and "
            "takes no `batch_sampler` or `collate_fn`; change each batch in the loop instead"
        )
