"""One pass, whose batches come from the actors by turns."""

from __future__ import annotations

import collections
import contextlib
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any, cast

import ray

from .. import _native
from .._errors import CheckpointError, DataError
from .._failures import Failure
from .._place import Place
from ._actor import SentBatch
from ._actors import ActorLost, Actors

# While one answer of an actor's is on its way, it is asked for the next.
_ASKED_AHEAD = 2
_keys = itertools.count()


class JoinedCheckpoints:
    """The checkpoints of some actors as one. They are joined only if someone saves them."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = list(texts)

    def to_json(self) -> str:
        return _native.Checkpoint.from_json(self._texts).to_json()


class RayRun:
    """Takes a batch from each actor in turn. If one is lost, all begin again from the place.

    With `has_shards`, each actor is a rank of the elastic order. Otherwise all follow one order.
    `finish` takes a batch and the seconds that were waited for it. It gives a tuple of what the
    trainer gets, since that may be None itself, or None if the batch is left out.
    """

    is_over = True

    def __init__(
        self,
        actors: Actors,
        has_shards: bool,
        start: Place,
        finish: Callable[[SentBatch, float], tuple[Any] | None],
    ) -> None:
        self._actors, self._has_shards, self._finish = actors, has_shards, finish
        self._place = start
        self._handles: list[Any] = []
        self._key = next(_keys)
        self._has_begun = False

    def _begin(self) -> None:
        """All actors begin at the place after the last batch that was handed out."""
        self._end()
        place, count = self._place, len(self._actors)
        self._key, self._handles = next(_keys), list(self._actors.handles)
        saved = place.saved()
        self._turn = saved.get("next_actor", 0) if saved.get("actors") == count else 0
        after = place.checkpoint and place.checkpoint.to_json()
        turns = [(0, 1) if self._has_shards else (number, count) for number in range(count)]
        asked = [
            handle.begin.remote(self._key, place.epoch, after, turn)
            for handle, turn in zip(self._handles, turns, strict=True)
        ]
        self._asked = {
            number: collections.deque(
                handle.take.remote(self._key, ahead == 0) for ahead in range(_ASKED_AHEAD)
            )
            for number, handle in enumerate(self._handles)
        }
        self._received: list[list[SentBatch | Failure | None]] = [[] for _ in self._handles]
        begun = [self._actors.get(n, self._handles[n], own) for n, own in enumerate(asked)]
        self._checkpoints = [own.checkpoint for own in begun]
        try:
            JoinedCheckpoints(self._checkpoints).to_json()
        except CheckpointError:
            raise DataError(
                "the actors have opened different data; each machine needs the same files at the "
                "same path"
            ) from None
        if (epoch := min(own.epoch for own in begun)) != place.epoch:
            self._place = place._replace(epoch=epoch, batches=0)
        self._has_begun = True

    def _next_of(self, number: int) -> SentBatch | None:
        handle, asked = self._handles[number], self._asked[number]
        if not self._received[number]:
            self._received[number] = self._actors.get(number, handle, asked.popleft())
            asked.append(handle.take.remote(self._key))
        made = self._received[number].pop(0)
        if isinstance(made, Failure):
            raise made.exception()
        return made

    def _next(self) -> SentBatch:
        while self._asked:
            number = self._turn
            made = self._next_of(number) if number in self._asked else None
            self._turn = (number + 1) % len(self._handles)
            if made is not None:
                self._actors.note_batch_from(number)
                self._checkpoints[number] = made.checkpoint
                return made
            self._asked.pop(number, None)
        raise StopIteration

    def take(self) -> tuple[Any, Place]:
        while True:
            start = time.perf_counter()
            try:
                if not self._has_begun:
                    self._begin()
                made = self._next()
            except ActorLost:
                self._has_begun = False
                continue
            self._move_past(made)
            if (finished := self._finish(made, time.perf_counter() - start)) is not None:
                return finished[0], self._place

    def _move_past(self, made: SentBatch) -> None:
        texts, replay = [made.checkpoint], None
        if self._has_shards:
            texts = self._checkpoints
            replay = {"actors": len(texts), "next_actor": self._turn}
        checkpoint = cast(_native.Checkpoint, JoinedCheckpoints(texts))
        self._place = Place(self._place.epoch, self._place.batches + 1, checkpoint, replay)

    def _end(self) -> None:
        for handle in self._handles:
            handle.end.remote(self._key)
        self._handles = []

    def __del__(self) -> None:
        # Ray, or Python itself, may be shutting down. Asking an actor would then start a new Ray.
        with contextlib.suppress(Exception):
            if ray.is_initialized():
                self._end()
