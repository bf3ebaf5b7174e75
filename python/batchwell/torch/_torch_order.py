"""PyTorch's order: a pass draws from the program's generators just as PyTorch's loader does.

To resume, it draws again from where those generators stood, and leaves them as they are now.
"""

from __future__ import annotations

import collections
import functools
import weakref
import zlib
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch.utils.data import IterableDataset, IterDataPipe

from .._errors import CheckpointError
from .._place import Place
from ._fetch import Samples
from ._generators import GLOBALS, Draws, generators_in, states_of
from ._keys import KeyReader, chain_of, epochs_of, load_chain, save_chain, set_epochs
from ._seeded_orders import OTHER_SAMPLES, Jobs
from ._seeds import draw_seed, generator_for


class WorkerSeed(NamedTuple):
    """PyTorch draws this for each pass, but for persistent workers only once."""

    base: int
    #: The passes since it was drawn.
    age: int


def generators_of(loader: Any) -> dict[str, Any]:
    own = {} if loader.generator is None else {"loader": loader.generator}
    return {**GLOBALS, **own, **generators_in(chain_of(loader._index_sampler))}


def generator_states(loader: Any, rank: int, used_globals: set[str]) -> dict[str, Any]:
    """Where the generators stand from which the next pass draws."""
    used = used_globals | ({"torch"} if loader.generator is None else set())
    generators = generators_of(loader)
    wanted = {name: one for name, one in generators.items() if name in used or name not in GLOBALS}
    return {"rank": rank, "initial_seeds": _initial_seeds(wanted), "generators": states_of(wanted)}


def _initial_seeds(generators: dict[str, Any]) -> dict[str, int]:
    own = generators.items()
    return {name: one.initial_seed() for name, one in own if isinstance(one, torch.Generator)}


def saved_for_rank(loader: Any, rank: int, saved: dict[str, Any]) -> dict[str, Any]:
    """Leaves the generators out of another rank's state, unless the two were seeded alike."""
    if saved["rank"] == rank:
        return saved
    own_seeds = _initial_seeds(generators_of(loader))
    if all(own_seeds.get(name) == seed for name, seed in saved["initial_seeds"].items()):
        return saved
    suited: dict[str, Any] = {**saved, "generators": {}, "worker_seed": None}
    if "pass" in saved:
        suited["pass"] = {**saved["pass"], "moments": {}}
    return suited


def _draw_pipe_seed(generator: torch.Generator | None) -> int:
    """A `DataPipe` shuffles alike on all ranks, and then takes its share."""
    seed = torch.tensor(draw_seed(generator))
    if dist.is_available() and dist.is_initialized():
        dist.broadcast(seed, src=0, group=_group_on_cpus(dist.group.WORLD))
    return int(seed)


@functools.lru_cache(maxsize=1)
def _group_on_cpus(_world: Any) -> Any:
    return dist.new_group(backend="gloo")


class TorchOrder:
    """The draws of one pass. With `after`, it goes on from a place within it."""

    def __init__(
        self, loader: Any, rank: int, epoch: int, after: Place | None, earlier: WorkerSeed | None
    ) -> None:
        # Weak, since the loader holds its place, and the place holds this.
        self._loader, self._rank, self._epoch = weakref.proxy(loader), rank, epoch
        self._chain = chain_of(loader._index_sampler)
        self._keys: KeyReader | None = None
        # The batches that were drawn, their rows, and a digest of their keys.
        self._batches = self._rows = self._digest = 0
        # The calls of the sampler. The one that finds the end counts, since it may draw too.
        self._calls = 0
        self._ahead: collections.deque[tuple[Samples, Place]] = collections.deque()
        self.pipe_seed: int | None = None
        if after is None:
            self.draws = Draws(generators_of(loader), {})
            self._begin(earlier)
        else:
            saved = after.saved()
            self.draws = Draws(generators_of(loader), dict(saved["pass"]["moments"]))
            self._resume(after.batches, saved)

    def _begin(self, earlier: WorkerSeed | None) -> None:
        """These steps are in PyTorch's order. With workers, it begins the sampler twice."""
        loader, is_pipe = self._loader, isinstance(self._loader.dataset, IterDataPipe)
        if is_pipe:
            self.pipe_seed = _draw_pipe_seed(loader.generator)
        if earlier is not None:
            self._set_seeds(WorkerSeed(earlier.base, earlier.age + 1))
            self._open()
        elif loader.num_workers == 0:
            self._open()
            self._set_seeds(WorkerSeed(draw_seed(loader.generator), 0))
        else:
            iter(loader._index_sampler)
            self._set_seeds(WorkerSeed(draw_seed(loader.generator), 0))
            if is_pipe:
                _draw_pipe_seed(loader.generator)
            self._open()

    def _set_seeds(self, worker_seed: WorkerSeed) -> None:
        self.worker_seed = worker_seed
        # Ranks with one seed draw alike, unless they get other samples or seed their workers.
        ranks = (
            getattr(part, name, None) for part in self._chain for name in ("rank", "process_index")
        )
        otherwise = self._rank if self._loader.worker_init_fn is not None else 0
        share = next((rank for rank in ranks if type(rank) is int), otherwise)
        #: A sample's seed is this plus its row in the pass.
        self.sample_seed = generator_for(*worker_seed, share).getrandbits(62)

    def _note_samplers(self) -> None:
        self._epochs, self._samplers = epochs_of(self._chain), save_chain(self._chain)

    def _open(self) -> None:
        self._note_samplers()
        if not isinstance(self._loader.dataset, IterableDataset):
            with self.draws.at("begin"):
                self._keys = KeyReader(self._loader._index_sampler, self._loader._auto_collation)

    def _resume(self, done: int, saved: dict[str, Any]) -> None:
        own, loader = saved["pass"], self._loader
        self.pipe_seed = own["pipe_seed"]
        self._set_seeds(WorkerSeed(*saved["worker_seed"] or (draw_seed(loader.generator), 0)))
        set_epochs(self._chain, own["epochs"])
        if isinstance(loader.dataset, IterableDataset):
            self._note_samplers()
        elif saved.get("sampler") is not None:
            self._epochs, self._samplers = own["epochs"], own["samplers"]
            self._batches, self._rows, self._digest = done, saved["rows"], saved["digest"]
            self._calls = done
            self._keys = KeyReader(loader._index_sampler, loader._auto_collation, saved["sampler"])
        else:
            load_chain(self._chain, own["samplers"])
            with self.draws.aside():
                self._replay(done, saved)

    def _replay(self, done: int, saved: dict[str, Any]) -> None:
        self._open()
        digest, after_first = 0, None
        # Batches that were drawn ahead are drawn now too, or they would move a generator twice.
        while self._calls < max(done, saved["pass"]["calls"]) and (planned := self._draw()):
            after_first = after_first or states_of(GLOBALS)
            if self._batches > done:
                self._ahead.append(planned)
            else:
                digest = self._digest
        if self._batches < done:
            raise CheckpointError(
                f"the state is after batch {done}, but the sampler gives {self._batches}"
            )
        # What it draws later depends on what the trainer drew in between.
        can_be_checked = saved["rank"] == self._rank and after_first == states_of(GLOBALS)
        if can_be_checked and digest != saved["digest"]:
            raise CheckpointError(OTHER_SAMPLES)

    def _draw(self) -> tuple[Samples, Place] | None:
        if self._keys is None:
            return None
        if self._calls == 0:
            if self._keys.is_lazy:
                self._note_samplers()
            with self.draws.at("first"):
                keys = self._keys.next()
        else:
            keys = self._keys.next()
        self._calls += 1
        if keys is None:
            self._keys = None
            return None
        first, first_seed = self._rows, self.sample_seed + self._rows
        self._batches += 1
        self._rows += len(keys)
        ends = keys[:1] + keys[-1:]
        are_numbers = bool(keys) and type(ends[0]) is type(ends[1]) is int
        mark = 31 * ends[0] + ends[1] if are_numbers else zlib.crc32(ascii(ends).encode())
        self._digest = (1_000_003 * self._digest + mark + self._rows) & 0xFFFF_FFFF
        replay = functools.partial(self._saved, self._rows, self._digest, self._keys.save())
        job = Samples(keys, range(first_seed, first_seed + len(keys)), first)
        return job, Place(self._epoch, self._batches, None, replay)

    def jobs(self) -> Jobs:
        while self._ahead:
            yield self._ahead.popleft()
        while planned := self._draw():
            yield planned

    def first_place(self) -> Place:
        return Place(self._epoch, 0, None, functools.partial(self._saved, 0, 0, None))

    def _saved(self, rows: int, digest: int, sampler: Any) -> dict[str, Any]:
        own = {
            "moments": dict(self.draws.moments),
            "calls": self._calls,
            "epochs": self._epochs,
            "samplers": self._samplers,
            "pipe_seed": self.pipe_seed,
        }
        place = {"rows": rows, "digest": digest, "sampler": sampler}
        now = generator_states(self._loader, self._rank, self.draws.used())
        return {**now, **place, "worker_seed": list(self.worker_seed), "pass": own}
