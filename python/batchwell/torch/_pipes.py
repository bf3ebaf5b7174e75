"""A `DataPipe` is sharded at its `sharding_filter`, among the ranks and their workers."""

from typing import Any

import torch.distributed as dist
from torch.utils.data import IterDataPipe, MapDataPipe, graph_settings


def ranks_of_pytorch() -> tuple[int, int]:
    """PyTorch's loader asks `torch.distributed` alone."""
    is_set_up = dist.is_available() and dist.is_initialized()
    return (dist.get_rank(), dist.get_world_size()) if is_set_up else (0, 1)


def shard_if_pipe(dataset: Any, shard: tuple[int, int], worker: int, workers: int) -> None:
    if isinstance(dataset, IterDataPipe | MapDataPipe):
        rank, world_size = shard
        graph_settings.apply_sharding(dataset, workers * world_size, worker * world_size + rank)
