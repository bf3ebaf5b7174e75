"""One pass over a map-style dataset that is written in Python."""

from __future__ import annotations

import collections
from typing import Any

from .._failures import BadSampleBudget, stray_stop
from .._place import Place
from ._helpers import Helpers
from ._runs import InPlace, PythonRun, raise_failure
from ._seeded_orders import Jobs


class _Posted:
    """A job that was handed out, or else what the sampler raised in its turn."""

    __slots__ = ("lane", "rows", "place", "is_done")

    def __init__(self, lane: int, rows: int, place: Place | Exception) -> None:
        self.lane, self.rows, self.place, self.is_done = lane, rows, place, False


class MapRun(PythonRun):
    """A pass with helpers. It keeps `depth` jobs in flight."""

    _workers: Helpers

    def start(
        self, jobs: Jobs, place: Place, depth: int, budget: BadSampleBudget, in_order: bool
    ) -> None:
        # The last place up to which all is done.
        self._place = place
        self._jobs = jobs
        self._depth = depth
        self._budget = budget
        self._in_order = in_order
        self._posted: collections.deque[_Posted] = collections.deque()
        self._unanswered = 0
        self._top_up()

    def _lane_for(self, place: Place) -> int:
        awaited = self._workers.awaited
        if self._in_order:
            return (place.batches - 1) % len(awaited)
        return awaited.index(min(awaited))

    def _top_up(self) -> None:
        try:
            while self._unanswered < self._depth and (planned := next(self._jobs, None)):
                job, place = planned
                lane = self._lane_for(place)
                self._workers.post(job, lane)
                self._posted.append(_Posted(lane, len(job.keys), place))
                self._unanswered += 1
        except Exception as error:
            self._jobs = iter(())
            self._posted.append(_Posted(0, 0, error))

    def _next_answered(self) -> _Posted:
        first = self._posted[0]
        if self._in_order or isinstance(first.place, Exception):
            return first
        waiting = [one for one in self._posted if not one.is_done and isinstance(one.place, Place)]
        lane = self._workers.first_ready([one.lane for one in waiting])
        return next(one for one in waiting if one.lane == lane)

    def _mark_done(self, posted: _Posted) -> None:
        posted.is_done = True
        self._unanswered -= 1
        while self._posted and self._posted[0].is_done:
            self._place = self._posted.popleft().place  # type: ignore[assignment]

    def take(self) -> tuple[Any, Place]:
        while True:
            self._top_up()
            if not self._posted:
                raise StopIteration
            posted = self._next_answered()
            if isinstance(posted.place, Exception):
                self._has_failed = True
                raise posted.place
            try:
                reply = self._workers.take(posted.lane)
            finally:
                self._mark_done(posted)
            self._top_up()
            raise_failure(reply)
            self._note(reply, posted.lane)
            self._has_failed = True
            self._budget.spend(posted.rows, reply.bad)
            self._has_failed = False
            if reply.has_batch:
                return self._finish(reply.packed), self.with_records(self._with_later(self._place))

    def _with_later(self, place: Place) -> Place:
        if self._in_order:
            return place
        later = [one.place.batches for one in self._posted if one.is_done]  # type: ignore[union-attr]
        return with_also_done(place, later)


class InPlaceMapRun(PythonRun):
    """A pass with `num_workers=0`. It has no queue, which would take longer than a tiny batch."""

    _workers: InPlace

    def start(self, jobs: Jobs, budget: BadSampleBudget) -> None:
        self._jobs, self._budget = jobs, budget
        self._make, self._fetch = self._workers.seeding.make, self._workers.fetcher.fetch

    def take(self) -> tuple[Any, Place]:
        self._has_failed = True
        for job, place in self._jobs:
            self._has_failed = False
            try:
                batch, has_batch, bad = self._make(self._fetch, job)
            except StopIteration as error:
                raise stray_stop(error) from error
            self._has_failed = True
            if bad or self._budget.is_in_use:
                self._budget.spend(len(job.keys), bad)
            if self._records:
                self._records[0] = {**self._records[0], **(self._workers.fetcher.record() or {})}
                place = self.with_records(place)
            if has_batch:
                self._has_failed = False
                return self._finish(batch), place
        raise StopIteration


def with_also_done(place: Place, numbers: list[int]) -> Place:
    """Out of order, some batches after a place may have been handed out already."""
    if not numbers:
        return place
    return place.adding(
        lambda: {"also_done": sorted({*place.saved().get("also_done", ()), *numbers})}
    )


def without_done(jobs: Jobs, numbers: list[int]) -> Jobs:
    for job, place in jobs:
        if place.batches not in numbers:
            yield job, with_also_done(place, [later for later in numbers if later > place.batches])
