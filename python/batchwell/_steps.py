"""Runs the user's functions on the samples of one native batch, in a helper or in the trainer."""

from __future__ import annotations

import contextlib
import copy
import numbers
import random
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._batch import Batch
from ._failures import Failure, is_bad_data, name_place
from ._sample import rows_of
from ._source import Step

Stacker = Callable[[list[Any]], Any]
# It changes bits that each generator reads, so that collating does not repeat a sample's draws.
_FOR_COLLATING = 0x5555_5555


class Made(NamedTuple):
    """What became of a native batch."""

    batch: Any
    #: For each of its rows, the row whose place it has, and the row that it was made of. They are
    #: empty if every sample was skipped.
    places: list[int]
    rows: list[int]
    bad: list[Failure]


class Steps(NamedTuple):
    functions: Sequence[Step]
    collate: Callable[[list[Any]], Any] | None
    on_error: str

    def run(self, batch: Batch, seeds: Sequence[int], stack_arrays: Stacker) -> Made:
        samples, made = rows_of(batch, copies=False), Made(None, [], [], [])
        results: list[Any] = []
        for place, seed in enumerate(seeds):
            for row in self._tried_for(place, seed, len(samples)):
                try:
                    results.append(self._apply(samples[row], seed))
                except Exception as error:
                    name_place(error, name_of(batch, row))
                    if self.on_error == "fail" or not is_bad_data(error):
                        raise
                    made.bad.extend([Failure.of(error)] if row == place else [])
                else:
                    made.places.append(place)
                    made.rows.append(row)
                    break
        if self.on_error == "replace" and len(results) < len(samples):
            failure = made.bad[0].exception()
            name_place(failure, "its batch has no good sample to take its place")
            raise failure
        if not results:
            return made
        try:
            _seed_globals(seeds[0] ^ _FOR_COLLATING)
            whole = self.collate(results) if self.collate else stacked(results, stack_arrays)
        except Exception as error:
            name_place(error, f"collating the batch that begins with {name_of(batch, 0)}")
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
    """Only without its cache does Transformers keep the texts of a packed row apart."""
    if isinstance(batch, MutableMapping):
        batch["use_cache"] = False
    return batch


def name_of(batch: Batch, row: int) -> str:
    part = "" if batch.partitions is None else f" of partition {batch.partitions[row]}"
    return f"sample {batch.indices[row]}{part}"


def stacked(samples: list[Any], stack_arrays: Stacker) -> dict[str, Any]:
    """Numbers and arrays of one shape are stacked, and other values come as a list."""
    for sample in samples:
        if not isinstance(sample, Mapping):
            raise TypeError(f"a function of `map` must return a dict, not {type(sample).__name__}")
        if sample.keys() != samples[0].keys():
            raise ValueError(f"one sample has the keys {[*samples[0]]}, and another {[*sample]}")
    return {name: _column([own[name] for own in samples], stack_arrays) for name in samples[0]}


def _column(values: list[Any], stack_arrays: Stacker) -> Any:
    first, torch = values[0], sys.modules.get("torch")
    if all(isinstance(own, numbers.Number | np.bool_) for own in values):
        column = np.asarray(values)
        if column.dtype.kind == "f" and all(isinstance(own, numbers.Integral) for own in values):
            # NumPy would round them, since some need all 64 bits.
            return np.array(values, np.uint64) if min(values) >= 0 else values
        return values if column.dtype == object else column
    if _is_array(first) or (torch is not None and isinstance(first, torch.Tensor)):
        if all(type(own) is type(first) and own.shape == first.shape for own in values):
            are_alike = all(own.dtype == first.dtype for own in values)
            return stack_arrays(values) if are_alike else stack_now(values)
    return values


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def stack_now(arrays: list[Any]) -> Any:
    is_numpy = isinstance(arrays[0], np.ndarray)
    return np.stack(arrays) if is_numpy else sys.modules["torch"].stack(arrays)


def as_output(value: Any, as_torch: bool) -> Any:
    """A field's arrays, stacked or in a list, as NumPy's or as tensors."""
    if isinstance(value, list):
        return [_array_as(own, as_torch) for own in value]
    return _array_as(value, as_torch)


def _array_as(value: Any, as_torch: bool) -> Any:
    """NumPy has no `bfloat16`, and PyTorch no arrays that are read backwards or are read-only."""
    torch = sys.modules.get("torch")
    if torch is not None and as_torch and _is_array(value):
        can_share = value.flags.writeable and min(value.strides, default=0) >= 0
        return torch.from_numpy(value if can_share else value.copy())
    if torch is not None and not as_torch and isinstance(value, torch.Tensor):
        return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    return value


def collate_mapped(samples: list[Any]) -> dict[str, Any]:
    """What `DataLoader` makes of the samples of `map` by default."""
    return {name: as_output(own, True) for name, own in stacked(samples, stack_now).items()}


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
