"""Makes one batch of a dataset that is written in Python, in a helper or in the trainer."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch.utils.data import Dataset, Subset

from ._failures import Failure, is_bad_data, name_place
from ._seeds import generator_for, seed_globals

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
    seeds: list[int]
    #: Whether other ranks wait for this step, so that it needs a batch even if all are skipped.
    is_needed: bool = False


class NextItems(NamedTuple):
    """A job for an iterable dataset. With a seed, a new pass over it begins."""

    seed: int | None


class Fetched(NamedTuple):
    batch: Any
    has_batch: bool
    bad: list[Failure]


class Fetcher:
    """`announce` is told each key before its sample is made. Threads share the global generators,
    and so cannot seed them.
    """

    def __init__(self, recipe: Recipe, announce: Callable[[Any], None], seeds: bool) -> None:
        self._recipe = recipe
        self._announce = announce
        self._seed = seed_globals if seeds else lambda _: None
        self._items: Iterator[Any] = iter(())
        self._takes_many_keys = recipe.batch_size is not None and _takes_many(recipe.dataset)
        self.has_seeded_pass = False

    def fetch(self, job: Samples | NextItems) -> Fetched:
        """The result has no batch if all were skipped, or an iterable dataset has ended."""
        bad: list[Failure] = []
        samples = self._samples(job, bad) if isinstance(job, Samples) else self._next_items(job)
        if samples is None:
            return Fetched(None, False, bad)
        self._announce(COLLATING)
        try:
            is_batched = self._recipe.batch_size is not None
            batch = self._recipe.collate(samples if is_batched else samples[0])
        except BaseException as error:
            keys = f" of the samples {_abridged(job.keys)}" if isinstance(job, Samples) else ""
            name_place(error, f"collating a batch{keys}")
            raise
        return Fetched(batch, True, bad)

    def _next_items(self, job: NextItems) -> list[Any] | None:
        self._announce(ITERATING)
        try:
            if job.seed is not None:
                # A helper's first pass is seeded before `worker_init_fn`, which may seed anew.
                if not self.has_seeded_pass:
                    self._seed(job.seed)
                self.has_seeded_pass = False
                self._items = iter(self._recipe.dataset)
            wanted = self._recipe.batch_size or 1
            items = list(itertools.islice(self._items, wanted))
        except BaseException as error:
            name_place(error, ITERATING)
            raise
        if len(items) < wanted:
            self._items = iter(())
        return None if self._recipe.drop_last and len(items) < wanted else items or None

    def _samples(self, job: Samples, bad: list[Failure]) -> Any:
        if not (self._takes_many_keys and job.keys):
            return self._one_by_one(job, bad)
        self._announce(job.keys[0])
        self._seed(job.seeds[0])
        try:
            return self._recipe.dataset.__getitems__(job.keys)
        except Exception as error:
            name_place(error, f"the samples {_abridged(job.keys)}")
            if not _takes_one(self._recipe.dataset) or not is_bad_data(error):
                raise
            # Asking singly finds the sample that is to blame, if one is.
            samples = self._one_by_one(job, bad)
            if not bad:
                raise
            return samples

    def _one_by_one(self, job: Samples, bad: list[Failure]) -> list[Any] | None:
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
        self._announce(key)
        self._seed(seed)
        try:
            return self._recipe.dataset[key]
        except BaseException as error:
            name_place(error, describe(self._recipe.dataset, key))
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
        name_place(error, f"{_SUBSTITUTE_ATTEMPTS} substitutes were bad too")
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
    # A subset has the method whether or not its dataset gains from it.
    while type(dataset) is Subset:
        dataset = dataset.dataset
    return callable(getattr(dataset, "__getitems__", None))


def _takes_one(dataset: Any) -> bool:
    return getattr(type(dataset), "__getitem__", Dataset.__getitem__) is not Dataset.__getitem__


def _abridged(keys: list[Any]) -> str:
    return ", ".join(map(repr, keys[:8])) + (", …" if len(keys) > 8 else "")
