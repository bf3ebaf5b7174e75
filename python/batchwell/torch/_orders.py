"""The jobs of an epoch of a map-style dataset, each with the place after it."""

from __future__ import annotations

import base64
import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

from .. import _native
from .._batch import Loan
from .._engine import Engine
from .._errors import CheckpointError
from .._place import Place
from ._fetch import Samples
from ._seeds import OwnGlobals, generator_for

Jobs = Iterator[tuple[Samples, Place]]


def dealt_by_engine(engine: Engine, seed: int, epoch: int, after: Place | None) -> Jobs:
    """The order, the share of each rank and the seeds are those of a native dataset."""
    run = engine.start(epoch, after, _samples_of)
    replay = {"seed": seed}
    while True:
        try:
            job, place = run.take()
        except StopIteration:
            return
        yield job, place._replace(replay=replay)


def _samples_of(batch: _native.Batch, epoch: int) -> Samples:
    ((address, shape, _),) = batch.fields()
    seeds = np.asarray(Loan(batch, address, shape, np.dtype(np.uint64).str))
    return Samples(np.frombuffer(batch.indices(), np.int64).tolist(), seeds.tolist())


class Sampled:
    """An order that a sampler chooses. To resume, it is drawn again up to the place.

    So that it comes out the same, the sampler draws from seeded global generators, and a generator
    of its own is set back. A digest of the keys so far shows whether that was enough.
    """

    def __init__(self, batches: Iterable[Any], sampler: Any, seed: int, rank: int) -> None:
        self._batches = batches
        self._seed, self._rank = seed, rank
        self._sampler = sampler
        own = getattr(sampler, "generator", None)
        self._generator = own if isinstance(own, torch.Generator) else None

    def jobs(self, epoch: int, after: Place | None) -> Jobs:
        if after is not None and after.replay and after.replay.get("generator"):
            self._set_back(after, is_for_replay=after.epoch == epoch)
        start = {"seed": self._seed, "rank": self._rank, "generator": self._generator_state()}
        if isinstance(sampler_epoch := getattr(self._sampler, "epoch", None), int):
            start["sampler_epoch"] = sampler_epoch
        done = after.batches if after is not None and after.epoch == epoch else 0
        digest, number = 0, 0
        for number, keys in enumerate(self._draw(epoch), 1):
            digest = zlib.crc32(repr(keys).encode(errors="replace"), digest)
            if number == done:
                self._compare(after, digest)
            elif number > done:
                draws = generator_for(self._seed, epoch, self._rank, number)
                job = Samples(keys, [draws.getrandbits(64) for _ in keys])
                yield job, Place(epoch, number, replay={**start, "digest": digest})
        if number < done:
            raise CheckpointError(
                f"the state is after batch {done}, but the sampler gives {number}"
            )

    def _draw(self, epoch: int) -> Iterator[list[Any]]:
        # No rank is in the seed: some samplers shuffle alike on all ranks and then take a share.
        own_globals = OwnGlobals(generator_for(self._seed, epoch).getrandbits(64))
        with own_globals.in_use():
            batches = iter(self._batches)
        while True:
            with own_globals.in_use():
                batch = list(itertools.islice(batches, 1))
            if not batch:
                return
            # A view would be pickled with all of the tensor that it is a part of.
            yield [key.clone() if isinstance(key, torch.Tensor) else key for key in batch[0]]

    def _generator_state(self) -> str | None:
        if self._generator is None:
            return None
        return base64.b64encode(self._generator.get_state().numpy().tobytes()).decode()

    def _set_back(self, after: Place, is_for_replay: bool) -> None:
        assert after.replay is not None
        if self._generator is None or after.replay["rank"] != self._rank:
            return
        state = bytearray(base64.b64decode(after.replay["generator"]))
        self._generator.set_state(torch.frombuffer(state, dtype=torch.uint8))
        if not is_for_replay:
            # The next epoch starts from where the saved one left the generator.
            batches = length_or(self._batches, after.batches)
            for _ in itertools.islice(self._draw(after.epoch), batches + 1):
                pass

    def _compare(self, after: Place | None, digest: int) -> None:
        saved = after.replay if after is not None else None
        if saved and saved["rank"] == self._rank and saved["digest"] != digest:
            raise CheckpointError(
                "the state cannot be resumed: the sampler gives other samples than it did then; "
                "give it the same settings, and the same epoch by its `set_epoch`"
            )


def length_or(batches: Any, otherwise: Any) -> Any:
    try:
        return len(batches)
    except TypeError:
        return otherwise
