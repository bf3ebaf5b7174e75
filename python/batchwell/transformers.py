"""Has Transformers' `Trainer` load with batchwell. It needs Transformers and Accelerate."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import default_collate
from transformers import default_data_collator

from ._batch import Batch
from ._source import Source
from .torch import DataLoader
from .torch._accelerate import around_own_order, load_place, save_place, take_over
from .torch._seeded_orders import length_or

__all__ = ["TrainerMixin"]

_FILE_NAME = "batchwell_loader"
# Where release 0.2.0 kept the place, in `trainer_state.json`.
_STATE_KEY = "batchwell"


class TrainerMixin:
    """Put it before the trainer: `class MyTrainer(TrainerMixin, Trainer): pass`.

    It changes only who does the loading. The trainer's sampler, collator and `dataloader_*`
    arguments apply, a dataset may also be a native source, and each checkpoint holds the place.
    """

    _training_loader: Any = None
    _has_place = False

    def get_train_dataloader(self: Any) -> Any:
        if _has_own_order(self.train_dataset):
            loader = _of_own_order(self, self.train_dataset, self._train_batch_size, True)
        else:
            loader = _taken_over(super().get_train_dataloader())  # type: ignore[misc]
        self._training_loader, self._has_place = loader, False
        return loader

    def get_eval_dataloader(self: Any, eval_dataset: Any = None) -> Any:
        dataset = self.eval_dataset if eval_dataset is None else eval_dataset
        dataset = self.eval_dataset[dataset] if isinstance(dataset, str) else dataset
        if _has_own_order(dataset):
            return self.get_test_dataloader(dataset)
        return _taken_over(super().get_eval_dataloader(eval_dataset))  # type: ignore[misc]

    def get_test_dataloader(self: Any, test_dataset: Any) -> Any:
        if not _has_own_order(test_dataset):
            return _taken_over(super().get_test_dataloader(test_dataset))  # type: ignore[misc]
        if self.args.world_size > 1:
            raise ValueError("to evaluate on several ranks, open the source with access='dataset'")
        return _of_own_order(self, test_dataset, self.args.eval_batch_size, False)

    def get_resumed_dataloader(self: Any, dataloader: Any, num_batches: int) -> Any:
        if self._has_place and dataloader is self._training_loader:
            return dataloader
        # A checkpoint that was written without this mixin has only the count.
        self._training_loader = None
        return _taken_over(super().get_resumed_dataloader(dataloader, num_batches))  # type: ignore[misc]

    def _save_rng_state(self: Any, output_dir: str) -> None:
        """Saves the place too, since this is a method that every rank calls for a checkpoint."""
        super()._save_rng_state(output_dir)  # type: ignore[misc]
        if _is_ours(self._training_loader):
            rank, ranks = self.args.process_index, self.args.world_size
            save_place(self._training_loader, Path(output_dir), _FILE_NAME, rank, ranks)

    def _load_optimizer_and_scheduler(self: Any, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)  # type: ignore[misc]
        loader, args = self._training_loader, self.args
        if checkpoint is None or args.ignore_data_skip or not _is_ours(loader):
            return
        folder = Path(checkpoint)
        self._has_place = load_place(
            loader, folder, _FILE_NAME, args.process_index, args.world_size
        )
        if not self._has_place and (state := _place_of_0_2(folder)) is not None:
            # The trainer never asks for what is left after an epoch's last batch.
            loader.load_state_dict(state)
            is_over = state["batches"] >= length_or(loader, math.inf)
            loader.load_state_dict({**state, "finished": state["finished"] or is_over})
            self._has_place = True


def _place_of_0_2(folder: Path) -> Any:
    path = folder / "trainer_state.json"
    state = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return state.get("stateful_callbacks", {}).get(_STATE_KEY)


def _has_own_order(dataset: Any) -> bool:
    return isinstance(dataset, Source) and dataset._has_own_order


def _is_ours(prepared: Any) -> bool:
    return isinstance(getattr(prepared, "base_dataloader", None), DataLoader)


def _taken_over(prepared: Any) -> Any:
    if _is_ours(take_over(prepared)) and isinstance(prepared.dataset, Source):
        base = prepared.base_dataloader
        base.collate_fn = _for_native(base.collate_fn)
    return prepared


def _of_own_order(trainer: Any, source: Source, batch_size: int, is_training: bool) -> Any:
    args = trainer.args
    loader = DataLoader(
        source,
        batch_size,
        shuffle=is_training and args.train_sampling_strategy != "sequential",
        drop_last=args.dataloader_drop_last and is_training,
        collate_fn=_for_native(trainer._get_collator_with_removed_columns(trainer.data_collator)),
        num_workers=args.dataloader_num_workers,
        pin_memory=args.dataloader_pin_memory and args.device.type != "cpu",
        seed=args.seed if args.data_seed is None else args.data_seed,
        rank=args.process_index,
        world_size=args.world_size,
    )
    return around_own_order(trainer.accelerator, loader)


def _for_native(collator: Any) -> Any:
    inner = getattr(collator, "data_collator", collator)
    is_stacking = inner is default_collate or inner is default_data_collator
    return _Stacking(collator) if is_stacking else collator


class _Stacking:
    """Wraps a collator that only stacks. A native batch is stacked already, and so can skip it."""

    def __init__(self, collator: Any) -> None:
        self._collator = collator
        self._columns = getattr(collator, "signature_columns", None)
        self._renames = getattr(collator, "data_collator", collator) is default_data_collator

    def __call__(self, samples: list[Any]) -> Any:
        # Transformers takes a label for a class only if it is one of Python's own integers.
        def plain(value: Any) -> Any:
            return value.item() if isinstance(value, np.integer) else value

        return self._collator(
            [
                {name: plain(own[name]) for name in own} if isinstance(own, dict) else own
                for own in samples
            ]
        )

    def of_native_batch(self, batch: Batch) -> dict[str, Any]:
        kept = {
            name: value
            for name, value in batch.items()
            if self._columns is None or name in self._columns or name == "use_cache"
        }
        for name in ("label", "label_ids") if self._renames else ():
            if name in kept:
                kept["labels"] = kept.pop(name)
        return kept
