"""The trainer's side: the interface of `batchwell.Loader`, over actors."""

from __future__ import annotations

import copy
import dataclasses
import json
import time
from typing import Any

import numpy as np

from .. import _loader, _ranks
from .._batch import Batch
from .._device import hand_over
from .._errors import CheckpointError
from .._failures import BadSampleBudget
from .._passes import Run
from .._place import Place
from .._reports import MemoryPlan, Stats
from .._source import SourceLike
from ._actor import SentBatch
from ._actors import Actors
from ._run import RayRun

_ADDED_UP = (
    *("skipped", "replaced", "truncated", "threads", "busy", "read", "decode", "transform"),
    *("buffer_bytes", "arena_bytes", "budget_bytes", "budget_peak_bytes"),
)


class Loader(_loader.Loader):
    """`batchwell.Loader`, with the work done in Ray's actors. It takes the same arguments.

    A dataset gives the batches and the states of `batchwell.Loader`. A stream is divided among the
    actors, and gives each row once. An actor that dies is replaced, and nothing is lost or
    repeated. Each actor opens the source anew, so its files must be at the same path everywhere.

    Args:
        workers: How many actors there are. They run `collate_fn` and the functions of `map` too.
        threads: Those of each actor, for which Ray sets as many CPUs aside. By default there is
            one. `prefetch` and `memory_limit` are for each actor too.
        actor_options: For Ray's `options`, such as `{"resources": {"loading": 1}}`.
        placement_timeout: Raises `LoaderTimeout` if Ray finds no room for an actor in this many
            seconds.
    """

    def __init__(
        self,
        source: SourceLike,
        *arguments: Any,
        workers: int,
        threads: int = 1,
        actor_options: dict[str, Any] | None = None,
        placement_timeout: float = 600,
        **settings: Any,
    ) -> None:
        if workers < 1 or threads < 1:
            raise ValueError(f"workers={workers}, threads={threads}: give one or more of each")
        self._options = {"num_cpus": threads, **(actor_options or {})}
        self._placement_timeout = placement_timeout
        super().__init__(source, *arguments, workers=workers, threads=threads, **settings)

    def _set_up(self) -> None:
        settings = self._settings
        steps, workers = settings["batches_per_epoch"], settings["workers"]
        if settings["elastic"] and steps is not None and steps % workers:
            raise ValueError(
                f"batches_per_epoch={steps}: each actor makes as many of a stream's batches, so "
                f"give a multiple of workers={workers}"
            )
        self._shard = _ranks.given_shard(settings["rank"], settings["world_size"])
        self._move = hand_over(settings["device"], settings["pin_memory"])
        self._started: Actors | None = None
        self._bad_in_steps: list[Any] = []
        self._totals = {"batches": 0, "samples": 0, "elapsed": 0.0, "waited": 0.0}

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_started"}

    def __repr__(self) -> str:
        return super().__repr__().replace("batchwell.Loader", "batchwell.ray.Loader", 1)

    @property
    def _actors(self) -> Actors:
        """They start when they are first needed, by when the ranks are known."""
        if self._started is None:
            self._shard = self._shard or _ranks.current_shard()
            count = self._settings["workers"]
            each = [self._settings_of(number, *self._shard) for number in range(count)]
            self._started = Actors(self._source, each, self._options, self._placement_timeout)
        return self._started

    def _settings_of(self, actor: int, rank: int, world_size: int) -> dict[str, Any]:
        given, count = self._settings, self._settings["workers"]
        own = {**given, "rank": rank, "world_size": world_size, "workers": 0}
        own |= {"device": None, "pin_memory": False, "persistent_workers": False}
        # The trainer keeps the budget, over the batches of all the actors.
        own["error_budget"] = (2**62, 1.0)
        # Ray sends NumPy's arrays without pickling them.
        own["output"] = given["output"] if self._has_steps else "numpy"
        if given["elastic"]:
            own |= {"rank": rank * count + actor, "world_size": world_size * count}
            if given["batches_per_epoch"] is not None:
                own["batches_per_epoch"] //= count
            elif world_size == 1:
                own["uneven"] = "exact"
        return own

    def close(self) -> None:
        """Ends the actors, as dropping the loader does. A later pass starts new ones."""
        if self._started is not None:
            self._started.close()
            self._started = None

    def __len__(self) -> int:
        epoch, count = self._next_epoch, None if self._settings["elastic"] else 1
        return sum(self._actors.ask(lambda actor: actor.batches_in_epoch.remote(epoch), count))

    def _start(self, epoch: int, after: Place | None) -> Run:
        if after is None or after.epoch < epoch:
            # An actor may be new, and not know where an earlier epoch ended.
            known = (own for own in (after, self._place, self._given) if own and own.epoch < epoch)
            after = Place(epoch, 0, next((own.checkpoint for own in known), None))
        burst, share = self._settings["error_budget"]
        budget = BadSampleBudget(burst, share, self._bad_in_steps)
        last = [time.perf_counter()]

        def finish(made: SentBatch, waited: float) -> tuple[Any] | None:
            now = time.perf_counter()
            self._totals["elapsed"] += now - last[0]
            self._totals["waited"] += waited
            last[0] = now
            return self._finish(made, budget)

        return RayRun(self._actors, self._settings["elastic"], after, finish)

    def _finish(self, made: SentBatch, budget: BadSampleBudget) -> tuple[Any] | None:
        skipped = len(made.bad) if self._settings["on_error"] == "skip" else 0
        budget.spend(made.rows + skipped, made.bad)
        if self._has_steps and not made.rows and not self._needs_every_step():
            return None
        self._totals["batches"] += 1
        self._totals["samples"] += made.rows
        # What Ray hands over may not be written to, and would keep its store full.
        batch = copy.deepcopy(made.batch)
        if isinstance(batch, Batch):
            batch.bad_samples = [own.exception() for own in made.bad]  # type: ignore[misc]
        if self._settings["output"] == "torch" and not self._has_steps:
            self._make_tensors(batch)
        return (self._move(batch),)

    def _make_tensors(self, batch: Batch) -> None:
        import torch

        widened = {field.name for field in self._source.fields if field.dtype == "bf16"}
        for name, value in batch.items():
            if isinstance(value, np.ndarray):
                tensor = torch.from_numpy(value)
                batch[name] = tensor.bfloat16() if name in widened else tensor

    def _accept(self, place: Place) -> None:
        place.require_engine_order()
        if place.checkpoint is not None and (self._shard is not None or _ranks.is_known()):
            saved, actors = place.checkpoint.to_json(), self._actors
            if self._settings["elastic"]:
                self._require_own_places(json.loads(saved).get("ranks", []), place)
            actors.ask(lambda actor: actor.check.remote(saved))

    def _require_own_places(self, saved: list[Any], place: Place) -> None:
        """Actors are not all at one step, so the place of one does not tell that of another."""
        (rank, world_size), count = _ranks.best_guess(self._shard), self._settings["workers"]
        if not saved or saved[0]["run"]["world_size"] != world_size * count:
            return
        if not {*range(rank * count, (rank + 1) * count)} <= {own["run"]["rank"] for own in saved}:
            raise CheckpointError("give each rank its own state, or the list of all ranks' states")
        earlier = place.saved()
        if world_size > 1 and earlier.get("next_actor") and earlier["actors"] != count:
            raise CheckpointError(
                f"the state is of {world_size * count} actors on another number of ranks, which "
                "would now take unequal steps; resume with one actor more or fewer for each rank"
            )

    def _own_place(self, place: Place) -> Place:
        return place

    def stats(self) -> Stats:
        """The trainer's waiting, and the work and the memory of all the actors added up."""
        each: list[Stats] = self._actors.ask(lambda actor: actor.stats.remote())
        totals: dict[str, Any] = {n: sum(getattr(own, n) for own in each) for n in _ADDED_UP}
        totals |= self._totals
        share = totals["waited"] / totals["elapsed"] if totals["elapsed"] else 0.0
        verdict = "the loader keeps up"
        if share > 0.05:
            verdict = f"the trainer waits {share:.0%} of the time: try more workers or threads"
        lines = [f"actor {number + 1}:\n{own}" for number, own in enumerate(each)]
        return dataclasses.replace(
            each[0],
            **totals,
            lost_share=sum(own.lost_share for own in each) / len(each),
            slowest=sorted((s for own in each for s in own.slowest), key=lambda s: -s[1])[:8],
            wait_share=share,
            verdict=verdict,
            _text="\n".join([*lines, f"verdict for all: {verdict}"]),
        )

    def memory_plan(self) -> MemoryPlan:
        """The memory that each actor's loader will use, besides Ray's own."""
        plans: list[MemoryPlan] = self._actors.ask(lambda actor: actor.memory_plan.remote(), 1)
        return plans[0]

    def bad_samples(self) -> list[Exception]:
        """Why the first 1000 skipped or replaced samples were bad."""
        return list(self._bad_in_steps)
