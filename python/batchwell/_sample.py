"""Single samples of a native source."""

from __future__ import annotations

import copy
import random
import sys
from typing import Any

from ._batch import Batch, Unpacker
from ._engine import Engine
from ._source import Source


def engine_for_one(source: Source) -> Engine:
    """An engine for single samples. It has no threads, and fills nothing before it is asked."""
    return Engine(source._native, {"batch_size": 1, "threads": 0, "prefetch": 0}, (0, 1))


def read_one(source: Source, engine: Engine, index: int) -> Any:
    # PyTorch seeds its own generator in each worker, and users seed it to repeat a run.
    torch = sys.modules.get("torch")
    draws = (
        random.getrandbits(63)
        if torch is None
        else int(torch.empty((), dtype=torch.int64).random_())
    )
    batch, _ = engine.start_listed([[index]], draws, 0, Unpacker(source, source._is_tuple)).take()
    return samples_of(source, batch)[0]


def _sizes_of_pictures(batch: Batch) -> dict[str, Any]:
    """For each field that is padded to the batch's largest picture, its rows' own sizes."""
    sizes = {}
    for name in batch:
        if name.endswith("image_size"):
            prefix = name.removesuffix("image_size")
            for own in (prefix[:-1], f"{prefix}image", f"{prefix}mask", f"{prefix}box_masks"):
                if getattr(batch.get(own), "ndim", 0) >= 3:
                    sizes[own] = batch[name]
    return sizes


def rows_of(batch: Batch, copies: bool) -> list[dict[str, Any]]:
    """Each row without its padding."""
    sizes = _sizes_of_pictures(batch)

    def value(name: str, row: int) -> Any:
        own = batch[name][row]
        if isinstance(batch[name], list):
            return copy.deepcopy(own) if copies else own
        if name in batch.lengths:
            length = batch.lengths[name][row]
            own = own[len(own) - length :] if name in batch._padded_left else own[:length]
        if name in sizes:
            height, width = sizes[name][row]
            has_channels_last = own.ndim == 3 and own.shape[2] in (1, 3) and own.shape[0] > 3
            own = own[:height, :width] if has_channels_last else own[..., :height, :width]
        return (own.clone() if hasattr(own, "clone") else own.copy()) if copies else own

    names = [name for name, values in batch.items() if values is not False]
    return [{name: value(name, row) for name in names} for row in range(len(batch.indices))]


def samples_of(source: Source, batch: Batch) -> list[Any]:
    """Copies of the rows, as the source's samples."""
    rows = rows_of(batch, copies=True)
    if source._is_tuple:
        return [(row["image"], int(row["label"])) for row in rows]
    return rows
