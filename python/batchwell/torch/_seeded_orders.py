"""The orders that depend only on a seed and the epoch: their jobs, each with the place after it."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from .. import _native
from .._batch import Loan
from .._engine import Engine
from .._errors import CheckpointError
from .._place import Place
from ._fetch import Samples
from ._generators import set_state, state_of
from ._keys import KeyReader, chain_of
from ._seeds import OwnGlobals, generator_for

Jobs = Iterator[tuple[Samples, Place]]

OTHER_SAMPLES = (
    "the state cannot be resumed: the sampler gives other samples than it did then; give it the "
    "same settings"
)


def jobs_in_engine_order(
    engine: Engine, replay: dict[str, Any], epoch: int, after: Place | None
) -> Jobs:
    """The order, the share of each rank and the seeds are those of a native dataset."""
    run = engine.start(epoch, after, _samples_of)
    for job, place in iter(run.take, None):
        yield job, place._replace(replay=replay)


def _samples_of(batch: _native.Batch, epoch: int) -> Samples:
    ((address, shape, _),) = batch.fields()
    seeds = np.asarray(Loan(batch, address, shape, np.dtype(np.uint64).str))
    return Samples(np.frombuffer(batch.indices(), np.int64).tolist(), seeds.tolist())


class SamplerOrder:
    """An order that a sampler chooses. To resume, it is drawn again up to the place.

    So that it comes out the same, the sampler draws from seeded global generators, and a generator
    of its own is set back. A digest of the keys so far shows whether that was enough.
    """

    def __init__(self, batches: Any, is_batched: bool, seed: int, rank: int) -> None:
        self._batches, self._is_batched = batches, is_batched
        self._seed, self._rank = seed, rank
        self._sampler = chain_of(batches)[:2][-1] if is_batched else batches
        own = getattr(self._sampler, "generator", None)
        self._generator = own if isinstance(own, torch.Generator) else None

    def jobs(self, epoch: int, after: Place | None) -> Jobs:
        saved = after.saved() if after is not None else {}
        if after is not None and saved.get("generator"):
            self._set_back(after, is_for_replay=after.epoch == epoch)
        generator = None if self._generator is None else state_of(self._generator)
        start = {"seed": self._seed, "rank": self._rank, "generator": generator}
        if isinstance(sampler_epoch := getattr(self._sampler, "epoch", None), int):
            start["sampler_epoch"] = sampler_epoch
        done = after.batches if after is not None and after.epoch == epoch else 0
        own = saved.get("sampler") if done else None
        number, rows, digest = (done, saved["rows"], saved["digest"]) if own else (0, 0, 0)
        # Beside a native checkpoint, release 0.2.0 kept the digest of the whole epoch.
        is_checked = saved.get("rank") == self._rank and after and after.checkpoint is None
        for keys, state in self._draw(epoch, own):
            number, rows = number + 1, rows + len(keys)
            digest = zlib.crc32(repr(keys).encode(errors="replace"), digest)
            if number == done and is_checked and saved["digest"] != digest:
                raise CheckpointError(f"{OTHER_SAMPLES}, and the same epoch by its `set_epoch`")
            elif number > done:
                draws = generator_for(self._seed, epoch, self._rank, number)
                job = Samples(keys, [draws.getrandbits(64) for _ in keys], rows - len(keys))
                place = {"digest": digest, **({"sampler": state, "rows": rows} if state else {})}
                yield job, Place(epoch, number, replay={**start, **place})
        if number < done:
            raise CheckpointError(
                f"the state is after batch {done}, but the sampler gives {number}"
            )

    def _draw(self, epoch: int, saved: Any) -> Iterator[tuple[list[Any], Any]]:
        # No rank is in the seed: some samplers shuffle alike on all ranks and then take a share.
        own_globals = OwnGlobals(generator_for(self._seed, epoch).getrandbits(64))
        with own_globals.in_use():
            reader = KeyReader(self._batches, self._is_batched, saved)
        while True:
            with own_globals.in_use():
                keys = reader.next()
            if keys is None:
                return
            yield keys, reader.save()

    def _set_back(self, after: Place, is_for_replay: bool) -> None:
        saved = after.saved()
        if self._generator is None or saved["rank"] != self._rank:
            return
        set_state(self._generator, saved["generator"])
        if not is_for_replay:
            # The next epoch starts from where the saved one left the generator.
            batches = length_or(self._batches, after.batches)
            for _ in itertools.islice(self._draw(after.epoch, None), batches + 1):
                pass


def length_or(batches: Any, otherwise: Any) -> Any:
    try:
        return len(batches)
    except TypeError:
        return otherwise
