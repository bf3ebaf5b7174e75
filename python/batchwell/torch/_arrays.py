"""Pickles a batch without its arrays, which are given places in one stretch of memory."""

from __future__ import annotations

import io
import math
import pickle
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import torch

from ._collate import Stack, is_plain

# Each array starts at a multiple of this. The first such stretch is left free.
_ALIGNMENT = 64

Bytes = npt.NDArray[np.uint8]


class _Location(NamedTuple):
    start: int
    size: int
    dtype: Any
    shape: tuple[int, ...]


def _typed(memory: Bytes, location: _Location) -> Any:
    if isinstance(location.dtype, torch.dtype):
        return torch.from_numpy(memory).view(location.dtype).view(location.shape)
    return memory.view(location.dtype).reshape(location.shape)


def _in_region(*location: Any) -> Any:
    raise pickle.UnpicklingError("this stands for an array, which only a `Reader` can find")


class Pickler(pickle.Pickler):
    """Leaves arrays out of the pickle, and gives each a place in a region."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.arrays: list[tuple[Any, _Location]] = []
        self.size = _ALIGNMENT
        # For each storage, the bytes of its views so far, or all of it once that is less.
        self._storages: dict[tuple[int, torch.dtype], int | torch.Tensor] = {}
        self._flat: set[int] = set()

    def write(self, memory: Bytes) -> None:
        for array, location in self.arrays:
            out = _typed(memory[location.start : location.start + location.size], location)
            if isinstance(array, Stack) and isinstance(out, np.ndarray):
                np.stack(array.tensors, out=out)
            elif isinstance(array, Stack):
                torch.stack(array.tensors, out=out)
            elif isinstance(array, torch.Tensor):
                out.copy_(array)
            else:
                out[...] = array

    def _as_view(self, tensor: torch.Tensor) -> Any:
        """How to make it of the elements that it looks at, unless a copy is no larger."""
        if tensor.numel() == 0 or id(tensor) in self._flat:
            return None
        storage, shape, strides = tensor.untyped_storage(), tuple(tensor.shape), tensor.stride()
        key = storage.data_ptr(), tensor.dtype
        known = self._storages.get(key, 0)
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if isinstance(known, int):
            known = self._storages[key] = known + min(span, tensor.numel()) * tensor.itemsize
            if known > storage.nbytes():
                length = storage.nbytes() // tensor.itemsize
                known = self._storages[key] = self._stretch(tensor, 0, length)
        if isinstance(known, torch.Tensor):
            return torch.as_strided, (known, shape, strides, tensor.storage_offset())
        if span <= tensor.numel() and not tensor.is_contiguous():
            flat = self._stretch(tensor, tensor.storage_offset(), span)
            return torch.as_strided, (flat, shape, strides)
        return None

    def _stretch(self, tensor: torch.Tensor, start: int, length: int) -> torch.Tensor:
        flat = tensor.as_strided((length,), (1,), start)
        self._flat.add(id(flat))
        return flat

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Stack:
            like = value.tensors[0]
            shape = (len(value.tensors), *like.shape)
        elif type(value) is torch.Tensor and is_plain(value) and not vars(value):
            if not (value.is_conj() or value.is_neg()) and (view := self._as_view(value)):
                return view
            like, shape = value, tuple(value.shape)
        elif type(value) is np.ndarray and value.dtype.kind in "biufc":
            like, shape = value, value.shape
        else:
            return NotImplemented
        size = math.prod(shape) * like.itemsize
        if size == 0:
            return NotImplemented
        location = _Location(self.size, size, like.dtype, shape)
        self.arrays.append((value, location))
        self.size += -(-size // _ALIGNMENT) * _ALIGNMENT
        return _in_region, tuple(location)


class Unpickler(pickle.Unpickler):
    def __init__(self, body: bytes, memory: Bytes, least_borrowed: float) -> None:
        super().__init__(io.BytesIO(body))

        # Not a method: the unpickler remembers it, and a cycle would keep the region taken.
        def find_array(*fields: Any) -> Any:
            location = _Location(*fields)
            own = memory[location.start : location.start + location.size]
            return _typed(own if location.size >= least_borrowed else own.copy(), location)

        self._find_array = find_array

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _in_region.__name__):
            return self._find_array
        return super().find_class(module, name)
