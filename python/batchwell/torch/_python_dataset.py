"""The passes over a dataset that is written in Python."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from .. import _native, _ranks
from .._engine import Engine
from .._errors import CheckpointError
from .._passes import Run
from .._place import Place
from ._failures import Budget
from ._fetch import Recipe
from ._helpers import Helpers, Staffing
from ._orders import Jobs, Sampled, dealt_by_engine
from ._runs import InPlace, IterableRun, MapRun
from ._seeds import generator_for


class Staff:
    """Gives each pass helpers of its own. Persistent ones then wait for the next pass."""

    def __init__(self, recipe: Recipe, staffing: Staffing, is_persistent: bool) -> None:
        self.recipe = recipe
        self.staffing = staffing
        self._is_persistent = is_persistent
        self._waiting: list[Helpers] = []

    def seeds(self, *place: object) -> list[int]:
        """As in PyTorch, a worker's seed is its id plus a number that all share."""
        base = generator_for(*place).getrandbits(62)
        return [base + helper for helper in range(max(self.staffing.num_workers, 1))]

    def staffed(self, seeds: list[int], make_run: Callable[[Helpers | InPlace], Run]) -> Run:
        if self.staffing.num_workers == 0:
            return make_run(InPlace(self.recipe, seeds[0]))
        helpers = self._waiting.pop() if self._waiting else None
        if helpers is not None and helpers.is_usable:
            helpers.discard_all()
        else:
            helpers = Helpers(self.recipe, self.staffing, seeds)
        run = make_run(helpers)
        if self._is_persistent:
            weakref.finalize(run, _keep_one, self._waiting, helpers).atexit = False
        return run


def _keep_one(waiting: list[Helpers], helpers: Helpers) -> None:
    if not waiting and helpers.is_usable:
        waiting.append(helpers)


class _PythonDataset:
    def __init__(
        self, staff: Staff, finish: Callable[[Any], Any], shard: _ranks.Shard | None
    ) -> None:
        self._staff = staff
        self._finish = finish
        self._shard = shard

    def _rank(self) -> int:
        return _ranks.best_guess(self._shard)[0]


class MapStyle(_PythonDataset):
    """The engine deals the samples out, unless a sampler does."""

    def __init__(
        self,
        staff: Staff,
        finish: Callable[[Any], Any],
        shard: _ranks.Shard | None,
        settings: dict[str, Any],
        sampler: Any,
        batches: Any,
    ) -> None:
        super().__init__(staff, finish, shard)
        self._settings = settings
        self._sampler = sampler
        self._batches = batches
        self._engine: tuple[tuple[int, int], Engine] | None = None
        self.bad_samples: list[BaseException] = []

    def _dealer(self, seed: int) -> Engine | None:
        """None for a dataset without a batch, which PyTorch allows."""
        samples = len(self._staff.recipe.dataset)
        world_size = (self._shard or _ranks.current_shard())[1]
        settings = self._settings
        share = -(-samples // world_size) if settings["uneven"] == "pad" else samples // world_size
        if samples == 0 or (settings["drop_last"] and share < settings["batch_size"]):
            return None
        # A dataset may grow between epochs.
        if self._engine is None or self._engine[0] != (samples, seed):
            source = _native.Source.of_seeds(samples)
            engine = Engine(source, {**settings, "seed": seed, "threads": 0}, self._shard)
            self._engine = (samples, seed), engine
        return self._engine[1]

    def batches_in_epoch(self, seed: int, epoch: int) -> int:
        if self._batches is not None:
            return len(self._batches)
        engine = self._dealer(seed)
        return 0 if engine is None else engine.batches_in_epoch(epoch)

    def accept(self, seed: int, place: Place) -> None:
        if self._batches is None:
            if _ranks.is_known() and (engine := self._dealer(seed)) is not None:
                engine.check(place)
        elif place.batches > 0 and "digest" not in (place.replay or {}):
            raise CheckpointError("the state is of a loader without a sampler")

    def start(self, seed: int, epoch: int, after: Place | None) -> Run:
        jobs: Jobs
        if self._batches is not None:
            jobs = Sampled(self._batches, self._sampler, seed, self._rank()).jobs(epoch, after)
        elif (engine := self._dealer(seed)) is not None:
            jobs = dealt_by_engine(engine, seed, epoch, after)
        else:
            jobs = iter(())
        if _ranks.best_guess(self._shard)[1] > 1 and self._settings["uneven"] != "exact":
            jobs = ((job._replace(is_needed=True), place) for job, place in jobs)
        depth = self._staff.staffing.num_workers * self._staff.staffing.depth
        burst, share = self._settings["error_budget"]
        budget = Budget(burst, share, self.bad_samples)
        return self._staff.staffed(
            self._staff.seeds(seed, epoch, self._rank()),
            lambda workers: MapRun(workers, self._finish, jobs, depth, budget),
        )


class Iterated(_PythonDataset):
    """To resume, the dataset is read again up to the place."""

    bad_samples: list[BaseException] = []

    def batches_in_epoch(self, seed: int, epoch: int) -> int:
        recipe = self._staff.recipe
        samples, batch_size = len(recipe.dataset), recipe.batch_size or 1
        return samples // batch_size if recipe.drop_last else -(-samples // batch_size)

    def _turns(self) -> dict[str, Any]:
        iterators = max(self._staff.staffing.num_workers, 1)
        return {"num_workers": iterators, "batch_size": self._staff.recipe.batch_size}

    def accept(self, seed: int, place: Place) -> None:
        saved = {name: (place.replay or {}).get(name) for name in self._turns()}
        if place.batches > 0 and not place.is_finished and saved != self._turns():
            raise CheckpointError(
                "an iterable dataset resumes only with the settings that it had: "
                f"{saved}, not {self._turns()}"
            )

    def start(self, seed: int, epoch: int, after: Place | None) -> Run:
        done = after.batches if after is not None and after.epoch == epoch else 0
        start = Place(epoch, done, replay={"seed": seed, "rank": self._rank(), **self._turns()})
        # No rank is in these: a dataset may shuffle alike on all ranks and then take a share.
        seeds = self._staff.seeds(seed, epoch)
        depth = self._staff.staffing.depth
        return self._staff.staffed(
            seeds, lambda workers: IterableRun(workers, self._finish, seeds, depth, start)
        )
