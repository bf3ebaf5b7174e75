"""Runs the user's functions on the samples of one native batch, in a helper or in the trainer."""

from __future__ import annotations

import contextlib
import copy
import random
import sys
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._batch import Batch
from ._failures import Failure, add_context, is_bad_data
from ._sample import rows_of
from ._source import MapFunction
from ._stacking import Stacker, stacked

# Collating is seeded with the first sample's seed XOR this, so that it does not repeat that
# sample's draws. The bits are low ones, since NumPy's seed has only 32.
_FOR_COLLATING = 0x5555_5555


class StepResult(NamedTuple):
    """What became of a native batch."""

    batch: Any
    #: For each row of `batch`: the native row that it stands for, and the one that it was made of.
    #: They differ for a substitute, and are empty if every sample was skipped.
    positions: list[int]
    rows: list[int]
    bad: list[Failure]


class Steps(NamedTuple):
    functions: Sequence[MapFunction]
    collate: Callable[[list[Any]], Any] | None
    on_error: str

    def run(self, batch: Batch, seeds: Sequence[int], stack_arrays: Stacker) -> StepResult:
        samples, made = rows_of(batch, copies=False), StepResult(None, [], [], [])
        results: list[Any] = []
        for position, seed in enumerate(seeds):
            for row in self._tried_for(position, seed, len(samples)):
                try:
                    results.append(self._apply(samples[row], seed))
                except Exception as error:
                    add_context(error, name_of(batch, row))
                    if self.on_error == "fail" or not is_bad_data(error):
                        raise
                    made.bad.extend([Failure.of(error)] if row == position else [])
                else:
                    made.positions.append(position)
                    made.rows.append(row)
                    break
        if self.on_error == "replace" and len(results) < len(samples):
            failure = made.bad[0].exception()
            add_context(failure, "its batch has no good sample to take its place")
            raise failure
        if not results:
            return made
        try:
            _seed_globals(seeds[0] ^ _FOR_COLLATING)
            whole = self.collate(results) if self.collate else stacked(results, stack_arrays)
        except Exception as error:
            add_context(error, f"collating the batch that begins with {name_of(batch, 0)}")
            raise
        return made._replace(batch=as_packed(whole) if batch.get("use_cache") is False else whole)

    def _tried_for(self, row: int, seed: int, rows: int) -> Iterator[int]:
        """A row, and then its substitutes, which are of the same batch."""
        yield row
        if self.on_error == "replace":
            yield from (own for own in random.Random(seed).sample(range(rows), rows) if own != row)

    def _apply(self, sample: Any, seed: int) -> Any:
        if not self.functions:
            return sample
        _seed_globals(seed)
        # A function may change its sample, which may be needed again as a substitute.
        sample = copy.deepcopy(sample) if self.on_error == "replace" else sample
        for function in self.functions:
            sample = function(sample)
        return sample


def as_packed(batch: Any) -> Any:
    """Adds `use_cache=False`, without which Transformers mixes the texts of a packed row."""
    if isinstance(batch, MutableMapping):
        batch["use_cache"] = False
    return batch


def name_of(batch: Batch, row: int) -> str:
    part = "" if batch.partitions is None else f" of partition {batch.partitions[row]}"
    return f"sample {batch.indices[row]}{part}"


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed & 0xFFFF_FFFF)
    if (torch := sys.modules.get("torch")) is not None:
        torch.default_generator.manual_seed(seed >> 1)


@contextlib.contextmanager
def keeping_globals() -> Iterator[None]:
    """So that steps in the trainer's process do not move the trainer's own draws."""
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if torch is not None:
            torch.set_rng_state(states[2])
