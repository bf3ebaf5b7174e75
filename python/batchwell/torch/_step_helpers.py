"""Helpers that run the user's functions on native batches, which come through shared memory."""

from __future__ import annotations

import collections
import functools
import multiprocessing
import socket
import sys
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._batch import Batch
from .._failures import Failure
from .._stacking import stack_now
from .._steps import StepResult, Steps
from ._collate import Stack, is_plain
from ._fetch import Recipe, Samples
from ._helpers import Helpers, HelperSettings
from ._serve import Role
from ._shared import Held, Packed, Reader, Writer, is_borrowed

# One to work on, and one that waits.
_BATCHES_FOR_EACH = 2


class _Work(NamedTuple):
    packed: Packed
    first_samples: list[int]

    def __repr__(self) -> str:
        return f"{self.first_samples} or another of its batch"


class _StepsAsDataset:
    """Lets ordinary helpers run the steps: a key is a whole native batch, a sample its result."""

    def __init__(self, steps: Steps, sockets: list[socket.socket]) -> None:
        self._steps, self._sockets = steps, sockets

    def begin(self, helper: int) -> None:
        self._reader = Reader(self._sockets[helper])

    def __getitem__(self, work: _Work) -> StepResult | Failure:
        batch, seeds = self._reader.unpack(work.packed)
        try:
            return self._steps.run(batch, seeds, functools.partial(_stack_later, batch))
        except Exception as error:
            # It names its sample already.
            return Failure.of(error)


class _Unmoved(NamedTuple):
    """Stands for a field whose rows are still where the trainer put them."""

    name: str


def _are_rows_of(whole: Any, arrays: list[Any]) -> bool:
    if not (is_borrowed(whole) and len(whole) == len(arrays) and type(arrays[0]) is np.ndarray):
        return False
    pairs = zip(whole, arrays, strict=True)
    return all(row.__array_interface__ == own.__array_interface__ for row, own in pairs)


def _stack_later(batch: Batch, arrays: list[Any]) -> Any:
    """Puts stacking off, so that arrays are copied at most once, into the trainer's memory."""
    first = arrays[0]
    for name, whole in batch.items():
        if _are_rows_of(whole, arrays):
            return _Unmoved(name)
    if isinstance(first, np.ndarray):
        can_wait = type(first) is np.ndarray and first.size > 0
    else:
        can_wait = first.numel() > 0 and all(map(is_plain, arrays))
    return Stack(arrays) if can_wait else stack_now(arrays)


def _start_context() -> Any:
    """Forks on Linux unless a start method is set. Python 3.14's default cannot take a lambda."""
    is_unset = multiprocessing.get_start_method(allow_none=True) is None
    can_fork = sys.platform == "linux" and is_unset
    return multiprocessing.get_context("fork") if can_fork else multiprocessing


class StepHelpers:
    def __init__(self, steps: Steps, count: int, timeout: float) -> None:
        pairs = [socket.socketpair() for _ in range(count)]
        # The far ends stay open here too. So a batch can be sent to a helper that has died, and
        # `take` tells of the death.
        weakref.finalize(self, _close, [end for pair in pairs for end in pair]).atexit = False
        self._writers = [Writer(near) for near, _ in pairs]
        dataset = _StepsAsDataset(steps, [far for _, far in pairs])
        recipe = Recipe(dataset, None, False, _as_it_is, dataset.begin, "fail", True)
        settings = HelperSettings(
            count, _start_context(), _BATCHES_FOR_EACH, timeout, is_addressed=True
        )
        roles = [Role(helper, count, helper, False, (0, 1)) for helper in range(count)]
        self._helpers = Helpers(recipe, settings, roles)
        self.depth = count * _BATCHES_FOR_EACH
        self._posted = self._taken = 0
        self._held: collections.deque[Held] = collections.deque()

    @property
    def is_idle(self) -> bool:
        return self._posted == self._taken and self._helpers.is_usable

    def post(self, batch: Batch, seeds: Sequence[int]) -> None:
        lane = self._posted % len(self._writers)
        self._posted += 1
        packed, held = self._writers[lane].pack_and_hold((batch, seeds))
        self._held.append(held)
        work = _Work(packed, batch.indices[:4].tolist())
        self._helpers.post(Samples([work], [0]), lane)

    def take(self) -> StepResult:
        reply = self._helpers.take(self._taken % len(self._writers))
        self._taken += 1
        held = self._held.popleft()
        if reply.failure is not None:
            raise reply.failure.exception()
        made: StepResult | Failure = reply.packed
        if isinstance(made, Failure):
            raise made.exception()
        fields = made.batch if type(made.batch) is dict else {}
        if unmoved := {name: own for name, own in fields.items() if isinstance(own, _Unmoved)}:
            sent, _ = held.unpack()
            fields.update({name: sent[own.name] for name, own in unmoved.items()})
        return made


def _as_it_is(made: Any) -> Any:
    return made


def _close(sockets: list[socket.socket]) -> None:
    for own in sockets:
        own.close()
