"""Who does the work of a pass over a dataset that is written in Python."""

from __future__ import annotations

import multiprocessing
import sys
import weakref
from typing import Any

from torch.utils.data import IterableDataset

from ._fetch import Recipe
from ._helpers import Helpers, HelperSettings
from ._lazy_seeding import LazySeeding
from ._own_state import Record, is_stateful
from ._serve import Role
from ._torch_order import WorkerSeed


def helper_settings_of(loader: Any) -> HelperSettings:
    context, count = _context(loader), loader.num_workers
    has_own_place = isinstance(loader.dataset, IterableDataset) or is_stateful(loader.dataset)
    if has_own_place and context is None:
        # Threads share one dataset, and `get_worker_info` cannot tell them apart.
        count = min(count, 1)
    is_addressed = has_own_place or not loader.in_order
    return HelperSettings(count, context, loader.prefetch_factor or 1, loader.timeout, is_addressed)


def _context(loader: Any) -> Any:
    """The `multiprocessing` context of the helpers. None if they are threads."""
    given, worker_type = loader.multiprocessing_context, loader.worker_type
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    if worker_type == "thread" or (worker_type is None and given is None and not has_gil):
        return None
    # Asking for the default context would fix it, and `set_start_method` could not follow.
    return given or multiprocessing


class WorkerPool:
    """What lasts from pass to pass: persistent helpers, their seed, and each worker's record."""

    def __init__(self) -> None:
        self.seed: WorkerSeed | None = None
        self.records: list[Record] = []
        #: Whether the records are from a state, so that the workers have yet to load them.
        self.are_loaded = False
        self._waiting: list[Helpers] = []
        self._seeding: LazySeeding | None = None

    def seeding_for(self, dataset: Any) -> LazySeeding:
        # A batch of a dataset with a state cannot be made twice.
        self._seeding = self._seeding or LazySeeding(must_seed=is_stateful(dataset))
        return self._seeding

    def acquire(
        self, recipe: Recipe, settings: HelperSettings, roles: list[Role]
    ) -> tuple[Helpers, bool]:
        """Helpers that no other pass is using, and whether they are new."""
        helpers = self._waiting.pop() if self._waiting else None
        if helpers is None or not helpers.is_usable:
            return Helpers(recipe, settings, roles), True
        helpers.discard_all()
        return helpers, False

    def keep_after(self, run: Any, helpers: Helpers) -> None:
        """Keeps the helpers for a later pass, once `run` has been dropped."""
        weakref.finalize(run, _keep_one, self._waiting, helpers).atexit = False

    def _shutdown_workers(self) -> None:
        """People call this on PyTorch's `loader._iterator`, to be rid of persistent workers."""
        self._waiting.clear()


def _keep_one(waiting: list[Helpers], helpers: Helpers) -> None:
    if not waiting and helpers.is_usable:
        waiting.append(helpers)
