"""Starts a pass over a dataset that is written in Python."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from torch.utils.data import IterDataPipe, default_collate

from .._device import hand_over
from .._errors import CheckpointError
from .._failures import BadSampleBudget, burst_and_share
from .._place import Place
from .._source import Source
from .._stacking import collate_mapped
from .._steps import as_packed
from ._fetch import Begin, Recipe
from ._generators import GLOBALS, set_states
from ._helpers import Helpers
from ._iterable_run import IterableRun
from ._map_runs import InPlaceMapRun, MapRun, without_done
from ._own_state import Record, has_state, is_stateful
from ._pipes import ranks_of_pytorch, shard_if_pipe
from ._runs import InPlace, PythonRun, Workers, in_programs_globals
from ._seeded_orders import Jobs
from ._seeds import OwnGlobals
from ._serve import Role
from ._torch_order import TorchOrder
from ._worker_pool import WorkerPool, helper_settings_of


def turns_of(loader: Any) -> dict[str, Any]:
    """The settings that decide the batches of an iterable dataset."""
    return {
        "num_workers": max(helper_settings_of(loader).num_workers, 1),
        "batch_size": loader.batch_size,
    }


def check_turns(loader: Any, place: Place) -> None:
    saved, turns = place.saved(), turns_of(loader)
    saved = {name: saved.get(name) for name in turns}
    if place.batches > 0 and not place.is_finished and saved != turns:
        raise CheckpointError(
            f"an iterable dataset resumes only with the settings that it had: {saved}, not {turns}"
        )


def _collator_of(loader: Any) -> Callable[[Any], Any]:
    """PyTorch's collation would fail on the samples of `Source.map`, if their lengths differ."""
    source, collate = loader.dataset, loader.collate_fn
    if isinstance(source, Source):
        collate = collate_mapped if collate is default_collate else collate
        if source._is_packed and loader._auto_collation:
            collate = functools.partial(_collate_packed, collate)
    return collate  # type: ignore[no-any-return]


def _collate_packed(collate: Callable[[Any], Any], samples: list[Any]) -> Any:
    return as_packed(collate(samples))


class PassStarter:
    """Gets the workers of one pass, and starts its run.

    `torch_order` is None if the loader has a seed. A worker's seed is its id plus `base_seed`, as
    in PyTorch.
    """

    def __init__(
        self,
        loader: Any,
        pool: WorkerPool,
        base_seed: int,
        torch_order: TorchOrder | None,
        after: Place | None,
    ) -> None:
        """`after` is a place within this pass, if it is resumed."""
        self._loader, self._pool, self._torch_order, self._after = loader, pool, torch_order, after
        self._helper_settings = helper_settings_of(loader)
        self._lanes = range(max(self._helper_settings.num_workers, 1))
        self._in_order = loader.in_order or self._helper_settings.num_workers == 0
        self._base_seed = base_seed
        self._saved = after.saved() if after is not None else {}
        self._finish = hand_over(loader.device, loader.pin_memory)

    def _records(self, are_new: bool) -> list[Record]:
        """What each worker is to load. Workers that are kept have their own states."""
        pool = self._pool
        takes_over = are_new and self._loader.persistent_workers and pool.are_loaded
        given = self._saved.get("workers") or (pool.records if takes_over else []) or [{}]
        pool.are_loaded = False
        return [given[lane % len(given)] for lane in self._lanes]

    def _acquire_workers(self, recipe: Recipe) -> tuple[Workers, bool]:
        """The workers for this pass, and whether they are new."""
        shard, count = ranks_of_pytorch(), self._helper_settings.num_workers
        torch_order = self._torch_order
        if count == 0:
            shard_if_pipe(recipe.dataset, shard, 0, 1)
            own = OwnGlobals(self._base_seed)
            around = in_programs_globals(torch_order.draws) if torch_order else own.in_use
            return InPlace(recipe, around, self._pool.seeding_for(recipe.dataset)), True
        # New workers in the place of persistent ones must not draw what those did.
        base = self._base_seed + (torch_order.worker_seed.age * count if torch_order else 0)
        roles = [
            Role(lane, count, base + lane, torch_order is not None, shard) for lane in self._lanes
        ]
        return self._pool.acquire(recipe, self._helper_settings, roles)

    def _new_run(self, kind: Any, has_sampler: bool) -> tuple[Any, Workers, list[Begin]]:
        loader, torch_order = self._loader, self._torch_order
        recipe = Recipe(
            dataset=loader.dataset,
            batch_size=(loader.batch_size or 1) if loader._auto_collation else None,
            drop_last=loader.drop_last,
            collate=_collator_of(loader),
            init=loader.worker_init_fn,
            on_error=loader.on_error,
            has_sampler=has_sampler,
        )
        workers, are_new = self._acquire_workers(recipe)
        records = self._records(are_new)
        is_pipe = isinstance(loader.dataset, IterDataPipe)
        pipe_seed = torch_order.pipe_seed if torch_order else self._base_seed if is_pipe else None
        is_kept = loader.persistent_workers and self._helper_settings.context is not None
        begins = [
            Begin(
                record,
                # A helper's first pass is seeded before `worker_init_fn`, which may seed anew.
                seed=None if torch_order or are_new else self._base_seed + lane,
                pipe_seed=pipe_seed,
                tells_generators=kind is IterableRun and is_kept and torch_order is not None,
            )
            for lane, record in enumerate(records)
        ]
        if kind is not IterableRun and not is_stateful(loader.dataset):
            records = []
        self._pool.records = records
        run: PythonRun = kind(workers, self._finish, records)
        if isinstance(workers, Helpers) and loader.persistent_workers:
            self._pool.keep_after(run, workers)
        return run, workers, begins

    def map_style(self, jobs: Jobs, first: Place, has_sampler: bool, kept: list[Any]) -> PythonRun:
        """`first` is the place before the jobs, and `kept` the list of bad samples."""
        loader = self._loader
        kind = MapRun if self._helper_settings.num_workers else InPlaceMapRun
        run, workers, begins = self._new_run(kind, has_sampler)
        if is_stateful(loader.dataset):
            for lane, begin in enumerate(begins):
                workers.post(begin, lane)
            run.await_begun(self._lanes)
        if also_done := self._saved.get("also_done"):
            jobs = without_done(jobs, also_done)
        depth = self._helper_settings.num_workers * self._helper_settings.depth
        budget = BadSampleBudget(*burst_and_share(loader.error_budget), kept)
        if kind is MapRun:
            run.start(jobs, self._after or first, depth, budget, self._in_order)
        else:
            run.start(jobs, budget)
        if self._after is None and (self._torch_order or is_stateful(loader.dataset)):
            run.first_place = run.with_records(first)
        return run  # type: ignore[no-any-return]

    def iterable(self, first: Place) -> IterableRun:
        loader, after, torch_order = self._loader, self._after, self._torch_order
        self._finish = _warning_past_length(loader, self._finish)
        turns = turns_of(loader)
        place = first.adding(lambda: turns)._replace(batches=after.batches if after else 0)
        run, _, begins = self._new_run(IterableRun, has_sampler=False)
        is_in_place = self._helper_settings.num_workers == 0
        # Only without workers does a dataset draw from the program's generators.
        earlier = torch_order.draws if torch_order and is_in_place and after is not None else None
        used = {name: GLOBALS[name] for name in earlier.used() & GLOBALS.keys()} if earlier else {}
        if earlier and any(has_state(one.record) for one in begins):
            # It is not read again up to the place.
            earlier.moments.clear()
        with earlier.aside() if earlier else nullcontext():
            run.start(
                begins, self._helper_settings.depth, place, self._saved.get("done"), self._in_order
            )
            if is_in_place or is_stateful(loader.dataset) or begins[0].tells_generators:
                run.await_all_begun()
            run.catch_up()
        if earlier and place.batches > 0:
            # Its next draws follow on those before the place, even after a peek.
            set_states(used, self._saved["generators"])
        if after is None:
            run.first_place = run.place()
        return run  # type: ignore[no-any-return]


def _warning_past_length(loader: Any, finish: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """As PyTorch does, since that is mostly a dataset which every worker reads whole."""
    length, batches = loader._IterableDataset_len_called, 0
    if length is None:
        return finish
    name = repr(loader.dataset)

    def finish_and_count(batch: Any) -> Any:
        nonlocal batches
        batches += 1
        if batches > length:
            warnings.warn(
                f"Length of IterableDataset {name} was reported to be {length}, but {batches} "
                "samples have been fetched. For multiprocessing data-loading, this is mostly "
                "because each worker reads it whole",
                stacklevel=4,
            )
        return finish(batch)

    return finish_and_count
