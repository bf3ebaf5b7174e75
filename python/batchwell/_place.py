"""A place in a run, and its stored form."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _native
from ._errors import CheckpointError

# Format 2 is for orders that PyTorch draws, and for the states of a dataset or a sampler.
FORMATS = (1, 2)
_KEYS_OF_FORMAT_2 = {"generators", "workers", "sampler", "samplers", "also_done"}

State = Mapping[str, Any]


class Place(NamedTuple):
    epoch: int
    #: How many of the epoch's batches were handed out.
    batches: int = 0
    #: The crate's checkpoint, if the engine chose the order.
    checkpoint: _native.Checkpoint | None = None
    #: Plain data by which an order that Python code chose is found again and checked.
    #: It may be a function, so that the data is made only if the place is saved.
    replay: Mapping[str, Any] | Callable[[], Mapping[str, Any]] | None = None
    #: Whether the pass has told the trainer that the epoch is over.
    is_finished: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return read_state, (self.to_state(),)

    def saved(self) -> dict[str, Any]:
        """The data of `replay`."""
        return dict(self.replay() if callable(self.replay) else self.replay or {})

    def adding(self, more: Callable[[], Mapping[str, Any]]) -> Place:
        """The same place, with more in its `replay`."""
        return self._replace(replay=lambda: {**self.saved(), **more()})

    def require_engine_order(self) -> None:
        """The engine can go on only from its own checkpoint, or from the start of an epoch."""
        if self.checkpoint is None and self.batches > 0:
            raise CheckpointError("the state is of a loader whose order Python code chose")

    def to_state(self) -> dict[str, Any]:
        replay = self.saved()
        return {
            "batchwell_state": 2 if _KEYS_OF_FORMAT_2 & replay.keys() else 1,
            "epoch": self.epoch,
            "batches": self.batches,
            "finished": self.is_finished,
            "checkpoint": self.checkpoint and json.loads(self.checkpoint.to_json()),
            "replay": replay or None,
        }


def read_state(state: State | Sequence[State]) -> Place:
    """The place of one rank's state, or of those of all the ranks."""
    states = list(state) if isinstance(state, list | tuple) else [state]
    if not states or not all(
        isinstance(one, Mapping) and "batchwell_state" in one for one in states
    ):
        raise CheckpointError("this is not what `state_dict` gives, nor a list of such")
    try:
        return _merged(states)
    except (KeyError, TypeError) as cause:
        raise CheckpointError(f"the state is damaged: {cause!r}") from None


def _merged(states: Sequence[Any]) -> Place:
    for state in states:
        if state["batchwell_state"] not in FORMATS:
            raise CheckpointError(
                f"the state has format {state['batchwell_state']!r}, and this release reads up "
                f"to {FORMATS[-1]}; upgrade batchwell"
            )
        if not all(type(state[name]) is int and state[name] >= 0 for name in ("epoch", "batches")):
            raise CheckpointError("the state is damaged: its epoch or its batches are no count")
    texts = [json.dumps(state["checkpoint"]) for state in states if state["checkpoint"] is not None]
    steps = {(state["epoch"], state["batches"]) for state in states}
    if len(texts) < len(states) and len(steps) > 1:
        raise CheckpointError("the states are of different steps")
    first = min(states, key=lambda state: (state["epoch"], state["finished"], state["batches"]))
    checkpoint = _native.Checkpoint.from_json(texts) if texts else None
    return Place(first["epoch"], first["batches"], checkpoint, first["replay"], first["finished"])
