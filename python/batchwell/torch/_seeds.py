"""The global generators of `random`, NumPy and torch."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import worker as torch_worker


def generator_for(*parts: object) -> random.Random:
    """A generator that depends on nothing but its arguments, in any process."""
    return random.Random(repr(parts))


def draw_seed(generator: torch.Generator | None) -> int:
    return int(torch.empty((), dtype=torch.int64).random_(generator=generator).item())


def seed_globals(seed: int) -> None:
    random.seed(seed)
    seed_numpy(seed)
    seed_torch(seed)


def seed_numpy(seed: int) -> None:
    np.random.seed(seed & 0xFFFF_FFFF)


def seed_torch(seed: int) -> None:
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
