"""The loader of native sources."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable
from typing import Any, Literal

from . import _native
from ._batch import Batch, Unpacker
from ._device import hand_over
from ._engine import Engine
from ._failures import BadSampleBudget, ErrorBudget, burst_and_share
from ._passes import EpochSetter, Passes, Run
from ._place import Place
from ._ranks import best_guess, given_shard
from ._reports import MemoryPlan, Stats
from ._source import Source, SourceLike, as_source
from ._stepped_run import Finishing, SteppedRun, StepWorkerPool, start_step_workers
from ._steps import Steps


class Loader(Passes[Batch]):
    """Makes batches of a source, or of a dict of arrays, on threads that never need the GIL.

    >>> import batchwell as bw, numpy as np
    >>> loader = bw.Loader({"x": np.arange(10)}, batch_size=4)
    >>> next(iter(loader))["x"].tolist()
    [0, 1, 2, 3]
    >>> later = bw.Loader({"x": np.arange(10)}, batch_size=4)
    >>> later.load_state_dict(loader.state_dict())
    >>> [batch["x"].tolist() for batch in later]
    [[4, 5, 6, 7], [8, 9]]

    Arrays in a dict are read where they lie, so do not write to them while the loader lives.

    In a distributed run, each rank gets its own share of the samples.

    Args:
        source: What `open`, `from_spec`, `concat` or `mix` gives, or a dict of arrays.
        batch_size: The rows of a batch, on each rank.
        shuffle: Shuffles each epoch anew: a dataset fully, a stream within its window.
        seed: Seeds the order and every random draw. All ranks must use the same.
        output: NumPy arrays or torch tensors. NumPy has no `bf16`, and gets it as `float32`.
        drop_last: Leaves out an epoch's last batch if it is short.
        weights: One for each sample. An epoch then has as many rows as the source has samples,
            and draws them in proportion to the weights.
        shuffle_window: How many rows of a stream are shuffled together.
        buckets: Makes batches of samples that are about equally long.
        token_budget: Turns `buckets` on, with at most this many tokens in a batch, padding
            included. Raise `batch_size` too, since that is still the most rows.
        batch_seconds: Turns `buckets` on, with at most this many seconds of sound in a batch.
        batches_per_epoch: Gives every rank exactly this many batches an epoch. Each epoch goes on
            where the last one ended.
        elastic: Reads a stream in an order that another number of ranks can resume. It is on by
            default for streams. `True` opens a table or a text anew as a stream.
        rank: With `world_size`, in place of what `torch.distributed` or the launcher says.
        uneven: What to do when an epoch does not divide evenly among the ranks. "pad" repeats a
            few samples, which `Batch.valid` marks; "drop" leaves a few out; and "exact" lets the
            ranks' steps differ.
        threads: The threads that read and decode; by default, this rank's share of the CPUs.
        prefetch: How many batches are filled ahead.
        held_batches: How many batches the trainer holds at once, for the memory plan.
        memory_limit: In bytes, or as in "4GB". By default, this rank's share of the machine's.
        on_error: What to do with a sample whose data is bad: raise, leave it out, or put another
            in its row. A failed read always raises.
        error_budget: How many samples may be skipped or replaced, beyond a tenth of the rows,
            before `DataError` is raised. `(count, share)` gives another share than a tenth.
        timeout: Raises `LoaderTimeout`, naming the sample, if a batch takes more seconds.
        device: Moves torch tensors there.
        pin_memory: Copies torch tensors to pinned memory first.
        collate_fn: Makes each batch of the list of its samples, which are dicts of NumPy arrays
            without padding. It runs on the workers, and `output` does not convert its result.
        workers: The processes that run `collate_fn` and the functions of `Source.map`; by default
            one for each thread, up to 8. With 0, or without PyTorch, the trainer runs them.
        persistent_workers: Whether they stay from one epoch to the next, and so do not see what
            changes in the trainer. By default they stay while the functions, and the variables
            that those can reach, are unchanged.
    """

    def __init__(
        self,
        source: SourceLike,
        batch_size: int = 32,
        shuffle: bool = False,
        seed: int = 0,
        output: Literal["numpy", "torch"] = "numpy",
        *,
        drop_last: bool = False,
        weights: Iterable[float] | None = None,
        shuffle_window: int | None = None,
        buckets: bool = False,
        token_budget: int | None = None,
        batch_seconds: float | None = None,
        batches_per_epoch: int | None = None,
        elastic: bool | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        uneven: Literal["pad", "drop", "exact"] = "pad",
        threads: int | None = None,
        prefetch: int | None = None,
        held_batches: int = 2,
        memory_limit: int | str | None = None,
        on_error: Literal["fail", "skip", "replace"] = "fail",
        error_budget: ErrorBudget = 1000,
        timeout: float | None = None,
        device: Any = None,
        pin_memory: bool = False,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        workers: int | None = None,
        persistent_workers: bool | None = None,
    ) -> None:
        settings = dict(locals())
        super().__init__()
        if output not in ("numpy", "torch"):
            raise ValueError(f'output={output!r}: choose one of "numpy", "torch"')
        if workers is not None and workers < 0:
            raise ValueError(f"workers={workers}: give zero or more")
        if collate_fn is not None and not callable(collate_fn):
            raise TypeError(f"`collate_fn` is a function of a list of samples, not {collate_fn!r}")
        if output != "torch" and collate_fn is None and (device is not None or pin_memory):
            raise ValueError('`device` and `pin_memory` need output="torch"')
        for name in ("self", "source", "__class__"):
            del settings[name]
        settings["buckets"] = buckets or token_budget is not None or batch_seconds is not None
        settings["weights"] = None if weights is None else [float(weight) for weight in weights]
        settings["error_budget"] = burst_and_share(error_budget)
        self._source = _reopened_for(as_source(source), settings)
        settings["elastic"] = self._source.is_stream if elastic is None else elastic
        self._settings = settings
        self._set_up()

    def _set_up(self) -> None:
        settings = self._settings
        shard = given_shard(settings["rank"], settings["world_size"])
        self._engine = Engine(self._source._native, settings, shard)
        self._engine.try_build()
        self._move = hand_over(settings["device"], settings["pin_memory"])
        self._step_workers = StepWorkerPool(settings.get("persistent_workers"))
        self._bad_in_steps: list[Any] = []

    def __getstate__(self) -> dict[str, Any]:
        running = ("_engine", "_move", "_step_workers", "_bad_in_steps")
        return {k: v for k, v in vars(self).items() if k not in running}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._set_up()

    def __repr__(self) -> str:
        return f"<batchwell.Loader, in batches of {self.batch_size}, of {self._source!r}>"

    def __len__(self) -> int:
        return self._engine.batches_in_epoch(self._next_epoch)

    @property
    def _has_steps(self) -> bool:
        return bool(self._source._steps or self._settings.get("collate_fn"))

    def _start(self, epoch: int, after: Place | None) -> Run:
        if self._has_steps:
            return self._start_with_steps(epoch, after)
        unpack, move = Unpacker(self._source, self._settings["output"] == "torch"), self._move
        return self._start_native(epoch, after, lambda native, own: move(unpack(native, own)))

    def _start_native(
        self, epoch: int, after: Place | None, unpack: Callable[[_native.Batch, int], Any]
    ) -> Run:
        return self._engine.start(epoch, after, unpack)

    def _needs_every_step(self) -> bool:
        """Whether others count on a batch even if all its samples were skipped."""
        return best_guess(given_shard(self._settings["rank"], self._settings["world_size"]))[1] > 1

    def _start_with_steps(self, epoch: int, after: Place | None) -> Run:
        settings, unpack = self._settings, Unpacker(self._source, as_torch=False)
        collate = settings["collate_fn"]
        steps = Steps(self._source._steps, collate, settings["on_error"])
        lent = self._step_workers.lend(
            steps,
            lambda: start_step_workers(
                steps, settings["workers"], self.stats().threads, settings["timeout"]
            ),
        )
        as_torch = settings["output"] == "torch"
        if as_torch:
            importlib.import_module("torch")
        return SteppedRun(
            self._start_native(epoch, after, lambda own, at: (unpack(own, at), own.seeds())),
            lent,
            BadSampleBudget(*burst_and_share(settings["error_budget"]), self._bad_in_steps),
            Finishing(collate is None, as_torch, self._move, self._needs_every_step()),
        )

    def _accept(self, place: Place) -> None:
        self._engine.check(place)

    def _own_place(self, place: Place) -> Place:
        return self._engine.own_place(place)

    @property
    def source(self) -> Source:
        """What it reads, and so what `batch.indices` counts in.

        It differs from the source that was given if the settings had it opened anew: a shuffle
        packs texts in the order of `seed`, for one.
        """
        return self._source

    @property
    def batch_size(self) -> int:
        """The most rows that a batch has."""
        return int(self._settings["batch_size"])

    @property
    def sampler(self) -> Any:
        """Has only `set_epoch`, for trainers that send the epoch there."""
        return EpochSetter(self)

    def stats(self) -> Stats:
        """Whether the trainer has been waiting for data, and why."""
        return Stats(**self._engine.native.stats())

    def memory_plan(self) -> MemoryPlan:
        """The memory that the loader will use."""
        return MemoryPlan(**self._engine.native.memory_plan())

    def bad_samples(self) -> list[Exception]:
        """Why the first 1000 skipped or replaced samples were bad."""
        return [*self._engine.native.bad_samples(), *self._bad_in_steps]


def _reopened_for(source: Source, settings: dict[str, Any]) -> Source:
    """The source, opened anew if these settings need another access or a seed for packing."""
    options = source._options()
    if options is None:
        return source
    if options.get("access") is None:
        if settings["elastic"]:
            source = source._read_as(stream=True, elastic=True)
        elif settings["buckets"] and settings["elastic"] is False:
            source = source._read_as(stream=False, access="dataset", elastic=False)
        elif settings["shuffle_window"] is not None:
            source = source._read_as(stream=True, access="stream")
    if source._is_packed and settings["shuffle"] and not source.is_stream:
        source = source._with(pack_seed=settings["seed"])
    return source
