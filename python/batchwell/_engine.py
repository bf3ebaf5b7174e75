"""The crate's loader, built once the ranks are known."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from . import _native, _ranks
from ._errors import NotesOnce, note
from ._place import Place


class Engine:
    """With `shard=None`, it is built anew whenever the ranks have changed, until a pass starts."""

    def __init__(
        self, source: _native.Source, settings: dict[str, Any], shard: _ranks.Shard | None
    ) -> None:
        self._source = source
        self._settings = settings
        self._shard = shard
        self._built: tuple[_ranks.Shard, _native.Loader] | None = None
        self._notes = NotesOnce()
        self._has_told_of_cuts = False

    def try_build(self) -> _native.Loader | None:
        """Builds now, so that bad settings fail early. None if the ranks are not known yet."""
        return self.native if self._shard is not None or _ranks.is_known() else None

    @property
    def native(self) -> _native.Loader:
        shard = self._shard or _ranks.current_shard()
        if self._built is None or self._built[0] != shard:
            self._built = None
            settings = self._settings
            # Ranks can take equal steps only if they know how many rows there are.
            counted = (
                self._source.is_stream
                and shard[1] > 1
                and settings.get("uneven") != "exact"
                and settings.get("batches_per_epoch") is None
                and not settings.get("buckets")
            )
            loader = _native.Loader(self._source, {**settings, "shard": shard, "counted": counted})
            self._built = shard, loader
        return self._built[1]

    def batches_in_epoch(self, epoch: int) -> int:
        batches = self.native.batches_in_epoch(epoch)
        if batches is None:
            raise TypeError("the stream does not tell its length; `batches_per_epoch` sets one")
        return batches

    def check(self, place: Place) -> None:
        """Raises `CheckpointError` unless the place is of this run, as far as can be told yet."""
        place.require_engine_order()
        if place.checkpoint is not None and (native := self.try_build()) is not None:
            native.check(place.checkpoint)

    def own_place(self, place: Place) -> Place:
        """The place with a checkpoint of this rank's, for when it has handed out no batch yet.

        Only the elastic order needs that, since it joins the checkpoints of all the ranks.
        """
        if not self._settings.get("elastic") or (native := self.try_build()) is None:
            return place
        checkpoint = native.checkpoint_at_start(place.epoch, place.checkpoint)
        epoch = json.loads(checkpoint.to_json())["epoch"]
        if epoch > place.epoch:
            return Place(epoch, 0, checkpoint, place.replay)
        return place._replace(checkpoint=checkpoint)

    def start(
        self, epoch: int, after: Place | None, unpack: Callable[[_native.Batch, int], Any]
    ) -> NativeRun:
        native = self.native
        # The ranks stay as they are at the first pass.
        self._shard = self._built and self._built[0]
        native_pass = native.start(epoch, after.checkpoint if after else None)
        done = after.batches if after and after.epoch == native_pass.epoch else 0
        return NativeRun(self, native_pass, done, unpack)

    def run_of(
        self, native_pass: _native.Pass, unpack: Callable[[_native.Batch, int], Any]
    ) -> NativeRun:
        return NativeRun(self, native_pass, 0, unpack)

    def start_listed(
        self,
        batches: list[list[int]],
        epoch: int,
        position: int,
        unpack: Callable[[_native.Batch, int], Any],
    ) -> NativeRun:
        """The rows get the random draws of the positions from `position` on in `epoch`."""
        return NativeRun(self, self.native.batches_of(batches, epoch, position), 0, unpack)

    def tell_notes(self) -> None:
        self._notes.tell(self.native.notes())
        self._tell_of_cuts()

    def _tell_of_cuts(self) -> None:
        if self._has_told_of_cuts or not (stats := self.native.stats())["truncated"]:
            return
        self._has_told_of_cuts = True
        is_sound = any(name.endswith("length") for name, *_ in self._source.fields)
        rows, items, keyword = (
            ("clips", "sound", "max_seconds") if is_sound else ("texts", "tokens", "max_length")
        )
        note(
            f"{stats['truncated']} of the first {stats['samples']} {rows} were cut, losing "
            f"{100 * stats['lost_share']:.3g}% of the {items}; `{keyword}` sets where"
        )


class NativeRun:
    """A pass of the engine's. `unpack` makes what is handed out of each batch and its epoch."""

    is_over = True

    def __init__(
        self,
        engine: Engine,
        native: _native.Pass,
        batches: int,
        unpack: Callable[[_native.Batch, int], Any],
    ) -> None:
        self._engine = engine
        self._native = native
        self._epoch = native.epoch
        self._batches = batches
        self._unpack = unpack

    def take(self) -> tuple[Any, Place]:
        batch = self._native.take()
        if batch is None:
            self._engine.tell_notes()
            raise StopIteration
        self._batches += 1
        # An epoch may take days, so notes are also told after batches 1, 2, 4, 8 and so on.
        if self._batches.bit_count() == 1:
            self._engine.tell_notes()
        place = Place(self._epoch, self._batches, batch.checkpoint())
        return self._unpack(batch, self._epoch), place
