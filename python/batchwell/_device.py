"""Hands batches to an accelerator.

A buffer of ours is never the source of a copy that runs in the background, since it could be
refilled meanwhile. PyTorch guards against that only for pinned memory that it allocated itself.
"""

import copy
from collections.abc import Callable, MutableMapping
from typing import Any

from ._errors import note


def hand_over(device: Any, pin_memory: bool) -> Callable[[Any], Any]:
    """What to do with each batch."""
    if device is None and not pin_memory:
        return lambda batch: batch
    import torch

    if pin_memory and not torch.accelerator.is_available():
        note("`pin_memory` has no effect, since there is no accelerator")
        pin_memory = False
    target = None if device is None else torch.device(device)
    # Apple's accelerator shares the host's memory, and has no pinned kind.
    pins = pin_memory and getattr(torch.accelerator.current_accelerator(), "type", "") != "mps"

    def visit(value: Any) -> Any:
        if isinstance(value, MutableMapping):
            changed = copy.copy(value)
            changed.update({key: visit(item) for key, item in value.items()})
            return changed
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return type(value)(*map(visit, value))
        if type(value) in (list, tuple):
            return type(value)(map(visit, value))
        if pins and hasattr(value, "pin_memory"):
            value = value.pin_memory()
        if target is None or not hasattr(value, "to"):
            return value
        if isinstance(value, torch.Tensor):
            return value.to(target, non_blocking=pins)
        return value.to(target)

    return visit
