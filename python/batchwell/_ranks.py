"""This process's place in a distributed run."""

import sys

from . import _native

Shard = tuple[int, int]


def given_shard(rank: int | None, world_size: int | None) -> Shard | None:
    if world_size is None and rank is None:
        return None
    if world_size is None or (rank is None and world_size != 1):
        raise ValueError("give both `rank` and `world_size`, or neither")
    return rank or 0, world_size


def current_shard() -> Shard:
    """The rank and the world size: by `torch.distributed` if it is set up, else by the launcher."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return _native.ranks_from_launcher()


def is_known() -> bool:
    """False while the launcher's variables are partly set, as Lightning has them at first."""
    try:
        current_shard()
    except ValueError:
        return False
    return True


def best_guess(given: Shard | None) -> Shard:
    """While the ranks are not known, it is rank 0 of 2: a launcher means that there are several."""
    return given or (current_shard() if is_known() else (0, 2))
