"""A batch of a native source, as arrays over the engine's buffer."""

from __future__ import annotations

import importlib
import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native
from ._source import Source

# A field is copied out of the buffer if it has fewer bytes than this, or less than this share of
# the largest field's. Keeping the labels then does not keep the pictures.
_BORROWED_BYTES = 1 << 16
_BORROWED_SHARE = 1 / 16

_NUMPY_TYPES = {
    "u8": "u1",
    "i8": "i1",
    "u16": "u2",
    "i16": "i2",
    "u32": "u4",
    "i32": "i4",
    "u64": "u8",
    "i64": "i8",
    "f16": "f2",
    "f32": "f4",
    "f64": "f8",
    # NumPy has no such type, so its bits are carried as integers.
    "bf16": "i2",
    "bool": "?",
}
_STRINGS = ("text", "bytes", "json")


class Batch(dict[str, Any]):
    """The fields of a batch by name, so that `model(**batch)` works.

    Large fields lie in the loader's buffer, which is reused once no array refers to it, and never
    before. They may be edited in place. Strings, bytes and JSON come as lists.

    Packed rows have `use_cache=False` and no key `attention_mask`, since only then does
    Transformers keep their texts apart. `batch["attention_mask"]` still gives it.

    Attributes:
        indices: Each row's sample, by its number in the source. In a stream of unknown length it
            counts within its partition.
        partitions: For a stream, each row's partition: its file, or whichever part of the stream
            is read as one. None for a dataset.
        valid: False for a row that is repeated only to even out the ranks. Leave those out of
            losses and metrics.
        lengths: For each ragged field, each row's length before padding.
        bad_samples: Why samples were skipped or replaced.
        epoch: The epoch that the batch is of.

    >>> import batchwell as bw
    >>> batch = next(iter(bw.Loader({"x": [5, 6, 7]}, rank=1, world_size=2)))
    >>> batch["x"].tolist(), batch.indices.tolist(), batch.valid.tolist()
    ([6, 5], [1, 0], [True, False])
    """

    indices: npt.NDArray[np.int64]
    partitions: npt.NDArray[np.int64] | None
    valid: npt.NDArray[np.bool_]
    lengths: dict[str, npt.NDArray[np.int64]]
    bad_samples: list[Exception]
    epoch: int
    # The ragged fields whose padding comes first.
    _padded_left: frozenset[str] = frozenset()

    def __missing__(self, name: str) -> Any:
        if name == "attention_mask" and "use_cache" in self:
            return (self["segment_ids"] > 0) * 1
        raise KeyError(name)

    def to(self, device: Any, non_blocking: bool = False) -> Batch:
        """The same batch, with its torch tensors on a device. NumPy arrays and lists stay put.

        `non_blocking` takes effect only with `pin_memory=True`. The loader's own buffer is copied
        at once, since it may be refilled as soon as this batch is dropped.
        """
        moved = Batch()
        moved.__dict__.update(self.__dict__)
        for name, value in self.items():
            if hasattr(value, "to"):
                is_held_by_torch = non_blocking and (not value.is_cpu or value.is_pinned())
                value = value.to(device, non_blocking=is_held_by_torch)
            moved[name] = value
        return moved


class Loan:
    """What NumPy keeps as the base of an array, and what in turn keeps the buffer."""

    __slots__ = ("__array_interface__", "_batch")

    def __init__(self, batch: _native.Batch, address: int, shape: Sequence[int], code: str) -> None:
        self._batch = batch
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": tuple(shape),
            "typestr": code,
        }


class Unpacker:
    """Makes the batches of one pass, of NumPy arrays or of torch tensors."""

    def __init__(self, source: Source, as_torch: bool) -> None:
        self._is_stream = source.is_stream
        self._torch = importlib.import_module("torch") if as_torch else None
        self._is_packed = source._is_packed
        self._booleans = source._booleans
        # Taken from the first batch, since a run resumed from 0.2.0 may not have the source's.
        self._fields: list[tuple[str, np.dtype[Any], str]] = []
        self._padded_left: frozenset[str] = frozenset()

    def __call__(self, native: _native.Batch, epoch: int) -> Batch:
        if not self._fields:
            for name, kind, pads_left in native.layout():
                code = "?" if name in self._booleans else _NUMPY_TYPES.get(kind, "u1")
                self._fields.append((name, np.dtype(code), kind))
                self._padded_left |= {name} if pads_left else set()
        batch = Batch()
        if self._padded_left:
            batch._padded_left = self._padded_left
        batch.epoch = epoch
        batch.indices = np.frombuffer(native.indices(), np.int64)
        batch.partitions = np.frombuffer(native.partitions(), np.int64) if self._is_stream else None
        batch.valid = np.frombuffer(native.valid(), np.bool_)
        batch.bad_samples = native.bad_samples()
        batch.lengths = {}
        fields = list(zip(self._fields, native.fields(), strict=True))
        sizes = [math.prod(shape) * dtype.itemsize for (_, dtype, _), (_, shape, _) in fields]
        least = max(_BORROWED_BYTES, _BORROWED_SHARE * max(sizes))
        for size, ((name, dtype, kind), (address, shape, lengths)) in zip(
            sizes, fields, strict=True
        ):
            if self._is_packed and name == "attention_mask":
                continue
            if kind in _STRINGS:
                strings = native.strings(name)
                batch[name] = [json.loads(own) for own in strings] if kind == "json" else strings
                continue
            array = np.asarray(Loan(native, address, shape, dtype.str))
            batch[name] = self._finish(array if size >= least else array.copy(), kind == "bf16")
            if lengths is not None:
                batch.lengths[name] = np.frombuffer(lengths, np.int64)
        if self._is_packed:
            batch["use_cache"] = False
        return batch

    def _finish(self, array: npt.NDArray[Any], is_bf16: bool) -> Any:
        if self._torch is not None:
            tensor = self._torch.from_numpy(array)
            return tensor.view(self._torch.bfloat16) if is_bf16 else tensor
        if is_bf16:
            return (array.astype(np.int32) << 16).view(np.float32)
        return array
