"""Chooses the order of a loader's passes, and starts them.

| The order | When | A place in it is |
|---|---|---|
| PyTorch's | By default | Where the generators stood, and a count of batches |
| The engine's | With a seed or `shard`, and for a native stream or mix | The engine's checkpoint |
| A seeded sampler's | With a seed, and a sampler or an iterable dataset | A count of batches |

A state that has a seed brings it along, so a run goes on in the order in which it began. Release
0.2.0 gave every run a seed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.data import (
    BatchSampler,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
)

from .. import _native, _ranks
from .._engine import Engine
from .._errors import CheckpointError, note
from .._passes import Run
from .._place import Place, State, read_state
from . import _own_state, _torch_order
from ._generators import set_states
from ._keys import chain_of, epochs_of, load_chain, save_chain, set_epochs
from ._native_source import ListedRun, NativeEngines, ShapedRun, WithOwnOrder, native_in
from ._python_dataset import PassStarter, check_turns
from ._samplers import SeededSampler, ShardedSampler
from ._seeded_orders import Jobs, SamplerOrder, jobs_in_engine_order, length_or
from ._seeds import draw_seed, generator_for
from ._torch_order import TorchOrder, WorkerSeed
from ._worker_pool import WorkerPool

_ONE_RANK = (0, 1)
# What a state holds only for the pass that it is within.
_OF_ONE_PASS = ("pass", "rows", "sampler", "done", "also_done")


class PassPlanner:
    """Each method is given the loader, since a cycle with that would keep the workers alive."""

    def __init__(self, loader: Any) -> None:
        self._ranks = _ranks.given_shard(loader.rank, loader.world_size)
        self._default_seed = (loader.generator or torch.default_generator).initial_seed()
        self._seed: int | None = loader.seed
        # None unless a state in the engine's order was loaded; then whether that was sharded.
        self._state_is_sharded: bool | None = None
        self._original_sampler = loader._index_sampler
        # The last pass's `Draws.moments`, which tell the global generators that it drew from.
        self._moments: dict[str, Any] = {}
        self._has_run = self._has_warned = self._stops_at_length = False
        self.was_resumed = False
        # The samplers' epochs when a state was loaded or a pass began.
        self._known_epochs: list[int | None] = []
        self._bad_samples: list[BaseException] = []
        # The engine that orders a dataset that is written in Python, and what it was built for.
        self._index_engine: tuple[Any, Engine] | None = None
        self._native: NativeEngines | None = None
        if isinstance(loader.dataset, WithOwnOrder) and self._seed is None:
            if _ranks.best_guess(self._shard(loader))[1] > 1:
                self._seed = 0
            else:
                self._seed = draw_seed(loader.generator)
        elif isinstance(loader.sampler, SeededSampler) and self._seed is None:
            self._seed = loader.sampler.seed
        self._first_seed = self._seed
        # Find a mistake where it is made.
        if (
            native_in(loader.dataset) is not None
            and self._engine_order(loader)
            and _ranks.is_known()
        ):
            self._own_loader(loader)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_index_engine": None, "_native": None}

    def _rank(self) -> int:
        return _ranks.best_guess(self._ranks)[0]

    def _pool(self, loader: Any) -> WorkerPool:
        # Lightning clears this attribute to end persistent workers.
        if loader._iterator is None:
            loader._iterator = WorkerPool()
        return loader._iterator  # type: ignore[no-any-return]

    def _native_of(self, loader: Any) -> NativeEngines | None:
        if self._native is None and (source := native_in(loader.dataset)) is not None:
            self._native = NativeEngines(source)
        return self._native

    def bad_samples(self) -> list[BaseException]:
        return [*self._bad_samples, *(self._native.bad_samples if self._native else [])]

    # The engine's order

    def _engine_order(self, loader: Any) -> dict[str, Any] | None:
        """The settings of the engine's order. None if a sampler or the dataset chooses."""
        chain = chain_of(loader._index_sampler)
        is_own = isinstance(loader.sampler, SeededSampler) and chain[0] is self._original_sampler
        if isinstance(loader.dataset, WithOwnOrder):
            shuffle = loader.dataset.shuffle
        elif is_own or self._state_is_sharded is not None:
            shuffle = getattr(chain[-1], "shuffle", isinstance(chain[-1], RandomSampler))
        else:
            return None
        batcher = next((part for part in chain[::-1] if isinstance(part, BatchSampler)), None)
        return {
            "batch_size": 1 if batcher is None else batcher.batch_size,
            "drop_last": batcher is not None and batcher.drop_last,
            "shuffle": shuffle,
            "seed": self._seed,
            "uneven": loader.uneven,
        }

    def _shard(self, loader: Any) -> _ranks.Shard | None:
        """The rank and the world size of the order. None for those that the launcher tells."""
        if isinstance(loader.dataset, WithOwnOrder):
            return _ONE_RANK if loader.shard is False else self._ranks
        is_sharded = isinstance(loader.sampler, ShardedSampler) or self._state_is_sharded
        return self._ranks if is_sharded else _ONE_RANK

    def _own_loader(self, loader: Any) -> Any:
        native, order = self._native_of(loader), self._engine_order(loader)
        assert native is not None and order is not None
        return native.own(loader, order, self._shard(loader))

    def _engine(self, loader: Any, order: dict[str, Any]) -> Engine | None:
        """The engine that chooses the order. None if no batch would come, which PyTorch allows."""
        if self._native_of(loader) is not None:
            return self._own_loader(loader)._engine  # type: ignore[no-any-return]
        samples, shard = len(loader.dataset), self._shard(loader)
        world_size = (shard or _ranks.current_shard())[1]
        share = -(-samples // world_size) if order["uneven"] == "pad" else samples // world_size
        if samples == 0 or (order["drop_last"] and share < order["batch_size"]):
            return None
        # A dataset may grow between epochs.
        if self._index_engine is None or self._index_engine[0] != (samples, order, shard):
            engine = Engine(_native.Source.of_seeds(samples), {**order, "threads": 0}, shard)
            self._index_engine = (samples, order, shard), engine
        return self._index_engine[1]

    def batches_in_epoch(self, loader: Any, epoch: int) -> int | None:
        """None if the sampler or the dataset tells."""
        if (order := self._engine_order(loader)) is None:
            return None
        engine = self._engine(loader, order)
        return 0 if engine is None else engine.batches_in_epoch(epoch)

    def _seed_data(self, loader: Any) -> dict[str, Any]:
        """What a place holds of a seeded order."""
        if self._engine_order(loader) is None:
            return {"seed": self._seed, "rank": self._rank()}
        return {
            "seed": self._seed,
            **({"is_whole": True} if self._reads_everything(loader) else {}),
        }

    def _reads_everything(self, loader: Any) -> bool:
        return self._shard(loader) == _ONE_RANK and self._ranks != _ONE_RANK

    # Passes

    def waits_for_first_batch(self) -> bool:
        """Under a seed, nothing depends on when a pass begins, and its epoch may yet be chosen."""
        return self._seed is not None

    def warn_of_sharing(self, loader: Any) -> None:
        is_alone = (
            loader._is_shuffled_by_default
            and loader.shard is None
            and self._reads_everything(loader)
        )
        if is_alone and not self._has_warned and loader._index_sampler is self._original_sampler:
            self._has_warned = True
            if _ranks.is_known() and _ranks.current_shard()[1] > 1:
                note(
                    "each rank reads all of this dataset; to share it out, give `shard=True` or a "
                    "DistributedSampler, and if that is meant, `shard=False`"
                )

    def start(self, loader: Any, epoch: int, after: Place | None) -> Run:
        self._has_run = True
        native, order = self._native_of(loader), self._engine_order(loader)
        if native is not None and order is not None:
            run = self._own_loader(loader)._start(epoch, after)
            return ShapedRun(native, loader, run, self._seed_data(loader))
        within = after if after is not None and after.epoch == epoch else None
        if within is not None:
            if within.is_finished:
                raise StopIteration
            if within.batches == 0 and not {"pass", "done"} & within.saved().keys():
                within = within if self._seed is not None and "workers" in within.saved() else None
        if after is not None and within is None and not after.is_finished and after.batches > 0:
            self._go_on_after(loader, after)
        if self._seed is None:
            return self._start_in_torch_order(loader, epoch, within)
        rank, first = self._rank(), Place(epoch, replay=self._seed_data(loader))
        if isinstance(loader.dataset, IterableDataset):
            # No rank is in this: a dataset may shuffle alike on all ranks and then take a share.
            base_seed = generator_for(self._seed, epoch).getrandbits(62)
            return PassStarter(loader, self._pool(loader), base_seed, None, within).iterable(first)
        jobs: Jobs = iter(())
        if order is None:
            sampler_order = SamplerOrder(
                loader._index_sampler, loader._auto_collation, self._seed, rank
            )
            jobs = sampler_order.jobs(epoch, after)
        elif (engine := self._engine(loader, order)) is not None:
            jobs = jobs_in_engine_order(engine, self._seed_data(loader), epoch, after)
        if native is not None:
            return ListedRun(native, loader, jobs, (self._seed + rank) % (1 << 64), epoch)
        base_seed = generator_for(self._seed, epoch, rank).getrandbits(62)
        starter = PassStarter(loader, self._pool(loader), base_seed, None, within)
        return starter.map_style(
            self._needed_by_peers(loader, jobs), first, order is None, self._bad_samples
        )

    def _start_in_torch_order(self, loader: Any, epoch: int, within: Place | None) -> Run:
        pool = self._pool(loader)
        earlier = pool.seed if loader.persistent_workers else None
        torch_order = TorchOrder(loader, self._rank(), epoch, within, earlier)
        if within is None or pool.seed is None:
            pool.seed = torch_order.worker_seed
        self._moments = torch_order.draws.moments
        if (native := self._native_of(loader)) is not None:
            run = ListedRun(native, loader, torch_order.jobs(), 0, torch_order.sample_seed)
            if loader.num_workers > 0:
                run.top_up()
            run.first_place = None if within else run.identified(torch_order.first_place())
            return run
        starter = PassStarter(loader, pool, torch_order.worker_seed.base, torch_order, within)
        if isinstance(loader.dataset, IterableDataset):
            return starter.iterable(torch_order.first_place())
        is_default = type(chain_of(loader._index_sampler)[-1]) in (RandomSampler, SequentialSampler)
        jobs = self._needed_by_peers(loader, torch_order.jobs())
        return starter.map_style(jobs, torch_order.first_place(), not is_default, self._bad_samples)

    def _needed_by_peers(self, loader: Any, jobs: Jobs) -> Jobs:
        """Has each job give a batch even if all its samples are skipped, so ranks keep in step."""
        has_peers = _ranks.best_guess(self._ranks)[1] > 1 and loader.uneven != "exact"
        if loader.on_error == "skip" and has_peers:
            return ((job._replace(is_needed=True), place) for job, place in jobs)
        return jobs

    # States

    def between_passes(self, loader: Any) -> dict[str, Any]:
        """The `replay` of a place between two passes: all that the next one depends on."""
        if self._seed is not None:
            data = self._seed_data(loader)
        else:
            used = {name for states in self._moments.values() for name in states}
            data = _torch_order.generator_states(loader, self._rank(), used)
            seed = self._pool(loader).seed if loader.persistent_workers else None
            data["worker_seed"] = seed and list(seed)
            if (native := self._native_of(loader)) is not None:
                data["source"] = native.identity()
        if self._has_run:
            chain = chain_of(loader._index_sampler)
            if any(samplers := save_chain(chain)):
                data["samplers"] = samplers
            if self._seed is None:
                data["epochs"] = epochs_of(chain)
            lasts = loader.num_workers == 0 or loader.persistent_workers
            records = [_own_state.between_passes(own) for own in self._pool(loader).records]
            data["workers"] = records if lasts and any(records) else None
        return data

    def lasting(self, saved: dict[str, Any]) -> dict[str, Any]:
        """A `replay` without what holds only within one pass."""
        kept = {name: value for name, value in saved.items() if name not in _OF_ONE_PASS}
        return {name: value for name, value in kept.items() if name != "workers" or value}

    def own_place(self, loader: Any, place: Place) -> Place:
        source = native_in(loader.dataset)
        if source is None or not source.is_stream or self._engine_order(loader) is None:
            return place
        return self._own_loader(loader)._own_place(place)  # type: ignore[no-any-return]

    def chosen_place(
        self, loader: Any, state: State | Sequence[State], stops_at_length: bool
    ) -> Place:
        """Of the states of all ranks, this one's own; the engine joins its checkpoints instead."""
        self._stops_at_length = stops_at_length
        place, rank = read_state(state), self._rank()
        if isinstance(state, Sequence) and place.checkpoint is None:
            places = map(read_state, state)
            place = next((own for own in places if own.saved().get("rank") == rank), place)
        if "generators" in place.saved():
            return place._replace(replay=_torch_order.saved_for_rank(loader, rank, place.saved()))
        return place

    def accept(self, loader: Any, place: Place) -> None:
        """Checks a loaded place, and sets the samplers, the dataset and the generators to it."""
        saved, before = place.saved(), (self._seed, self._state_is_sharded)
        try:
            self._adopt_order(loader, place, saved)
            self._check(loader, place, saved)
        except BaseException:
            self._seed, self._state_is_sharded = before
            raise
        loader._iterator = pool = WorkerPool()
        chain = chain_of(loader._index_sampler)
        if "generators" in saved:
            self._moments = {"loaded": saved["generators"]}
            pool.seed = saved["worker_seed"] and WorkerSeed(*saved["worker_seed"])
        if place.is_finished or "pass" not in saved:
            load_chain(chain, saved.get("samplers", []))
            set_epochs(chain, saved.get("epochs", []))
        if place.is_finished:
            self._load_records(loader, saved.get("workers") or [])
        # Last, since a dataset's own state may set them too.
        set_states(_torch_order.generators_of(loader), saved.get("generators", {}))
        self.was_resumed = True
        self.forget_told_epochs(loader)

    def _adopt_order(self, loader: Any, place: Place, saved: dict[str, Any]) -> None:
        """Takes the seed and the sharding of a state, so that its run keeps its order."""
        self._seed, self._state_is_sharded = self._first_seed, None
        if "generators" in saved:
            if self._seed is not None:
                raise CheckpointError("the state is of a loader without `seed` or `shard`")
            return
        if loader.seed is None:
            # A seed that the user did not choose may be another on each rank.
            is_own = saved.get("rank", self._rank()) == self._rank()
            self._seed = saved.get("seed", _seed_in(place)) if is_own else self._default_seed
        has_sampler, innermost = "rank" in saved, chain_of(loader._index_sampler)[-1]
        if not has_sampler and not isinstance(loader.dataset, IterableDataset):
            if not isinstance(innermost, RandomSampler | SequentialSampler | DistributedSampler):
                raise CheckpointError("the state is of a loader without a sampler")
            self._state_is_sharded = not saved.get("is_whole")

    def _check(self, loader: Any, place: Place, saved: dict[str, Any]) -> None:
        if (order := self._engine_order(loader)) is not None:
            if _ranks.is_known() and (engine := self._engine(loader, order)) is not None:
                engine.check(place)
        elif isinstance(loader.dataset, IterableDataset):
            check_turns(loader, place)
        elif (native := self._native_of(loader)) is not None:
            native.check_identity(saved.get("source"))

    def _load_records(self, loader: Any, records: list[_own_state.Record]) -> None:
        """Gives the dataset the states that an earlier pass left it in."""
        pool = self._pool(loader)
        pool.records = [_own_state.between_passes(record) for record in records]
        pool.are_loaded = True
        if records and loader.num_workers == 0:
            _own_state.load_dataset(loader.dataset, pool.records[0])

    def _go_on_after(self, loader: Any, place: Place) -> None:
        """Loads the dataset's and the sampler's states from a pass whose rest is left out."""
        saved, chain = place.saved(), chain_of(loader._index_sampler)
        self._load_records(loader, saved.get("workers") or [])
        source = chain[1] if type(chain[0]) is BatchSampler else chain[0]
        _own_state.load(source, saved.get("sampler") or {}, "sampler")

    def forget_told_epochs(self, loader: Any) -> None:
        """Notes the samplers' epochs, so that only a later change counts as the trainer's."""
        self._known_epochs = epochs_of(chain_of(loader._index_sampler))

    def has_trainer_gone_on(self, loader: Any) -> bool:
        """Whether a pass that was dropped early was a whole epoch to the trainer, and no peek."""
        has_other_epoch = self._known_epochs != epochs_of(chain_of(loader._index_sampler))
        return self._stops_at_length or has_other_epoch

    def is_left_behind(self, loader: Any, place: Place) -> bool:
        """Whether the trainer is in the next epoch, though that place's pass had not ended."""
        if place.batches == 0:
            return False
        if self._stops_at_length and place.batches >= length_or(loader, math.inf):
            return True
        saved, chain = place.saved(), chain_of(loader._index_sampler)
        if "pass" in saved:
            epochs = zip(
                saved["pass"]["epochs"], self._known_epochs, epochs_of(chain), strict=False
            )
            return any(None not in own and own[1] != own[2] > own[0] for own in epochs)  # type: ignore[operator]
        then, now = saved.get("sampler_epoch"), getattr(chain[:2][-1], "epoch", None)
        return then is not None and now != then and place.batches >= length_or(loader, math.inf)


def _seed_in(place: Place) -> int:
    """The seed of a state from `batchwell.Loader`, which only its checkpoint tells."""
    checkpoint = place.to_state()["checkpoint"]
    return 0 if checkpoint is None else int(checkpoint.get("ranks", [checkpoint])[0]["run"]["seed"])
