"""The memory that a helper shares with the trainer.

Each batch lies in a *region*: a file that has no name, so it ends with the last process that uses
it, however that ends. The helper writes a batch's arrays into a free region and marks it as taken.
The trainer borrows the large ones, and clears the mark when the last of those is gone.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import math
import mmap
import os
import pickle
import socket
import struct
import tempfile
import weakref
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Pickler, Unpickler

# The mark, in a region's first byte. A region that is borrowed when the trainer forks is retired:
# it is never written again, since the child may read it for ever.
_FREE, _TAKEN, _RETIRED = range(3)
# An array is copied out if it has fewer bytes than this, or less than this share of its batch's.
# Keeping the labels then does not keep the pictures.
_BORROWED_BYTES = 1 << 17
_BORROWED_SHARE = 1 / 16
# A mapping holds a file descriptor, so past this many a trainer that keeps batches gets copies.
_MOST_BORROWED = 64
# A free region is given up once so many batches have not needed it.
_MOST_IDLE_BATCHES = 8
# The job's number, and the text of the key.
_STATUS = struct.Struct("q120p")


class Packed(NamedTuple):
    """A pickle whose arrays lie in a region."""

    body: bytes
    region: int | None = None
    size: int = 0
    #: The regions that the helper has given up.
    dropped: tuple[int, ...] = ()


def _new_file(size: int) -> int:
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("batchwell")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor


def new_status_file() -> int:
    return _new_file(mmap.PAGESIZE)


class Status:
    """What a helper is doing, which can be read even once it is stuck or dead."""

    def __init__(self, descriptor: int) -> None:
        self._page = mmap.mmap(descriptor, mmap.PAGESIZE)

    def write(self, job: int, key: str) -> None:
        _STATUS.pack_into(self._page, 0, job, key.encode(errors="replace"))

    def read(self) -> tuple[int, str]:
        job, key = _STATUS.unpack_from(self._page)
        return job, key.decode(errors="replace")


def _give_pages_back(map: mmap.mmap, kept_bytes: int = 0) -> None:
    """Processes that were forked meanwhile hold the file too, so closing it may not free it."""
    start = -(-kept_bytes // mmap.PAGESIZE) * mmap.PAGESIZE
    # Where that cannot be done, they go with the file.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        map.madvise(mmap.MADV_REMOVE, start)


@dataclass
class _Region:
    map: mmap.mmap
    #: Only the pages that were written take memory.
    written: int = 0
    last_batch: int = 0
    #: Whether the writer's own process still needs it.
    is_held: bool = False


class Writer:
    """The helper's side. It sends each new region's file over `files`."""

    def __init__(self, files: socket.socket) -> None:
        self._files = files
        self._regions: dict[int, _Region] = {}
        self._numbers = itertools.count()
        self._batches = 0

    def pack(self, value: Any) -> Packed:
        body = io.BytesIO()
        pickler = Pickler(body)
        pickler.dump(value)
        self._batches += 1
        if not pickler.arrays:
            return Packed(body.getvalue(), dropped=self._drop_idle())
        number = self._region_for(pickler.size)
        region = self._regions[number]
        if region.written > pickler.size * 1.25:
            _give_pages_back(region.map, pickler.size)
            region.written = 0
        region.written, region.last_batch = max(region.written, pickler.size), self._batches
        pickler.write(np.frombuffer(region.map, np.uint8))
        region.map[0] = _TAKEN
        return Packed(body.getvalue(), number, pickler.size, self._drop_idle())

    def pack_and_hold(self, value: Any) -> tuple[Packed, Held]:
        """As `pack`, but the region is not reused while this side may still read it."""
        packed = self.pack(value)
        return packed, Held(packed, None if packed.region is None else self._regions[packed.region])

    def _region_for(self, size: int) -> int:
        length = max(1 << size.bit_length(), _BORROWED_BYTES)
        for number, region in self._regions.items():
            if (
                region.map[0] == _FREE
                and not region.is_held
                and size <= len(region.map) <= 2 * length
            ):
                return number
        number, descriptor = next(self._numbers), _new_file(length)
        try:
            region = _Region(mmap.mmap(descriptor, length))
            socket.send_fds(self._files, [b"f"], [descriptor])
        finally:
            os.close(descriptor)
        self._regions[number] = region
        return number

    def _drop_idle(self) -> tuple[int, ...]:
        dropped = []
        for number, region in self._regions.items():
            mark = region.map[0]
            if region.is_held and mark != _RETIRED:
                continue
            if mark == _FREE and self._batches - region.last_batch > _MOST_IDLE_BATCHES:
                _give_pages_back(region.map)
                dropped.append(number)
            elif mark == _RETIRED:
                dropped.append(number)
        for number in dropped:
            del self._regions[number]
        return tuple(dropped)


# The regions that this process borrows, by the identity of their mappings.
_borrowed: dict[int, mmap.mmap] = {}


def _retire_borrowed() -> None:
    for map in list(_borrowed.values()):
        map[0] = _RETIRED


os.register_at_fork(before=_retire_borrowed, after_in_child=_borrowed.clear)


def _release(map: mmap.mmap) -> None:
    # A child of the trainer has copies of its arrays, and dropping those frees nothing.
    if _borrowed.pop(id(map), None) is not None and map[0] == _TAKEN:
        map[0] = _FREE


class Held:
    """Keeps a region from its writer's next batches, while this or an array from it lives."""

    def __init__(self, packed: Packed, region: _Region | None) -> None:
        self._packed, self._region = packed, region
        if region is not None:
            region.is_held = True
            self._memory = np.frombuffer(region.map, np.uint8)
            weakref.finalize(self._memory, _let_go, region).atexit = False

    def unpack(self) -> Any:
        """What was packed, with the changes that the reader has made to its large arrays."""
        if self._region is None:
            return pickle.loads(self._packed.body)
        _borrowed[id(self._region.map)] = self._region.map
        least = _least_borrowed(self._packed.size) if len(_borrowed) <= _MOST_BORROWED else math.inf
        return Unpickler(self._packed.body, self._memory, least).load()


def _let_go(region: _Region) -> None:
    _borrowed.pop(id(region.map), None)
    region.is_held = False


def _least_borrowed(region_bytes: int) -> float:
    return max(_BORROWED_BYTES, _BORROWED_SHARE * region_bytes)


def is_borrowed(array: Any) -> bool:
    """Whether an array lies in a region, and is no copy."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, memoryview) and id(array.obj) in _borrowed


class Reader:
    """The trainer's side."""

    def __init__(self, files: socket.socket) -> None:
        self._files = files
        self._maps: dict[int, mmap.mmap] = {}
        self._received = 0

    def _map_of(self, packed: Packed) -> mmap.mmap | None:
        # Regions are numbered in the order in which their files come.
        while packed.region is not None and self._received <= packed.region:
            _, descriptors, _, _ = socket.recv_fds(self._files, 1, 1)
            if not descriptors:
                raise OSError("a batch's shared memory cannot be opened; raise `ulimit -n`")
            try:
                self._maps[self._received] = mmap.mmap(descriptors[0], 0)
            finally:
                os.close(descriptors[0])
            self._received += 1
        for number in packed.dropped:
            self._maps.pop(number, None)
        return None if packed.region is None else self._maps[packed.region]

    def unpack(self, packed: Packed) -> Any:
        if (map := self._map_of(packed)) is None:
            return pickle.loads(packed.body)
        least = _least_borrowed(packed.size)
        # Every array that borrows has this as its base.
        memory = np.frombuffer(map, np.uint8)
        _borrowed[id(map)] = map
        weakref.finalize(memory, _release, map).atexit = False
        may_borrow = len(_borrowed) <= _MOST_BORROWED
        return Unpickler(packed.body, memory, least if may_borrow else math.inf).load()

    def discard(self, packed: Packed) -> None:
        if (map := self._map_of(packed)) is not None:
            map[0] = _FREE

    def close(self) -> None:
        """Frees the regions once the helper has gone, but for those of batches that are kept."""
        for map in self._maps.values():
            if id(map) not in _borrowed and map[0] != _RETIRED:
                _give_pages_back(map)
        self._maps.clear()
        self._files.close()
