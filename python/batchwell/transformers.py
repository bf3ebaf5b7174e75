"""Has Transformers' `Trainer` load with batchwell. It needs Transformers and Accelerate."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from accelerate.state import GradientState
from torch.utils.data import IterableDataset
from transformers import TrainerCallback
from transformers.utils import is_datasets_available

from ._loader import Loader
from ._source import Source
from .torch import DataLoader

__all__ = ["TrainerMixin"]

_STATE_KEY = "batchwell"


class TrainerMixin:
    """Put it before the trainer: `class MyTrainer(TrainerMixin, Trainer): pass`.

    A dataset may then be a native source or one that is written in Python. The `dataloader_*`
    arguments apply, and the place in the data is kept in each checkpoint's `trainer_state.json`.
    """

    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.add_callback(_KeepPlace)

    def get_train_dataloader(self: Any) -> Any:
        if self.train_dataset is None:
            raise ValueError("training needs a `train_dataset`")
        dataset, args = self.train_dataset, self.args
        if isinstance(dataset, IterableDataset):
            # Accelerate shards these, which this loader leaves to the dataset.
            return super().get_train_dataloader()  # type: ignore[misc]
        order = {"shuffle": True, "drop_last": args.dataloader_drop_last}
        return _Training(_loader(self, dataset, self._train_batch_size, order))

    def get_resumed_dataloader(self: Any, dataloader: Any, num_batches: int) -> Any:
        if not isinstance(dataloader, _Training):
            return super().get_resumed_dataloader(dataloader, num_batches)  # type: ignore[misc]
        # A checkpoint that was written without this mixin has only the count.
        dataloader.to_skip = 0 if dataloader.was_restored else num_batches
        return dataloader

    def get_eval_dataloader(self: Any, eval_dataset: Any = None) -> Any:
        if isinstance(eval_dataset, str):
            eval_dataset = self.eval_dataset[eval_dataset]
        dataset = self.eval_dataset if eval_dataset is None else eval_dataset
        if dataset is None:
            raise ValueError("evaluation needs an `eval_dataset`")
        return self.get_test_dataloader(dataset)

    def get_test_dataloader(self: Any, test_dataset: Any) -> Any:
        if isinstance(test_dataset, IterableDataset):
            return super().get_test_dataloader(test_dataset)  # type: ignore[misc]
        batch_size, world_size = self.args.eval_batch_size, self.args.world_size
        if world_size == 1:
            return _Evaluation(_loader(self, test_dataset, batch_size, {}), -1)
        if isinstance(test_dataset, Source) and test_dataset.is_stream:
            raise ValueError("to evaluate on several ranks, open the source with access='dataset'")
        # Accelerate joins the ranks' batches end to end, and cuts the last step to what remains.
        samples, step = len(test_dataset), batch_size * world_size
        starts = range(self.args.process_index * batch_size, -(-samples // step) * step, step)
        own = [(start + row) % samples for start in starts for row in range(batch_size)]
        return _Evaluation(
            _loader(self, test_dataset, batch_size, {"sampler": own}), samples % step
        )


def _loader(trainer: Any, dataset: Any, batch_size: int, order: dict[str, Any]) -> Any:
    args = trainer.args
    common = {
        **order,
        "batch_size": batch_size,
        "seed": args.seed if args.data_seed is None else args.data_seed,
        "rank": args.process_index,
        "world_size": args.world_size,
        "pin_memory": args.dataloader_pin_memory and args.device.type != "cpu",
    }
    if isinstance(dataset, Source):
        if "sampler" in order:
            return DataLoader(dataset, num_workers=args.dataloader_num_workers, **common)
        threads, held = args.dataloader_num_workers or None, args.gradient_accumulation_steps
        return Loader(dataset, output="torch", threads=threads, held_batches=2 * held, **common)
    collate = trainer.data_collator
    if is_datasets_available() and type(dataset).__module__.startswith("datasets."):
        dataset = trainer._remove_unused_columns(dataset)
    else:
        collate = trainer._get_collator_with_removed_columns(collate)
    return DataLoader(
        dataset,
        collate_fn=collate,
        num_workers=args.dataloader_num_workers,
        prefetch_factor=args.dataloader_prefetch_factor,
        persistent_workers=args.dataloader_persistent_workers,
        multiprocessing_context=getattr(args, "dataloader_multiprocessing_context", None),
        **common,
    )


class _ForTrainer:
    def __init__(self, loader: Any) -> None:
        self.loader = loader
        self.dataset = loader.source if isinstance(loader, Loader) else loader.dataset
        self.batch_size = loader.batch_size

    def __len__(self) -> int:
        return len(self.loader)


class _Training(_ForTrainer):
    was_restored = False
    to_skip = 0
    # `Trainer` counts epochs by their length, so without one it resumes in epoch 0.
    _epochs_before = 0

    def restore(self, state: dict[str, Any]) -> None:
        self.loader.load_state_dict(state)
        self.was_restored = True
        try:
            len(self)
        except TypeError:
            self._epochs_before = state["epoch"] + state["finished"]

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(self._epochs_before + epoch)

    def __iter__(self) -> Iterator[Any]:
        to_skip, self.to_skip = self.to_skip, 0
        return itertools.islice(self.loader, to_skip, None)


class _Evaluation(_ForTrainer):
    """Tells Accelerate which batch is the last, so that it leaves the repeats out of metrics."""

    def __init__(self, loader: Any, remainder: int) -> None:
        super().__init__(loader)
        self.remainder = remainder
        self.end_of_dataloader = False

    def __iter__(self) -> Iterator[Any]:
        state = GradientState()
        self.end_of_dataloader = False
        state._add_dataloader(self)
        try:
            batches = self.loader.epoch(0)
            upcoming = next(batches, None)
            while upcoming is not None:
                batch, upcoming = upcoming, next(batches, None)
                self.end_of_dataloader = upcoming is None
                yield batch
        finally:
            state._remove_dataloader(self)


class _KeepPlace(TrainerCallback):  # type: ignore[misc]
    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        saved, loader = state.stateful_callbacks.get(_STATE_KEY), parts["train_dataloader"]
        if saved is not None and isinstance(loader, _Training) and not args.ignore_data_skip:
            loader.restore(saved)

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        # At every step, since a later callback may yet ask for a checkpoint.
        if isinstance(loader := parts["train_dataloader"], _Training):
            state.stateful_callbacks[_STATE_KEY] = loader.loader.state_dict()
