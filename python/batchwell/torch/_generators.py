"""The states of random generators as plain data, so that what was drawn can be drawn again."""

from __future__ import annotations

import base64
import contextlib
import random
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

States = dict[str, Any]

#: The modules stand for their own generators.
GLOBALS: Mapping[str, Any] = {
    "torch": torch.default_generator,
    "random": random,
    "numpy": np.random,
}
_KINDS = (torch.Generator, random.Random, np.random.RandomState, np.random.Generator)


def generators_in(parts: Iterable[Any]) -> dict[str, Any]:
    """The generators that objects hold, by names that are the same in every run."""
    return {
        f"{number}.{name}": value
        for number, part in enumerate(parts)
        for name, value in getattr(part, "__dict__", {}).items()
        if isinstance(value, _KINDS) and not isinstance(value, random.SystemRandom)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def state_of(generator: Any) -> Any:
    if isinstance(generator, torch.Generator):
        return base64.b64encode(generator.get_state().numpy().tobytes()).decode()
    if isinstance(generator, np.random.Generator):
        return _plain(generator.bit_generator.state)
    if hasattr(generator, "getstate"):
        version, words, spare = generator.getstate()
        return [version, list(words), spare]
    return _plain(generator.get_state(legacy=False))


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, torch.Generator):
        generator.set_state(torch.frombuffer(bytearray(base64.b64decode(state)), dtype=torch.uint8))
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif hasattr(generator, "setstate"):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    else:
        generator.set_state(state)


def states_of(generators: Mapping[str, Any]) -> States:
    return {name: state_of(generator) for name, generator in generators.items()}


def set_states(generators: Mapping[str, Any], states: Mapping[str, Any]) -> None:
    for name in generators.keys() & states.keys():
        set_state(generators[name], states[name])


class Draws:
    """Notes which generators a pass draws from, and where they stood when it did.

    A *moment* is a time at which it may draw: "begin" when the iterator of the sampler or the
    dataset is made, and "first" at the first batch.
    """

    def __init__(self, generators: Mapping[str, Any], moments: dict[str, States]) -> None:
        self._generators = generators
        #: For each moment, the states before it of the generators that it moved.
        self.moments = moments

    @contextlib.contextmanager
    def at(self, moment: str) -> Iterator[None]:
        """If the moment has been noted already, it draws the same again."""
        if moment in self.moments:
            set_states(self._generators, self.moments[moment])
            yield
            return
        before = states_of(self._generators)
        yield
        after = states_of(self._generators)
        self.moments[moment] = {name: own for name, own in before.items() if own != after[name]}

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Leaves every generator as it found it, if there are moments to draw again."""
        before = states_of(self._generators) if self.moments else {}
        try:
            yield
        finally:
            set_states(self._generators, before)

    def used(self) -> set[str]:
        return {name for states in self.moments.values() for name in states}
