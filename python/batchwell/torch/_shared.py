"""The memory that a helper shares with the trainer.

It is one sparse file that has no name, so it ends with the last process that uses it, however that
ends. Its first page says what the helper is doing. After that come regions, far apart so that each
can grow. The helper writes a batch's arrays into a free region and marks it as taken. The trainer
borrows the large ones, and clears the mark when the last of those is gone.
"""

from __future__ import annotations

import io
import math
import mmap
import os
import pickle
import struct
import tempfile
import weakref
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import torch

from ._collate import Stack, is_plain

_REGION_STRIDE = 1 << 36
# Each array starts at a multiple of this. The first such stretch holds the mark.
_ALIGNMENT = 64
# An array with less than either is copied out, so that a kept label does not hold the pictures.
_BORROWED_BYTES = 1 << 17
_BORROWED_SHARE = 1 / 16
# A mapping holds a file descriptor, so past this many a trainer that keeps batches gets copies.
_MOST_BORROWED = 8
# The job's number, and the text of the key.
_STATUS = struct.Struct("q120p")

Bytes = npt.NDArray[np.uint8]


class Packed(NamedTuple):
    """A pickle whose arrays lie in a region."""

    body: bytes
    region: int | None
    size: int


def new_file() -> int:
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("batchwell")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, mmap.PAGESIZE)
    return descriptor


class Status:
    """What a helper is doing, which can be read even once it is stuck or dead."""

    def __init__(self, descriptor: int) -> None:
        self._page = mmap.mmap(descriptor, mmap.PAGESIZE)

    def write(self, job: int, key: str) -> None:
        _STATUS.pack_into(self._page, 0, job, key.encode(errors="replace"))

    def read(self) -> tuple[int, str]:
        job, key = _STATUS.unpack_from(self._page)
        return job, key.decode(errors="replace")


class _Regions:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._maps: dict[int, mmap.mmap] = {}

    def _map(self, region: int, size: int) -> mmap.mmap:
        if region not in self._maps or len(self._maps[region]) < size:
            # Only the pages that are written take memory.
            length, offset = 1 << size.bit_length(), (region + 1) * _REGION_STRIDE
            self._maps[region] = mmap.mmap(self._descriptor, length, offset=offset)
        return self._maps[region]


class Writer(_Regions):
    """The helper's side."""

    def pack(self, value: Any) -> Packed:
        body = io.BytesIO()
        pickler = _Pickler(body)
        pickler.dump(value)
        if not pickler.arrays:
            return Packed(body.getvalue(), None, 0)
        region = next((number for number, map in self._maps.items() if not map[0]), len(self._maps))
        if region == len(self._maps):
            os.ftruncate(self._descriptor, (region + 2) * _REGION_STRIDE)
        memory = np.frombuffer(self._map(region, pickler.size), np.uint8)
        for array, place in pickler.arrays:
            out = _typed(memory[place.start : place.start + place.size], place)
            if isinstance(array, Stack):
                torch.stack(array.tensors, out=out)
            elif isinstance(array, torch.Tensor):
                out.copy_(array)
            else:
                out[...] = array
        memory[0] = 1
        return Packed(body.getvalue(), region, pickler.size)


class Reader(_Regions):
    """The trainer's side."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor)
        self._borrowed: set[int] = set()

    def unpack(self, packed: Packed) -> Any:
        if packed.region is None:
            return pickle.loads(packed.body)
        map = self._map(packed.region, packed.size)
        least = max(_BORROWED_BYTES, _BORROWED_SHARE * packed.size)
        may_borrow = len(self._borrowed) < _MOST_BORROWED
        # Every array that borrows has this as its base.
        memory = np.frombuffer(map, np.uint8)
        self._borrowed.add(packed.region)
        release = weakref.finalize(
            memory, _release, map, packed.region, self._borrowed, os.getpid()
        )
        release.atexit = False
        return _Unpickler(packed.body, memory, least if may_borrow else math.inf).load()

    def discard(self, packed: Packed) -> None:
        if packed.region is not None:
            self._map(packed.region, packed.size)[0] = 0

    def close(self) -> None:
        """Once the helper has gone. A batch that is kept then holds nothing but its own region."""
        regions = os.fstat(self._descriptor).st_size // _REGION_STRIDE - 1
        for region in set(range(regions)) - self._borrowed:
            _give_pages_back(self._map(region, _REGION_STRIDE // 2))
        self._maps.clear()
        os.close(self._descriptor)


def _give_pages_back(map: mmap.mmap) -> None:
    try:
        map.madvise(mmap.MADV_REMOVE)
    except (AttributeError, OSError):
        # They go with the file, then.
        pass


def _release(map: mmap.mmap, region: int, borrowed: set[int], trainer: int) -> None:
    # A child of the trainer has copies of its arrays, and dropping those frees nothing.
    if os.getpid() == trainer:
        borrowed.discard(region)
        map[0] = 0


class _Place(NamedTuple):
    start: int
    size: int
    dtype: Any
    shape: tuple[int, ...]


def _typed(memory: Bytes, place: _Place) -> Any:
    if isinstance(place.dtype, torch.dtype):
        return torch.from_numpy(memory).view(place.dtype).view(place.shape)
    return memory.view(place.dtype).reshape(place.shape)


def _in_region(*place: Any) -> Any:
    raise pickle.UnpicklingError("this stands for an array, which only a `Reader` can find")


class _Pickler(pickle.Pickler):
    """Leaves arrays out of the pickle, and gives each a place in a region."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.arrays: list[tuple[Any, _Place]] = []
        self.size = _ALIGNMENT

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Stack:
            like = value.tensors[0]
            shape = (len(value.tensors), *like.shape)
        elif type(value) is torch.Tensor and is_plain(value) and not vars(value):
            if not value.is_contiguous() and value.is_contiguous(memory_format=torch.channels_last):
                return torch.permute, (value.permute(0, 2, 3, 1), (0, 3, 1, 2))
            like, shape = value, tuple(value.shape)
        elif type(value) is np.ndarray and value.dtype.kind in "biufc":
            like, shape = value, value.shape
        else:
            return NotImplemented
        size = math.prod(shape) * like.itemsize
        if size == 0:
            return NotImplemented
        place = _Place(self.size, size, like.dtype, shape)
        self.arrays.append((value, place))
        self.size += -(-size // _ALIGNMENT) * _ALIGNMENT
        return _in_region, tuple(place)


class _Unpickler(pickle.Unpickler):
    def __init__(self, body: bytes, memory: Bytes, least_borrowed: float) -> None:
        super().__init__(io.BytesIO(body))

        # Not a method: the unpickler remembers it, and a cycle would keep the region taken.
        def find_array(*fields: Any) -> Any:
            place = _Place(*fields)
            own = memory[place.start : place.start + place.size]
            return _typed(own if place.size >= least_borrowed else own.copy(), place)

        self._find_array = find_array

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _in_region.__name__):
            return self._find_array
        return super().find_class(module, name)
