"""Accelerate builds a plain PyTorch loader of whatever it is given. This puts ours in its place."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any

import torch

from .._errors import CheckpointError
from ._data_loader import DataLoader
from ._native_source import WithOwnOrder
from ._samplers import ShardedSampler

_SHARED_WITH_PYTORCH = [
    name
    for name in inspect.signature(torch.utils.data.DataLoader).parameters
    if name not in ("dataset", "batch_size", "shuffle", "sampler", "batch_sampler", "drop_last")
]
_OURS = ("seed", "worker_type", "on_error", "error_budget", "device")


def prepare(accelerator: Any, loader: Any) -> Any:
    """As `accelerator.prepare(loader)`, but batchwell still does the loading.

    `accelerator.save_state` then holds each rank's place, and `load_state` goes on from there.
    The loader may be PyTorch's own.
    """
    if isinstance(loader.dataset, WithOwnOrder):
        prepared = around_own_order(accelerator, loader)
    else:
        own = {name: getattr(loader, name) for name in _OURS if isinstance(loader, DataLoader)}
        prepared = take_over(accelerator.prepare(_unsharded(loader, own)), **own)
    name = f"batchwell_loader_{accelerator._dataloaders.index(prepared)}"
    rank = accelerator.process_index
    accelerator.register_save_state_pre_hook(
        lambda _models, _weights, folder: save_place(
            prepared, Path(folder), name, rank, accelerator.num_processes
        )
    )

    def load(_models: Any, folder: str) -> None:
        if not load_place(prepared, Path(folder), name, rank, accelerator.num_processes):
            raise CheckpointError(f"{folder} has no place for this loader, in {name}_0.pt")

    accelerator.register_load_state_pre_hook(load)
    return prepared


def _unsharded(loader: Any, own: dict[str, Any]) -> Any:
    """The same loader without `shard`, since Accelerate shards it. It adds the seed to `own`."""
    sampler = loader.sampler
    if not isinstance(sampler, ShardedSampler):
        return loader
    own["seed"] = sampler.seed
    settings = {name: getattr(loader, name) for name in _SHARED_WITH_PYTORCH}
    order = {"shuffle": sampler.shuffle, "drop_last": loader.drop_last}
    return DataLoader(loader.dataset, loader.batch_size, **order, **settings, **own)


def around_own_order(accelerator: Any, loader: DataLoader) -> Any:
    """A native stream shards itself, so Accelerate only moves its batches and tells the last."""
    from accelerate.data_loader import DataLoaderShard

    device = accelerator.device if accelerator.device_placement else None
    # With `_drop_last`, no batch is cut to a length that it works out from the dataset's.
    prepared = DataLoaderShard(
        loader.dataset, device, _drop_last=True, _non_blocking=accelerator.non_blocking
    )
    prepared._is_accelerate_prepared = True
    accelerator._dataloaders.append(prepared)
    return _with_base(prepared, loader)


def take_over(prepared: Any, **own: Any) -> Any:
    """Has batchwell load for what Accelerate has prepared. Anything else is left as it is."""
    # On XLA there is one more wrapper.
    adapter = vars(prepared).get("_loader", prepared) if hasattr(prepared, "__dict__") else None
    base = getattr(adapter, "base_dataloader", None)
    if base is None or isinstance(base, DataLoader):
        return prepared
    if base.batch_size is None and base.batch_sampler is not None:
        order = {"batch_sampler": base.batch_sampler}
    else:
        order = {"batch_size": base.batch_size, "drop_last": base.drop_last}
        if not isinstance(base.dataset, torch.utils.data.IterableDataset):
            order["sampler"] = base.sampler
    settings = {name: getattr(base, name) for name in _SHARED_WITH_PYTORCH}
    dataset = getattr(base.dataset, "_datapipe", base.dataset)
    _with_base(adapter, DataLoader(dataset, **order, **settings, **own))
    return prepared


def _with_base(prepared: Any, base: DataLoader) -> Any:
    """Puts our loader inside Accelerate's wrapper, which then saves and loads our states."""
    prepared.base_dataloader, prepared.dl_state_dict = base, base.state_dict()
    # With this on, Accelerate would have all ranks write their states to one file.
    prepared.use_stateful_dataloader = False

    def load_state_dict(state: Any) -> None:
        base.load_state_dict(state)
        prepared.dl_state_dict = base.state_dict()
        # Accelerate tells the sampler and the dataset this as the epoch of each pass.
        first = state[0] if isinstance(state, list) else state
        prepared.iteration = first.get("iteration", first["epoch"]) + first["finished"]

    def keep_state() -> None:
        prepared.dl_state_dict = {**base.state_dict(), "iteration": prepared.iteration}

    prepared.load_state_dict = load_state_dict
    prepared._update_state_dict = keep_state
    if hasattr(type(prepared), "_fetch_batches"):
        _keep_states_of_whole_steps(prepared, keep_state)
    return prepared


def _keep_states_of_whole_steps(dispatcher: Any, keep_state: Any) -> None:
    """Rank 0 reads a batch for each rank, and a state in between those is no step's."""
    fetch = dispatcher._fetch_batches

    def fetch_batches(iterator: Any) -> Any:
        keep_state()
        return fetch(iterator)

    dispatcher._fetch_batches = fetch_batches
    dispatcher._update_state_dict = lambda: dispatcher.end_of_dataloader and keep_state()


def save_place(prepared: Any, folder: Path, name: str, rank: int, world_size: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # A run on more ranks may have saved here, and its places would be merged with ours.
    for path in folder.glob(f"{name}_*.pt"):
        if int(path.stem.rpartition("_")[2]) >= world_size:
            path.unlink(missing_ok=True)
    torch.save(prepared.state_dict(), folder / f"{name}_{rank}.pt")


def load_place(prepared: Any, folder: Path, name: str, rank: int, world_size: int) -> bool:
    """Loads what `save_place` wrote. False if the folder has no such file."""
    paths = {int(path.stem.rpartition("_")[2]): path for path in folder.glob(f"{name}_*.pt")}
    if not paths:
        return False
    if hasattr(type(prepared), "_fetch_batches"):
        chosen = [paths.get(0) or paths[rank]]
    elif rank in paths and (len(paths) == world_size or max(paths) >= len(paths)):
        chosen = [paths[rank]]
    else:
        # The ranks have changed, which a native stream can follow.
        chosen = [paths[number] for number in sorted(paths)]
    states = [torch.load(path, weights_only=True) for path in chosen]
    prepared.load_state_dict(states if len(states) > 1 else states[0])
    return True
