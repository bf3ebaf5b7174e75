"""One pass over an iterable dataset that is written in Python."""

from __future__ import annotations

import collections
from typing import Any

from .._errors import CheckpointError
from .._place import Place
from ._fetch import Begin, NextItems
from ._own_state import has_state
from ._runs import PythonRun, raise_failure
from ._serve import Reply


class IterableRun(PythonRun):
    """Each helper has an iterator of its own, and they give a batch by turns, as in PyTorch.

    One whose dataset has no state of its own is read again up to its place.
    """

    def start(
        self, begins: list[Begin], depth: int, place: Place, done: list[int] | None, in_order: bool
    ) -> None:
        """`done` has each helper's batches so far. Without it, they took turns."""
        lanes = range(len(begins))
        self._in_order = in_order
        self._origin = place
        self._done = done
        self._counts = [
            done[lane] if done and has_state(begins[lane].record) else 0 for lane in lanes
        ]
        self._turns = collections.deque(sorted(lanes, key=self._counts.__getitem__))
        self._unbegun = set(lanes)
        for lane in lanes:
            self._workers.post(begins[lane], lane)
            for _ in range(depth):
                self._workers.post(NextItems(), lane)

    def await_all_begun(self) -> None:
        lanes, self._unbegun = sorted(self._unbegun), set()
        self.await_begun(lanes)

    def _is_behind(self, lane: int) -> bool:
        if self._done is None:
            return sum(self._counts) < self._origin.batches
        return self._counts[lane] < self._done[lane]

    def catch_up(self) -> None:
        while behind := [lane for lane in self._turns if self._is_behind(lane)]:
            self._take_from(behind[0])
        if sum(self._counts) < self._origin.batches:
            self._has_failed = True
            raise CheckpointError(
                f"the state is after batch {self._origin.batches}, but the dataset gives "
                f"{sum(self._counts)}"
            )
        self._turns = collections.deque(
            sorted(self._turns, key=lambda lane: (self._counts[lane], lane))
        )

    def _take_from(self, lane: int) -> Reply:
        if lane in self._unbegun:
            self._unbegun.remove(lane)
            self.await_begun([lane])
        self._turns.remove(lane)
        self._turns.append(lane)
        try:
            reply = self._workers.take(lane)
        except Exception:
            if self._workers.is_usable:
                self._workers.post(NextItems(), lane)
            raise
        if reply.has_batch or reply.failure:
            self._workers.post(NextItems(), lane)
        else:
            self._turns.pop()
        raise_failure(reply)
        self._note(reply, lane)
        self._counts[lane] += reply.has_batch
        return reply

    def _next_lane(self) -> int:
        while not self._in_order:
            lane = self._workers.first_ready(self._turns)
            if lane not in self._unbegun:
                return lane
            self._unbegun.remove(lane)
            self.await_begun([lane])
        return self._turns[0]

    def place(self) -> Place:
        counts = list(self._counts)
        place = self._origin._replace(batches=sum(counts)).adding(lambda: {"done": counts})
        return self.with_records(place)

    def take(self) -> tuple[Any, Place]:
        while self._turns:
            if (reply := self._take_from(self._next_lane())).has_batch:
                return self._finish(reply.packed), self.place()
        raise StopIteration
