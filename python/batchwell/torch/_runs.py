"""What all passes over a dataset that is written in Python share."""

from __future__ import annotations

import collections
import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from .._failures import stray_stop
from .._place import Place
from ._fetch import Fetcher, Job, Recipe
from ._helpers import Helpers
from ._lazy_seeding import LazySeeding
from ._own_state import Record
from ._serve import Reply

Around = Callable[[], AbstractContextManager[None]]


class InPlace:
    """Does each job in the trainer's process, when its result is asked for."""

    is_usable = True

    def __init__(self, recipe: Recipe, around: Around, seeding: LazySeeding) -> None:
        """`around` gives an iterable dataset the generators that it is to draw from."""
        self.fetcher = Fetcher(recipe, None)
        self._jobs: collections.deque[Job] = collections.deque()
        self._around = around
        self.seeding = seeding

    def post(self, job: Job, lane: int = 0) -> None:
        self._jobs.append(job)

    def first_ready(self, lanes: Sequence[int]) -> int:
        return 0

    def take(self, lane: int = 0) -> Reply:
        job = self._jobs.popleft()
        try:
            with self._around():
                fetched = self.fetcher.fetch(job, None)
            return Reply(0, *fetched, self.fetcher.record())
        except StopIteration as error:
            raise stray_stop(error) from error


Workers = Helpers | InPlace


def in_programs_globals(draws: Any) -> Around:
    """Notes where the generators stood for the iterator and for its first batch."""
    moments = ["first", "begin"]
    return lambda: draws.at(moments.pop()) if moments else nullcontext()


def raise_failure(reply: Reply) -> None:
    if reply.failure is not None:
        error = reply.failure.exception()
        if isinstance(error, StopIteration):
            raise stray_stop(error) from error
        raise error


class PythonRun(ABC):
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

    @abstractmethod
    def take(self) -> tuple[Any, Place]:
        """The next batch, and the place after it."""

    def _note(self, reply: Reply, lane: int) -> None:
        if reply.record and self._records:
            self._records[lane] = {**self._records[lane], **reply.record}

    def await_begun(self, lanes: Sequence[int]) -> None:
        for lane in lanes:
            reply = self._workers.take(lane)
            self._has_failed = reply.failure is not None
            raise_failure(reply)
            record = self._records[lane].items()
            self._records[lane] = {name: own for name, own in record if name != "earlier_iterator"}
            self._note(reply, lane)

    def with_records(self, place: Place) -> Place:
        if not self._records:
            return place
        records = list(self._records)
        return place.adding(lambda: {"workers": copy.deepcopy(records)})
