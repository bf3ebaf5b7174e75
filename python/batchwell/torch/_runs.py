"""One pass over a dataset that is written in Python."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from .._errors import CheckpointError
from .._place import Place
from ._failures import Budget
from ._fetch import Fetcher, NextItems, Recipe, Samples
from ._orders import Jobs
from ._seeds import OwnGlobals
from ._serve import Reply


class Workers(Protocol):
    """`Helpers`, or `InPlace`."""

    @property
    def is_usable(self) -> bool: ...
    def post(self, job: Samples | NextItems, helper: int = 0) -> None: ...
    def take(self) -> Reply: ...


class InPlace:
    """Does each job in the trainer's process, when its result is asked for."""

    is_usable = True

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self._fetcher = Fetcher(recipe, lambda _: None, seeds=True)
        self._jobs: collections.deque[Samples | NextItems] = collections.deque()
        self._globals = OwnGlobals(seed)

    def post(self, job: Samples | NextItems, helper: int = 0) -> None:
        self._jobs.append(job)

    def take(self) -> Reply:
        try:
            with self._globals.in_use():
                return Reply(0, *self._fetcher.fetch(self._jobs.popleft()), None)
        except StopIteration as error:
            raise _stray(error) from error


def _stray(error: StopIteration) -> RuntimeError:
    """Left as it is, it would end the epoch in silence."""
    return RuntimeError(f"StopIteration was raised in {error}")


def _raise_failure(reply: Reply) -> None:
    if reply.failure is not None:
        error = reply.failure.exception()
        if isinstance(error, StopIteration):
            raise _stray(error) from error
        raise error


class _Run:
    """As in PyTorch, a pass can go on to the next batch after one has raised."""

    def __init__(self, workers: Workers, finish: Callable[[Any], Any]) -> None:
        self._workers = workers
        self._finish = finish
        self._has_failed = False

    @property
    def is_over(self) -> bool:
        return self._has_failed or not self._workers.is_usable


class MapRun(_Run):
    def __init__(
        self, workers: Workers, finish: Callable[[Any], Any], jobs: Jobs, depth: int, budget: Budget
    ) -> None:
        super().__init__(workers, finish)
        self._jobs = jobs
        self._depth = depth
        self._budget = budget
        # Each job's rows and the place after it, or else what the sampler raised in its turn.
        self._posted: collections.deque[tuple[int, Place] | Exception] = collections.deque()

    def _top_up(self, depth: int) -> None:
        try:
            while len(self._posted) < depth and (planned := next(self._jobs, None)):
                job, place = planned
                self._workers.post(job)
                self._posted.append((len(job.keys), place))
        except Exception as error:
            self._jobs = iter(())
            self._posted.append(error)

    def take(self) -> tuple[Any, Place]:
        while True:
            self._top_up(max(self._depth, 1))
            if not self._posted:
                raise StopIteration
            posted = self._posted.popleft()
            if isinstance(posted, Exception):
                self._has_failed = True
                raise posted
            rows, place = posted
            reply = self._workers.take()
            self._top_up(self._depth)
            _raise_failure(reply)
            self._has_failed = True
            self._budget.spend(rows, reply.bad)
            self._has_failed = False
            if reply.has_batch:
                return self._finish(reply.packed), place


class IterableRun(_Run):
    """Each helper has an iterator of its own, and they give a batch by turns, as in PyTorch."""

    def __init__(
        self,
        workers: Workers,
        finish: Callable[[Any], Any],
        seeds: list[int],
        depth: int,
        start: Place,
    ) -> None:
        super().__init__(workers, finish)
        self._place = start._replace(batches=0)
        self._to_skip = start.batches
        self._turns: collections.deque[int] = collections.deque()
        self._ended: set[int] = set()
        for round in range(depth):
            for helper, seed in enumerate(seeds):
                self._post(NextItems(seed if round == 0 else None), helper)

    def _post(self, job: NextItems, helper: int) -> None:
        self._workers.post(job, helper)
        self._turns.append(helper)

    def _replies(self) -> Iterator[Reply]:
        while self._turns:
            helper = self._turns.popleft()
            try:
                reply = self._workers.take()
            except Exception:
                if self._workers.is_usable:
                    self._post(NextItems(None), helper)
                raise
            if helper in self._ended or not (reply.has_batch or reply.failure):
                self._ended.add(helper)
            else:
                self._post(NextItems(None), helper)
                yield reply

    def take(self) -> tuple[Any, Place]:
        for reply in self._replies():
            _raise_failure(reply)
            self._place = self._place._replace(batches=self._place.batches + 1)
            if self._place.batches > self._to_skip:
                return self._finish(reply.packed), self._place
        if self._place.batches < self._to_skip:
            self._has_failed = True
            raise CheckpointError(
                f"the state is after batch {self._to_skip}, but the dataset gives "
                f"{self._place.batches}"
            )
        raise StopIteration
