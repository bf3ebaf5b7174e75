"""Epochs, passes and resuming, for both kinds of loader.

The words that the package uses:

| Word | Meaning |
|---|---|
| Native | Done by the Rust crate, whose loader is called the *engine* |
| Trainer | The process that asks for the batches |
| Helper | A process or a thread that runs the user's Python code for the trainer |
| Steps | The functions of `Source.map`, and a `collate_fn` |
| Pass | The iterator that the user holds, over one epoch |
| Run | What does the work of a pass. A pass may drop it, and start another from its place |
| Place | How far a loader has come: an epoch, a count of batches, and what resuming there needs |
| State | A place as plain data, as `state_dict` gives it |
| Checkpoint | The engine's own part of a place |
"""

from __future__ import annotations

import abc
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar

from ._errors import note
from ._place import Place, State, read_state

B = TypeVar("B")


class Run(Protocol):
    """The work of one pass, which is cancelled when this is dropped."""

    def take(self) -> tuple[Any, Place]:
        """The next batch and the place after it. It raises `StopIteration` at the epoch's end."""

    @property
    def is_over(self) -> bool:
        """After `take` has raised: whether the pass cannot go on to the next batch."""


class Passes(abc.ABC, Generic[B]):
    """The base of the loaders. It counts the epochs, and keeps the place."""

    def __init__(self) -> None:
        self._next_epoch = 0
        # After the last batch that any pass handed out.
        self._place: Place | None = None
        # From `load_state_dict`, until a pass from there has ended or another epoch begins.
        self._loaded: Place | None = None
        # The loaded place, never cleared. Its checkpoint may be of other ranks, so `state_dict`
        # must recognise it.
        self._given: Place | None = None
        # The epoch of the pass that began at the loaded place, and whether that pass has handed out
        # more than one batch. A single batch is a peek, and leaves `_loaded` as it was.
        self._resumed_epoch: int | None = None
        self._has_moved_on = False
        self._was_epoch_set = False

    @abc.abstractmethod
    def __len__(self) -> int:
        """This rank's batches in the next epoch. It raises `TypeError` if that is unknown."""

    @abc.abstractmethod
    def _start(self, epoch: int, after: Place | None) -> Run:
        """Starts an epoch, less what is done by `after`, which is in it or in an earlier one."""

    @abc.abstractmethod
    def _accept(self, place: Place) -> None:
        """Raises `CheckpointError` unless the place is of this run."""

    def _start_of(self, epoch: int) -> Place:
        return Place(epoch)

    def _own_place(self, place: Place) -> Place:
        """Gives a place a checkpoint of this rank's, if it needs one. See `Engine.own_place`."""
        return place

    def _note_resumed_batch(self) -> None:
        """Called for each batch of the pass that began at the loaded place."""

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Pass[B]:
        """A pass over the next epoch. It begins, and moves the epoch on, at its first `next`."""
        return Pass(self, None)

    def epoch(self, epoch: int) -> Pass[B]:
        """A pass over this epoch."""
        return Pass(self, _checked(epoch))

    def epochs(self, count: int) -> Iterator[Pass[B]]:
        """A pass over each epoch that is left of a run of `count`, also after `load_state_dict`."""
        first = self._next_epoch if self._loaded is None else self._first_epoch_after(self._loaded)
        return map(self.epoch, range(first, count))

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass that begins. Without it, they count up from 0."""
        self._next_epoch, self._was_epoch_set = _checked(epoch), True

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that was handed out, as plain JSON data."""
        place = self._place
        if place is None or (place.is_finished and self._next_epoch <= place.epoch):
            place = self._start_of(self._next_epoch)
        elif place.is_finished:
            place = place._replace(epoch=self._next_epoch - 1)
        if place.checkpoint is None or (self._given and place.checkpoint is self._given.checkpoint):
            place = self._own_place(place)
        return place.to_state()

    def load_state_dict(self, state: State | Sequence[State]) -> None:
        """Has the next pass go on from a state.

        For a dataset, rank 0's state restores every rank. For a stream, give each rank its own
        state, or the list of all ranks' states, which also lets another number of ranks go on.

        A pass that is dropped early does not use it up. After a peek at one batch, the next pass
        gives that batch again. After more, it gives the rest of the epoch.
        """
        self._load(read_state(state))

    def _load(self, place: Place) -> None:
        self._accept(place)
        self._place = self._loaded = self._given = place
        self._resumed_epoch, self._has_moved_on = None, False
        self._next_epoch, self._was_epoch_set = self._first_epoch_after(place), False

    def _first_epoch_after(self, place: Place) -> int:
        return place.epoch + place.is_finished

    def _begin(self, chosen: int | None) -> tuple[int, Place | None]:
        """The epoch of a pass that begins now, and the loaded place if it goes on from there."""
        after, resumed = self._loaded, self._resumed_epoch
        if after is not None and not self._was_epoch_set:
            self._next_epoch = self._first_epoch_after(after) if resumed is None else resumed
        epoch = self._next_epoch if chosen is None else chosen
        if resumed not in (None, epoch) or (self._has_moved_on and chosen is not None):
            after = None
        elif after is not None and epoch < after.epoch:
            note(f"the state that was loaded is in epoch {after.epoch}, but epoch {epoch} begins")
            after = None
        self._loaded, self._resumed_epoch = after, None if after is None else epoch
        self._next_epoch, self._was_epoch_set = epoch + 1, False
        return epoch, after


def _checked(epoch: int) -> int:
    if operator.index(epoch) < 0:
        raise ValueError(f"there is no epoch {epoch}; they count from 0")
    return operator.index(epoch)


class Pass(Iterator[B]):
    """The batches of one epoch. It is independent of every other pass, live or abandoned.

    Dropping it cancels its work. After Ctrl-C, it can go on from where it was.
    """

    def __init__(self, loader: Passes[B], epoch: int | None) -> None:
        self._loader = loader
        self._chosen = epoch
        self._epoch: int | None = None
        self._after: Place | None = None
        self._run: Run | None = None
        self._is_over = False
        # The loader's loaded place as this pass last left it, if it began there.
        self._loaded: Place | None = None
        self._batches = 0
        # Whether the caller takes each batch a step early, so that the saved place must lag by one.
        self._is_read_ahead = False

    def __len__(self) -> int:
        """The batches of a whole epoch, as for the loader."""
        return len(self._loader)

    def __bool__(self) -> bool:
        return True

    def _take_epoch(self) -> int:
        if self._epoch is None:
            self._epoch, self._after = self._loader._begin(self._chosen)
            self._loaded = self._after
        return self._epoch

    def _start(self) -> Run:
        self._run = self._loader._start(self._take_epoch(), self._after)
        # A state saved before the first batch must hold what this pass's order was drawn from.
        if (first := getattr(self._run, "first_place", None)) is not None:
            if self._holds_loaded():
                self._loaded = self._loader._loaded = first
            self._after = self._loader._place = first
        return self._run

    def _pause(self) -> None:
        """Lets go of its workers. It goes on from its place with others, if it is asked to."""
        self._run = None

    def __next__(self) -> B:
        if self._is_over:
            raise StopIteration
        try:
            batch: B
            run = self._run or self._start()
            before = self._after
            batch, self._after = run.take()
        except StopIteration:
            was_done = self._batches == 0 and self._holds_loaded() and self._loader._has_moved_on
            self._finish(self._take_epoch())
            if was_done and self._chosen is None:
                # A dropped pass had given all of that epoch.
                self._epoch, self._is_over = None, False
                return next(self)
            raise
        except Exception:
            if self._run is None or self._run.is_over:
                self._run, self._is_over = None, True
            raise
        except BaseException:
            # A signal may have struck after a batch was taken, so only the place can be trusted.
            self._run = None
            raise
        if (place := before if self._is_read_ahead else self._after) is not None:
            # PyTorch's `__setattr__` would take as long as a tiny batch.
            self._loader.__dict__["_place"] = place
        self._batches += 1
        if self._loaded is not None and self._holds_loaded():
            self._loader._note_resumed_batch()
            if self._batches > 1:
                self._loaded = self._loader._loaded = self._after
                self._loader._has_moved_on = True
        return batch

    def _holds_loaded(self) -> bool:
        return self._loaded is not None and self._loaded is self._loader._loaded

    def _finish(self, epoch: int) -> None:
        self._run, self._is_over = None, True
        if self._holds_loaded():
            self._loader._loaded = None
        last = self._after or self._loader._start_of(epoch)
        self._loader._place = last._replace(epoch=max(epoch, last.epoch), is_finished=True)


class EpochSetter:
    """Stands where PyTorch has a sampler, since that is where trainers send the epoch."""

    def __init__(self, loader: Passes[Any]) -> None:
        self.set_epoch = loader.set_epoch
