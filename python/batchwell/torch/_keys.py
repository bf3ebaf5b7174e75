"""Reads the keys of each batch from a loader's sampler."""

from __future__ import annotations

import inspect
import itertools
from typing import Any

import torch
from torch.utils.data import BatchSampler

from . import _own_state
from ._own_state import Record

_LONGEST_CHAIN = 16


def chain_of(sampler: Any) -> list[Any]:
    """A sampler and those inside it, from the outside in."""
    chain: list[Any] = []
    while sampler is not None and len(chain) < _LONGEST_CHAIN:
        chain.append(sampler)
        own = getattr(sampler, "__dict__", {})
        # Lightning keeps the sampler that it shards in a dataset.
        inner = [own.get(name) for name in ("batch_sampler", "_batch_sampler", "sampler")]
        inner.append(getattr(own.get("dataset"), "__dict__", {}).get("_sampler"))
        sampler = next((one for one in inner if one is not None), None)
    return chain


def epochs_of(chain: list[Any]) -> list[int | None]:
    epochs = (getattr(part, "__dict__", {}).get("epoch") for part in chain)
    return [epoch if type(epoch) is int else None for epoch in epochs]


def set_epochs(chain: list[Any], epochs: list[int | None]) -> None:
    for part, own, epoch in zip(chain, epochs_of(chain), epochs, strict=False):
        if own is not None and epoch is not None and own != epoch:
            if hasattr(part, "set_epoch"):
                part.set_epoch(epoch)
            else:
                part.epoch = epoch


def save_chain(chain: list[Any]) -> list[Record]:
    return [_own_state.save(part, None, "sampler") for part in chain]


def load_chain(chain: list[Any], records: list[Record]) -> None:
    for part, record in zip(chain, records, strict=False):
        _own_state.load(part, record, "sampler")


class KeyReader:
    """One pass over a sampler. Without batching, each key is a batch of one."""

    def __init__(self, sampler: Any, is_batched: bool, saved: Record | None = None) -> None:
        """With `saved`, it goes on from what `save` gave."""
        # Only by batching here can the state of the inner sampler's iterator be had.
        self._batcher = sampler if type(sampler) is BatchSampler else None
        self._source = sampler if self._batcher is None else sampler.sampler
        self._is_batched = is_batched
        self._iterator: Any = None
        self._is_stateful = False
        _own_state.load(self._source, saved or {}, "sampler")
        if saved or self._batcher is None:
            self._open()
            _own_state.load(self._iterator, saved or {}, "iterator")

    def _open(self) -> None:
        self._iterator = iter(self._source)
        self._is_stateful = any(map(_own_state.is_stateful, (self._source, self._iterator)))

    @property
    def is_lazy(self) -> bool:
        """Whether the sampler does nothing until its first keys are asked for."""
        return self._iterator is None or inspect.isgenerator(self._iterator)

    def next(self) -> list[Any] | None:
        """None at the end."""
        if self._iterator is None:
            self._open()
        if self._batcher is not None:
            keys = list(itertools.islice(self._iterator, self._batcher.batch_size))
            if len(keys) < (self._batcher.batch_size if self._batcher.drop_last else 1):
                return None
        else:
            try:
                keys = next(self._iterator)
            except StopIteration:
                return None
        keys = list(keys) if self._is_batched else [keys]
        if keys and type(keys[0]) is torch.Tensor:
            # A view would be pickled with all of the tensor that it is a part of.
            return [key.clone() if isinstance(key, torch.Tensor) else key for key in keys]
        return keys

    def save(self) -> Record | None:
        """None unless the sampler keeps its own place."""
        if not self._is_stateful:
            return None
        return _own_state.save(self._source, self._iterator, "sampler")
