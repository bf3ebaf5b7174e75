"""A pass whose native batches go through the user's functions."""

from __future__ import annotations

import collections
import importlib.util
import multiprocessing
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from ._batch import Batch
from ._failures import BadSampleBudget, stray_stop
from ._passes import Run
from ._place import Place
from ._snapshot import snapshot
from ._stacking import as_output, stack_now
from ._steps import StepResult, Steps, keeping_globals

# More would seldom pay for their memory, since decoding is done elsewhere.
_MOST_WORKERS_BY_DEFAULT = 8


class StepWorkers(Protocol):
    """They answer in the order in which they were given their batches."""

    #: How many batches they may be given ahead.
    depth: int

    @property
    def is_idle(self) -> bool:
        """Whether they have answered all, and can serve another pass."""

    def post(self, batch: Batch, seeds: Sequence[int]) -> None: ...

    def take(self) -> StepResult: ...


class InTrainer:
    depth, is_idle = 1, False

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._jobs: collections.deque[tuple[Batch, Sequence[int]]] = collections.deque()

    def post(self, batch: Batch, seeds: Sequence[int]) -> None:
        self._jobs.append((batch, seeds))

    def take(self) -> StepResult:
        with keeping_globals():
            return self._steps.run(*self._jobs.popleft(), stack_now)


def start_step_workers(
    steps: Steps, workers: int | None, threads: int, timeout: float | None
) -> StepWorkers:
    """Helpers, or else the trainer: they need PyTorch, and a process that may have children."""
    if workers is None:
        may_fork = not multiprocessing.current_process().daemon
        workers = min(threads, _MOST_WORKERS_BY_DEFAULT) if may_fork else 0
    if workers == 0 or importlib.util.find_spec("torch") is None:
        return InTrainer(steps)
    from .torch._step_helpers import StepHelpers

    return StepHelpers(steps, workers, timeout or 0)


class StepWorkerPool:
    """Keeps workers from one pass to the next. `persistent` is as `Loader` takes it."""

    def __init__(self, persistent: bool | None) -> None:
        self._persistent = persistent
        self._waiting: tuple[StepWorkers, bytes | None] | None = None

    def lend(
        self, steps: Steps, start_new: Callable[[], StepWorkers]
    ) -> tuple[StepWorkers, Callable[[], None]]:
        """Workers, and what to call once their pass has no more for them."""
        now = snapshot((steps.functions, steps.collate)) if self._persistent is None else None
        waiting, self._waiting = self._waiting, None
        workers = waiting[0] if waiting and waiting[1] == now and waiting[0].is_idle else None
        del waiting
        lent = workers or start_new()

        def keep() -> None:
            if lent.is_idle and (self._persistent or now is not None):
                self._waiting = lent, now

        return lent, keep


class Finishing(NamedTuple):
    #: Whether the batch is a `Batch`, and not whatever `collate_fn` gave.
    is_stacked: bool
    as_torch: bool
    move: Callable[[Any], Any]
    #: Whether other ranks wait for each step, even one whose samples were all skipped.
    needs_every_step: bool


class SteppedRun:
    """Sends native batches to the workers ahead of need. `native` gives each with its seeds."""

    is_over = True

    def __init__(
        self,
        native: Run,
        lent: tuple[StepWorkers, Callable[[], None]],
        budget: BadSampleBudget,
        finishing: Finishing,
    ) -> None:
        workers, self._give_back = lent
        #: Of the last batch, which cannot tell these itself if `collate_fn` made it.
        self.last_bad_samples: list[Any] = []
        self.last_rows = 0
        self._native: Run | None = native
        self._workers, self._budget, self._finishing = workers, budget, finishing
        # For each batch that the workers have: its attributes, and the place after it. The last
        # entry may be the exception that ended the native run, such as `StopIteration`.
        self._posted: collections.deque[tuple[Batch, Place] | Exception] = collections.deque()

    def _top_up(self) -> None:
        while self._native is not None and len(self._posted) < self._workers.depth:
            try:
                (batch, seeds), place = self._native.take()
            except Exception as error:
                self._native = None
                # Its traceback would hold this pass, and so keep the workers after it is dropped.
                self._posted.append(error.with_traceback(None))
                return
            about = Batch()
            vars(about).update(vars(batch), lengths={})
            self._posted.append((about, place))
            # An exception cannot always be pickled, and the functions need none.
            batch.bad_samples = []
            self._workers.post(batch, seeds)

    def take(self) -> tuple[Any, Place]:
        while True:
            self._top_up()
            if isinstance(self._posted[0], Exception):
                self._give_back()
                raise self._posted.popleft()  # type: ignore[misc]
            about, place = self._posted.popleft()  # type: ignore[misc]
            try:
                made = self._workers.take()
            except StopIteration as error:
                raise stray_stop(error) from error
            self._budget.spend(len(about.indices), made.bad)
            self.last_bad_samples = [*about.bad_samples, *(own.exception() for own in made.bad)]
            self.last_rows = len(made.rows)
            if made.rows or self._finishing.needs_every_step:
                return self._finishing.move(self._finish(made, about)), place

    def _finish(self, made: StepResult, batch: Batch) -> Any:
        is_stacked, as_torch, *_ = self._finishing
        if not is_stacked and made.rows:
            return made.batch
        batch.update({name: as_output(own, as_torch) for name, own in (made.batch or {}).items()})
        batch.indices, batch.valid = batch.indices[made.rows], batch.valid[made.positions]
        batch.partitions = None if batch.partitions is None else batch.partitions[made.rows]
        batch.bad_samples = self.last_bad_samples
        return batch
