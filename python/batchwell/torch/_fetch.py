"""Makes one batch of a dataset that is written in Python, in a helper or in the trainer."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.utils.data import Dataset, IterableDataset, Subset, graph_settings

from .._failures import Failure, add_context, is_bad_data
from . import _own_state
from ._generators import GLOBALS, set_states, states_of
from ._own_state import Record
from ._seeds import generator_for

_SUBSTITUTE_ATTEMPTS = 32


@dataclass(frozen=True)
class Recipe:
    """All that a helper needs."""

    dataset: Any
    #: The rows of an iterable dataset's batch. It is None if samples are not batched.
    batch_size: int | None
    drop_last: bool
    collate: Callable[[Any], Any]
    init: Callable[[int], None] | None
    on_error: str
    #: A sampler may keep to a part of the dataset, so a substitute must come from its own batch.
    has_sampler: bool


class Samples(NamedTuple):
    """A job for a map-style dataset."""

    keys: list[Any]
    seeds: Sequence[int]
    #: The rows of the pass that come before it.
    first_row: int = 0
    #: Whether other ranks wait for this step, so that it needs a batch even if all are skipped.
    is_needed: bool = False


class Begin(NamedTuple):
    """The job that begins a pass in one worker. It gives no batch."""

    record: Record
    #: What seeds the global generators, unless they go on from where they are.
    seed: int | None
    pipe_seed: int | None
    #: Whether the record is to hold those generators, as it must if the worker is kept.
    tells_generators: bool


class NextItems(NamedTuple):
    """A job for an iterable dataset: its next batch."""


Job = Samples | Begin | NextItems
Seeder = Callable[[int], None] | None


class Fetched(NamedTuple):
    batch: Any
    has_batch: bool
    bad: list[Failure]


class Fetcher:
    """Does the jobs of one worker. `announce` is told each key before its sample is made."""

    def __init__(self, recipe: Recipe, announce: Callable[[Any], None] | None) -> None:
        self._recipe = recipe
        self._announce = announce
        self._seed: Seeder = None
        self._items: Iterator[Any] | None = None
        self._has_ended = False
        # The record after `Begin`, until it has been asked for.
        self._start: Record | None = None
        self._tells_generators = False
        self._is_stateful = _own_state.is_stateful(recipe.dataset)
        self._takes_many_keys = recipe.batch_size is not None and _takes_many(recipe.dataset)

    def fetch(self, job: Job, seed: Seeder) -> Fetched:
        """The result has no batch if all were skipped, or an iterable dataset has ended.

        `seed` seeds the global generators. Threads share those, and so cannot.
        """
        self._seed = seed
        bad: list[Failure] = []
        if isinstance(job, Begin):
            self._start = self._begin(job)
            return Fetched(None, False, bad)
        samples = self._samples(job, bad) if isinstance(job, Samples) else self._next_items()
        if samples is None:
            return Fetched(None, False, bad)
        if self._announce:
            self._announce(COLLATING)
        try:
            is_batched = self._recipe.batch_size is not None
            batch = self._recipe.collate(samples if is_batched else samples[0])
        except BaseException as error:
            keys = f" of the samples {_abridged(job.keys)}" if isinstance(job, Samples) else ""
            add_context(error, f"collating a batch{keys}")
            raise
        return Fetched(batch, True, bad)

    def record(self) -> Record | None:
        """What the last job has changed in the worker's record."""
        if self._start is not None:
            start, self._start = self._start, None
            return start
        if not (self._is_stateful or self._has_ended):
            return None
        record = _own_state.save(self._recipe.dataset, self._items, "dataset")
        if self._has_ended and self._tells_generators:
            record["last_generators"] = states_of(GLOBALS)
        return {**record, "has_ended": self._has_ended}

    def _begin(self, job: Begin) -> Record:
        dataset, record = self._recipe.dataset, job.record
        if self._announce:
            self._announce(ITERATING)
        if self._seed and job.seed is not None:
            self._seed(job.seed)
        set_states(GLOBALS, record.get("generators", {}))
        self._tells_generators = job.tells_generators
        start = {"generators": states_of(GLOBALS)} if job.tells_generators else {}
        try:
            _own_state.load_dataset(dataset, record)
            if job.pipe_seed is not None:
                seeded = torch.Generator().manual_seed(job.pipe_seed)
                graph_settings.apply_random_seed(dataset, seeded)
            if isinstance(dataset, IterableDataset):
                self._items = iter(dataset)
                _own_state.load(self._items, record, "iterator")
        except BaseException as error:
            add_context(error, ITERATING)
            raise
        self._is_stateful = any(map(_own_state.is_stateful, (dataset, self._items)))
        self._has_ended = _own_state.has_state(record) and record.get("has_ended", False)
        # A dataset may put off a loaded state until it is read, and tell its start until then.
        return start if "has_ended" in record else {**start, **(self.record() or {})}

    def _next_items(self) -> list[Any] | None:
        if self._announce:
            self._announce(ITERATING)
        items: list[Any] = []
        wanted = self._recipe.batch_size or 1
        try:
            # `islice` would call `__iter__` again, at which some datasets rewind.
            while self._items is not None and not self._has_ended and len(items) < wanted:
                items.append(next(self._items))
        except StopIteration:
            self._has_ended = True
        except BaseException as error:
            add_context(error, ITERATING)
            raise
        return None if self._recipe.drop_last and len(items) < wanted else items or None

    def _samples(self, job: Samples, bad: list[Failure]) -> Any:
        if not (self._takes_many_keys and job.keys):
            return self._one_by_one(job, bad)
        if self._announce:
            self._announce(job.keys[0])
        if self._seed:
            self._seed(job.seeds[0])
        try:
            return self._recipe.dataset.__getitems__(job.keys)
        except Exception as error:
            add_context(error, f"the samples {_abridged(job.keys)}")
            if not _takes_one(self._recipe.dataset) or not is_bad_data(error):
                raise
            # Asking singly finds the sample that is to blame, if one is.
            samples = self._one_by_one(job, bad)
            if not bad:
                raise
            return samples

    def _one_by_one(self, job: Samples, bad: list[Failure]) -> list[Any] | None:
        if not self._seed and not self._announce and self._recipe.on_error == "fail":
            # Tiny samples take less time than any call around them.
            dataset, keys = self._recipe.dataset, iter(job.keys)
            try:
                return [dataset[key] for key in keys]
            except BaseException as error:
                failed = job.keys[len(job.keys) - operator.length_hint(keys) - 1]
                add_context(error, describe(dataset, failed))
                raise
        samples = []
        for key, seed in zip(job.keys, job.seeds, strict=True):
            try:
                samples.append(self._sample(key, seed))
            except Exception as error:
                if self._recipe.on_error == "fail" or not is_bad_data(error):
                    raise
                bad.append(Failure.of(error))
                is_emptied = len(bad) == len(job.keys)
                if self._recipe.on_error == "replace" or (is_emptied and job.is_needed):
                    samples.append(self._substitute(job, seed, error))
        return None if bad and not samples else samples

    def _sample(self, key: Any, seed: int) -> Any:
        if self._announce:
            self._announce(key)
        if self._seed:
            self._seed(seed)
        try:
            return self._recipe.dataset[key]
        except BaseException as error:
            add_context(error, describe(self._recipe.dataset, key))
            raise

    def _substitute(self, job: Samples, seed: int, error: Exception) -> Any:
        draws = generator_for("substitute", seed)
        keys = job.keys if self._recipe.has_sampler else range(len(self._recipe.dataset))
        for _ in range(_SUBSTITUTE_ATTEMPTS):
            try:
                return self._sample(draws.choice(keys), seed)
            except Exception as other:
                if not is_bad_data(other):
                    raise
        add_context(error, f"{_SUBSTITUTE_ATTEMPTS} substitutes were bad too")
        raise error


COLLATING = "collating a batch"
ITERATING = "the dataset's iterator"


def describe(dataset: Any, key: Any) -> str:
    """A sample's key, and its file if the dataset lists those as torchvision's do."""
    name = f"sample {key!r}"
    try:
        while type(dataset) is Subset:
            dataset, key = dataset.dataset, dataset.indices[key]
        path, _ = vars(dataset)["samples"][key]
    except Exception:
        return name
    return f"{name} ({path})" if isinstance(path, str) and "root" in vars(dataset) else name


def _takes_many(dataset: Any) -> bool:
    """Whether it has `__getitems__`."""
    # A subset has the method whether or not its dataset gains from it.
    while type(dataset) is Subset:
        dataset = dataset.dataset
    return callable(getattr(dataset, "__getitems__", None))


def _takes_one(dataset: Any) -> bool:
    return getattr(type(dataset), "__getitem__", Dataset.__getitem__) is not Dataset.__getitem__


def _abridged(keys: list[Any]) -> str:
    return ", ".join(map(repr, keys[:8])) + (", …" if len(keys) > 8 else "")
