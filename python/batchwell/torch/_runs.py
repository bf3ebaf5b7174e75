"""One pass over a dataset that is written in Python."""

from __future__ import annotations

import collections
import copy
import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from .._errors import CheckpointError
from .._place import Place
from ._failures import Budget
from ._fetch import Begin, Fetcher, Job, NextItems, Recipe, Samples
from ._orders import Jobs
from ._own_state import Record, has_state, is_stateful
from ._seeds import OwnGlobals, SeededIfNeeded
from ._serve import Reply


class Workers(Protocol):
    """`Helpers`, or `InPlace`."""

    awaited: list[int]

    @property
    def is_usable(self) -> bool: ...
    def post(self, job: Job, lane: int = 0) -> None: ...
    def take(self, lane: int = 0) -> Reply: ...
    def first_ready(self, lanes: Sequence[int]) -> int: ...


Around = Callable[[Job], AbstractContextManager[None]]


class InPlace:
    """Does each job in the trainer's process, when its result is asked for."""

    is_usable = True

    def __init__(self, recipe: Recipe, around: Around) -> None:
        """`around` gives an iterable dataset the generators that it is to draw from."""
        self._fetcher = Fetcher(recipe, None)
        self._jobs: collections.deque[Job] = collections.deque()
        self._around = around
        self._seeding = SeededIfNeeded(must_seed=is_stateful(recipe.dataset))
        self.awaited = [0]

    def post(self, job: Job, lane: int = 0) -> None:
        self._jobs.append(job)

    def first_ready(self, lanes: Sequence[int]) -> int:
        return 0

    def take(self, lane: int = 0) -> Reply:
        job = self._jobs.popleft()
        try:
            if isinstance(job, Samples):
                fetched = self._seeding.make(functools.partial(self._fetcher.fetch, job))
            else:
                with self._around(job):
                    fetched = self._fetcher.fetch(job, None)
            return Reply(0, *fetched, self._fetcher.record())
        except StopIteration as error:
            raise _stray(error) from error


def in_own_globals(seed: int) -> Around:
    own = OwnGlobals(seed)
    return lambda _: own.in_use()


def in_programs_globals(draws: Any) -> Around:
    """Notes where the generators stood for the iterator and for its first batch."""
    moments = ["first", "begin"]
    return lambda _: draws.at(moments.pop()) if moments else nullcontext()


def _stray(error: StopIteration) -> RuntimeError:
    """Left as it is, it would end the epoch in silence."""
    return RuntimeError(f"StopIteration was raised in {error}")


def _raise_failure(reply: Reply) -> None:
    if reply.failure is not None:
        error = reply.failure.exception()
        if isinstance(error, StopIteration):
            raise _stray(error) from error
        raise error


class PythonRun:
    """As in PyTorch, a pass can go on to the next batch after one has raised."""

    #: The place before its first batch, unless it goes on from another.
    first_place: Place | None = None

    def __init__(
        self, workers: Workers, finish: Callable[[Any], Any], records: list[Record]
    ) -> None:
        """It keeps `records` up to date, if there are any."""
        self._workers = workers
        self._finish = finish
        self._records = records
        self._has_failed = False

    @property
    def is_over(self) -> bool:
        return self._has_failed or not self._workers.is_usable

    def _note(self, reply: Reply, lane: int) -> None:
        if reply.record and self._records:
            self._records[lane] = {**self._records[lane], **reply.record}

    def await_begun(self, lanes: Sequence[int]) -> None:
        for lane in lanes:
            reply = self._workers.take(lane)
            self._has_failed = reply.failure is not None
            _raise_failure(reply)
            self._records[lane] = without_earlier(self._records[lane])
            self._note(reply, lane)

    def with_records(self, place: Place) -> Place:
        if not self._records:
            return place
        records = list(self._records)
        return place.adding(lambda: {"workers": copy.deepcopy(records)})


def without_earlier(record: Record) -> Record:
    return {name: value for name, value in record.items() if name != "earlier_iterator"}


class _Posted:
    """A job that was handed out, or else what the sampler raised in its turn."""

    __slots__ = ("lane", "rows", "place", "is_done")

    def __init__(self, lane: int, rows: int, place: Place | Exception) -> None:
        self.lane, self.rows, self.place, self.is_done = lane, rows, place, False


class MapRun(PythonRun):
    def start(self, jobs: Jobs, place: Place, depth: int, budget: Budget, in_order: bool) -> None:
        # The last place up to which all is done.
        self._place = place
        self._jobs = jobs
        self._depth = depth
        self._budget = budget
        self._in_order = in_order
        self._posted: collections.deque[_Posted] = collections.deque()
        self._unanswered = 0
        self._top_up(depth)

    def _lane_for(self, place: Place) -> int:
        awaited = self._workers.awaited
        if self._in_order:
            return (place.batches - 1) % len(awaited)
        return awaited.index(min(awaited))

    def _top_up(self, depth: int) -> None:
        try:
            while self._unanswered < depth and (planned := next(self._jobs, None)):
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
            self._top_up(self._depth or 1)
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
            if self._depth:
                self._top_up(self._depth)
            _raise_failure(reply)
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
        _raise_failure(reply)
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
