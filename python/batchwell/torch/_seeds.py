"""The global generators of `random`, NumPy and torch."""

import contextlib
import ctypes
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch
from torch.utils.data._utils import worker as torch_worker

T = TypeVar("T")

# The words of a Mersenne twister, and its place among them.
_TWISTER_BYTES = 4 * 625
# Calls that read a generator and leave it where it is.
_READERS = {"initial_seed", "get_state", "getstate"}


def generator_for(*place: object) -> random.Random:
    """A generator that depends on nothing but its arguments, in any process."""
    return random.Random(repr(place))


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed & 0xFFFF_FFFF)
    # `torch.manual_seed` would seed every accelerator too, which is slow. A seed must fit a tensor.
    torch.default_generator.manual_seed(seed & (1 << 63) - 1)


def seed_as_pytorch(base_seed: int, worker: int) -> None:
    """Gives a worker the draws that it has under PyTorch's loader."""
    seed_globals(base_seed + worker)
    np.random.seed(torch_worker._generate_state(base_seed, worker))


def _states() -> tuple[Any, ...]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state()


def _restore(states: tuple[Any, ...]) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])
    torch.set_rng_state(states[2])


class OwnGlobals:
    """Lets a dataset or a sampler draw in the trainer's process, and not move its draws."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._own: tuple[Any, ...] | None = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        trainers = _states()
        try:
            if self._own is None:
                seed_globals(self._seed)
            else:
                _restore(self._own)
            yield
        finally:
            self._own = _states()
            _restore(trainers)


class SeededIfNeeded:
    """Seeds samples in the trainer's process, but only those of a dataset that draws.

    Seeding takes longer than a tiny sample does. So the first batch is watched, and if it has no
    use for a generator, the others go unseeded. One that moves a generator after all is made again.
    """

    def __init__(self, must_seed: bool) -> None:
        self._must_seed = must_seed
        self._was_watched = False

    def make(self, make_batch: Callable[[Callable[[int], None] | None], T]) -> T:
        """`make_batch` takes what seeds a sample, if anything does."""
        if self._was_watched and not self._must_seed:
            before = _quick_states()
            try:
                batch = make_batch(None)
                if _quick_states() == before:
                    return batch
            except Exception:
                if _quick_states() == before:
                    raise
            _restore_quick(before)
            self._must_seed = True
        trainers = _states()
        try:
            return make_batch(seed_globals) if self._must_seed else self._watched(make_batch)
        finally:
            _restore(trainers)

    def _watched(self, make_batch: Callable[[Callable[[int], None] | None], T]) -> T:
        if sys.getprofile() is not None or _twister() is None:
            self._must_seed = True
            return make_batch(seed_globals)
        seeded: Any = None

        def on_call(_: Any, event: str, function: Any) -> None:
            if event == "c_call" and function.__name__ in _READERS:
                self._must_seed = True

        def look() -> None:
            sys.setprofile(None)
            if seeded is not None and _quick_states() != seeded:
                self._must_seed = True

        def seed(value: int) -> None:
            nonlocal seeded
            look()
            seed_globals(value)
            if not self._must_seed:
                seeded = _quick_states()
                sys.setprofile(on_call)

        try:
            batch = make_batch(seed)
        finally:
            look()
        self._was_watched = True
        return batch


def _twister() -> int | None:
    """Where NumPy's global generator has its state. A look there is faster than `get_state`."""
    generator = np.random.mtrand._rand._bit_generator  # type: ignore[attr-defined]
    return generator.ctypes.state_address if type(generator) is np.random.MT19937 else None


def _quick_states() -> tuple[Any, bytes, bytes]:
    address, of_torch = _twister(), torch.default_generator.get_state()
    return (
        random.getstate(),
        ctypes.string_at(address, _TWISTER_BYTES) if address else b"",
        ctypes.string_at(of_torch.data_ptr(), of_torch.nbytes),
    )


def _restore_quick(states: tuple[Any, bytes, bytes]) -> None:
    random.setstate(states[0])
    if (words := np.frombuffer(states[1], np.uint32)).size:
        np.random.set_state(("MT19937", words[:-1], int(words[-1]), 0, 0.0))
    torch.set_rng_state(torch.frombuffer(bytearray(states[2]), dtype=torch.uint8))
