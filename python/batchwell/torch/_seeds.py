"""The global generators of `random`, NumPy and torch."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch


def generator_for(*place: object) -> random.Random:
    """A generator that depends on nothing but its arguments, in any process."""
    return random.Random(repr(place))


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed & 0xFFFF_FFFF)
    # `torch.manual_seed` would seed every accelerator too, which is slow.
    torch.default_generator.manual_seed(seed)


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
