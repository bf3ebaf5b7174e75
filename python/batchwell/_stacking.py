"""Stacks the samples that `Source.map` has made, where there is no `collate_fn`."""

import numbers
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

#: Joins arrays of one shape and type. A helper's puts that off, to stack them in shared memory.
Stacker = Callable[[list[Any]], Any]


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
