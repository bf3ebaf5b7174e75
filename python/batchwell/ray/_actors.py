"""The actors of one loader. Ray places them; this replaces those that are lost."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray import cloudpickle

from .._errors import LoaderTimeout, NotesOnce, note
from .._source import Source
from ._actor import Actor, Answer

# An actor that dies this often with no batch in between is being killed by its work.
MOST_LOSSES = 3
_SECONDS_BEFORE_NOTE = 30

_LOSSES = (
    ray.exceptions.RayActorError,
    ray.exceptions.ObjectLostError,
    ray.exceptions.OutOfMemoryError,
)


class ActorLost(Exception):
    """An actor has died, and another is taking its place."""


class Actors:
    """There is one for each of `settings`. An actor is *placed* once Ray has found room for it."""

    def __init__(
        self,
        source: Source,
        settings: Sequence[dict[str, Any]],
        options: dict[str, Any],
        placement_timeout: float,
    ) -> None:
        # Large arrays are then sent to each machine once.
        self._source = ray.put(cloudpickle.dumps(source))
        self._settings, self._options = settings, options
        self._placement_timeout = placement_timeout
        self._class = ray.remote(Actor)
        self._unplaced: dict[int, Any] = {}
        self._losses = [0] * len(settings)
        self._notes = NotesOnce()
        self.handles = [self._start(number) for number in range(len(settings))]

    def __len__(self) -> int:
        return len(self.handles)

    def _start(self, number: int) -> Any:
        handle = self._class.options(**self._options).remote()
        self._unplaced[number] = handle.is_placed.remote()
        handle.open.remote(self._source, self._settings[number])
        return handle

    def _wait_until_placed(self, number: int) -> None:
        placed, start = self._unplaced[number], time.monotonic()
        waiting = f"Ray has found no room for actor {number + 1} of {len(self)} ({self._options})"
        if not ray.wait([placed], timeout=min(_SECONDS_BEFORE_NOTE, self._placement_timeout))[0]:
            left = self._placement_timeout - (time.monotonic() - start)
            if left > 0:
                note(f"{waiting} so far")
            if left <= 0 or not ray.wait([placed], timeout=left)[0]:
                raise LoaderTimeout(
                    f"{waiting} within {self._placement_timeout:g} s; lower `workers` or "
                    "`threads`, add machines, or raise `placement_timeout`"
                )
        del self._unplaced[number]

    def get(self, number: int, handle: Any, asked: Any) -> Any:
        """The answer to what was asked of an actor, which had this handle then."""
        if handle is not self.handles[number]:
            raise ActorLost
        if number in self._unplaced:
            self._wait_until_placed(number)
        try:
            answer: Answer = ray.get(asked)
        except _LOSSES as cause:
            self._replace(number, cause)
            raise ActorLost from cause
        self._notes.tell(answer.notes)
        if answer.failure is not None:
            raise answer.failure.exception()
        return answer.value

    def _replace(self, number: int, cause: Exception) -> None:
        ray.kill(self.handles[number])
        self.handles[number] = self._start(number)
        self._losses[number] += 1
        if self._losses[number] >= MOST_LOSSES:
            self._losses[number] = 0
            raise RuntimeError(
                f"actor {number + 1} of {len(self)} has died {MOST_LOSSES} times before its next "
                "batch; a sample may be crashing it, or its machine may be out of memory"
            ) from cause

    def note_batch_from(self, number: int) -> None:
        self._losses[number] = 0

    def ask(self, question: Callable[[Any], Any], count: int | None = None) -> list[Any]:
        """The answers of all the actors, or of the first few."""
        while True:
            asked = [(handle, question(handle)) for handle in self.handles[:count]]
            try:
                return [self.get(number, *own) for number, own in enumerate(asked)]
            except ActorLost:
                continue

    def close(self) -> None:
        for handle in self.handles:
            ray.kill(handle)
