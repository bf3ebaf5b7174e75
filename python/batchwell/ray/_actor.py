"""What runs in each actor: a loader that makes its share of the batches."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _native
from .._batch import Batch
from .._errors import Note
from .._failures import Failure
from .._loader import Loader
from .._passes import Passes, Run
from .._place import Place
from .._source import Source
from .._stepped_run import SteppedRun

# A call costs Ray milliseconds, so one answer has batches until it reaches one of these.
_ANSWER_BYTES, _ANSWER_BATCHES, _ANSWER_SECONDS = 16 << 20, 16, 0.1


class Begun(NamedTuple):
    epoch: int
    checkpoint: str


class SentBatch(NamedTuple):
    batch: Any
    checkpoint: str
    rows: int
    bad: list[Failure]


class Answer(NamedTuple):
    """A call's result, with its exception and its warnings as data.

    Ray would wrap an exception in one of its own, and print a warning where nobody looks.
    """

    value: Any
    failure: Failure | None
    notes: list[str]


class ActorLoader(Loader):
    """An actor's loader. With the turn `(own, count)`, it makes every `count`th batch of a pass."""

    def __init__(self, source: Source, settings: dict[str, Any]) -> None:
        Passes.__init__(self)
        self._source, self._settings = source, settings
        self._set_up()

    def begin(self, epoch: int, after: str | None, turn: tuple[int, int]) -> tuple[Run, Begun]:
        checkpoint = None if after is None else _native.Checkpoint.from_json([after])
        self._pass = self._engine.native.start_by_turns(epoch, checkpoint, *turn)
        begun = Begun(self._pass.epoch, self._pass.checkpoint().to_json())
        return self._start(begun.epoch, None), begun

    def _start_native(
        self, epoch: int, after: Place | None, unpack: Callable[[_native.Batch, int], Any]
    ) -> Run:
        return self._engine.run_of(vars(self).pop("_pass"), unpack)

    def _needs_every_step(self) -> bool:
        return True

    def take(self, run: Run) -> SentBatch:
        batch, place = run.take()
        assert place.checkpoint is not None, "a native batch always has one"
        if isinstance(run, SteppedRun):
            bad, rows = run.last_bad_samples, run.last_rows
        else:
            bad, rows = batch.bad_samples, len(batch.indices)
        if isinstance(batch, Batch):
            batch.bad_samples = []
        return SentBatch(batch, place.checkpoint.to_json(), rows, [*map(Failure.of, bad)])

    def take_several(self, run: Run, most: int) -> list[SentBatch | Failure | None]:
        """The pass has ended if the last is a failure or None."""
        plan = self.memory_plan()
        room = min(_ANSWER_BYTES, (plan.limit_bytes - plan.total_bytes) // 2)
        most = min(most, room // max(plan.batch_bytes, 1))
        taken: list[SentBatch | Failure | None] = []
        end = time.monotonic() + _ANSWER_SECONDS
        try:
            while not taken or (len(taken) < most and time.monotonic() < end):
                taken.append(self.take(run))
        except StopIteration:
            taken.append(None)
        except Exception as error:
            taken.append(Failure.of(error))
        return taken


class Actor:
    """Ray calls its methods one at a time, and in the order in which they were asked for."""

    def __init__(self) -> None:
        self._loader: ActorLoader | None = None
        self._failure: Failure | None = None
        self._runs: dict[int, Run] = {}

    def is_placed(self) -> bool:
        return True

    def open(self, pickled: bytes, settings: dict[str, Any]) -> None:
        """Builds the loader. If that fails, the failure is the answer to every later call."""
        from ray import cloudpickle

        try:
            with warnings.catch_warnings():
                # The trainer has had them, when it opened the source.
                warnings.simplefilter("ignore", Note)
                self._loader = ActorLoader(cloudpickle.loads(pickled), settings)
        except Exception as error:
            self._failure = Failure.of(error)

    def _answer(self, work: Callable[[ActorLoader], Any]) -> Answer:
        if self._loader is None:
            return Answer(None, self._failure, [])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", Note)
            try:
                value, failure = work(self._loader), None
            except Exception as error:
                value, failure = None, Failure.of(error)
        return Answer(value, failure, [str(own.message) for own in caught])

    def begin(self, key: int, epoch: int, after: str | None, turn: tuple[int, int]) -> Answer:
        def work(loader: ActorLoader) -> Begun:
            self._runs[key], begun = loader.begin(epoch, after, turn)
            return begun

        return self._answer(work)

    def take(self, key: int, is_first: bool = False) -> Answer:
        """The first batch of a pass is sent alone, since the trainer waits for it."""

        def work(loader: ActorLoader) -> list[SentBatch | Failure | None]:
            run = self._runs.pop(key, None)
            if run is None:
                return [None]
            taken = loader.take_several(run, 1 if is_first else _ANSWER_BATCHES)
            if isinstance(taken[-1], SentBatch):
                self._runs[key] = run
            return taken

        return self._answer(work)

    def end(self, key: int) -> None:
        self._runs.pop(key, None)

    def check(self, checkpoint: str) -> Answer:
        saved = _native.Checkpoint.from_json([checkpoint])
        return self._answer(lambda loader: loader._engine.native.check(saved))

    def batches_in_epoch(self, epoch: int) -> Answer:
        return self._answer(lambda loader: loader._engine.batches_in_epoch(epoch))

    def stats(self) -> Answer:
        return self._answer(Loader.stats)

    def memory_plan(self) -> Answer:
        return self._answer(Loader.memory_plan)
