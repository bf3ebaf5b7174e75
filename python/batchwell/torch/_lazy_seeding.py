"""Seeds samples in the trainer's process, but only in the generators that they draw from.

Seeding takes longer than a tiny sample does. So a loader's first batch is seeded in full, and
watched. Later ones leave out the generators that it had no use for. A batch that moves one of
those after all is made again, so the bytes are always those of full seeding.
"""

from __future__ import annotations

import ctypes
import random
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from ._fetch import Seeder
from ._seeds import seed_globals, seed_numpy, seed_torch

T = TypeVar("T")

# The words of a Mersenne twister, and its place among them.
_Twister = ctypes.c_char * (4 * 625)
# Calls that read a generator and leave it where it is.
_READERS = {"initial_seed", "get_state", "getstate"}
_numpy_generator = np.random.get_bit_generator  # type: ignore[attr-defined]


class _Generator(NamedTuple):
    seed: Callable[[int], None]
    save: Callable[[], Any]
    restore: Callable[[Any], Any]
    #: Its state as bytes, and the way back to those. `save` is too slow to call for each batch.
    look: Callable[[], bytes]
    undo: Callable[[bytes], Any]


def _of_random() -> _Generator:
    own = random.random.__self__  # type: ignore[attr-defined]
    # In CPython, its place and its words follow the object's header.
    memory = _Twister.from_address(id(own) + object.__basicsize__)

    def state_in(seen: bytes) -> tuple[int, ...]:
        place, *words = np.frombuffer(seen, np.uint32).tolist()
        return (*words, place)

    def undo(seen: bytes) -> None:
        random.setstate((own.VERSION, state_in(seen), None))

    is_found = state_in(memory.raw) == random.getstate()[1]
    look = (lambda: memory.raw) if is_found else _unseen
    return _Generator(random.seed, random.getstate, random.setstate, look, undo)


def _of_numpy() -> _Generator:
    own = _numpy_generator()

    def undo(seen: bytes) -> None:
        words = np.frombuffer(seen, np.uint32)
        np.random.set_state(("MT19937", words[:-1], int(words[-1]), 0, 0.0))

    def look() -> bytes:
        # Naming `own` keeps that memory alive.
        return memory.raw if _numpy_generator() is own else b""

    is_found = type(own) is np.random.MT19937
    memory: Any = is_found and _Twister.from_address(own.ctypes.state_address)
    save = lambda: np.random.get_state(legacy=False)  # noqa: E731
    return _Generator(seed_numpy, save, np.random.set_state, look if is_found else _unseen, undo)


def _of_torch() -> _Generator:
    own = torch.default_generator
    memory_at = (ctypes.c_char * own.get_state().nbytes).from_address

    def look() -> bytes:
        state = own.get_state()
        return memory_at(state.data_ptr()).raw

    def undo(seen: bytes) -> None:
        own.set_state(torch.frombuffer(bytearray(seen), dtype=torch.uint8))

    return _Generator(seed_torch, own.get_state, own.set_state, look, undo)


def _unseen() -> bytes:
    """Stands for the look at a generator that must always be seeded."""
    return b""


class LazySeeding:
    def __init__(self, must_seed: bool) -> None:
        self._seeded = [_of_random(), _of_numpy(), _of_torch()]
        self._unseeded: list[_Generator] = []
        self._looks: list[Callable[[], bytes]] = []
        self._seeder: Seeder = seed_globals
        self._is_settled = must_seed

    def make(self, fetch: Callable[[Any, Seeder], T], job: Any) -> T:
        if not self._is_settled and sys.getprofile() is None:
            return self._watched(fetch, job)
        before = [look() for look in self._looks]
        try:
            batch = self._aside(fetch, job, self._seeder) if self._seeded else fetch(job, None)
            if before == [look() for look in self._looks]:
                return batch
        except Exception:
            if before == [look() for look in self._looks]:
                raise
        moved = []
        for generator, seen in zip(self._unseeded, before, strict=True):
            if generator.look() != seen:
                generator.undo(seen)
                moved.append(generator)
        self._settle([*self._seeded, *moved])
        return self.make(fetch, job)

    def _aside(self, fetch: Callable[[Any, Seeder], T], job: Any, seeder: Seeder) -> T:
        trainers = [generator.save() for generator in self._seeded]
        try:
            return fetch(job, seeder)
        finally:
            for generator, state in zip(self._seeded, trainers, strict=True):
                generator.restore(state)

    def _settle(self, needed: list[_Generator]) -> None:
        self._unseeded = [one for one in self._seeded + self._unseeded if one not in needed]
        self._seeded, self._is_settled = needed, True
        self._looks = [generator.look for generator in self._unseeded]
        seeds = [generator.seed for generator in needed]

        def seed_each(value: int) -> None:
            for seed in seeds:
                seed(value)

        self._seeder = seeds[0] if len(seeds) == 1 else seed_each

    def _watched(self, fetch: Callable[[Any, Seeder], T], job: Any) -> T:
        everything = self._seeded
        needed = {one for one in everything if one.look is _unseen}
        seen: dict[_Generator, bytes] = {}

        def on_call(_: Any, event: str, function: Any) -> None:
            if event == "c_call" and function.__name__ in _READERS:
                needed.update(everything)

        def stop_watching() -> None:
            sys.setprofile(None)
            needed.update(one for one, state in seen.items() if one.look() != state)

        def seed_and_watch(value: int) -> None:
            stop_watching()
            seed_globals(value)
            seen.update({one: one.look() for one in everything})
            sys.setprofile(on_call)

        def fetch_and_stop(job: Any, seeder: Seeder) -> T:
            try:
                return fetch(job, seeder)
            finally:
                stop_watching()

        batch = self._aside(fetch_and_stop, job, seed_and_watch)
        self._settle([one for one in everything if one in needed])
        return batch
