"""PyTorch's default collation, with the stacking left until the batch's memory is known."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils.data import default_collate
from torch.utils.data._utils import collate as collation


class Stack:
    """Tensors or NumPy arrays of one shape and type that are still to be stacked."""

    __slots__ = ("tensors",)

    def __init__(self, tensors: list[Any]) -> None:
        self.tensors = tensors


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether its shape, its type and its bytes are all that there is to it."""
    is_special = tensor.requires_grad or tensor.is_nested or tensor.is_quantized
    return tensor.is_cpu and tensor.layout is torch.strided and not is_special


def collate_later(samples: list[Any]) -> Any:
    """As `default_collate`, but with a `Stack` in place of most tensors."""
    functions = collation.default_collate_fn_map
    # A function that the user has added, or a container of the user's, may expect real tensors.
    is_extended = any(
        getattr(f, "__module__", None) != collation.__name__ for f in functions.values()
    )
    if is_extended or not samples or not _has_stock_containers(samples[0]):
        return default_collate(samples)
    return collation.collate(samples, collate_fn_map={**functions, torch.Tensor: _stack_later})


def _has_stock_containers(value: Any) -> bool:
    if type(value) in (dict, OrderedDict):
        return all(map(_has_stock_containers, value.values()))
    if type(value) in (list, tuple):
        return all(map(_has_stock_containers, value))
    return isinstance(value, str | bytes) or not isinstance(value, Mapping | Sequence)


def _stack_later(tensors: Any, *, collate_fn_map: Any = None) -> Any:
    first = tensors[0]
    # torchvision's kinds of tensor give a plain one when they are stacked.
    is_ordinary = type(first) is torch.Tensor or type(first).__module__.startswith("torchvision.")
    if is_ordinary and all(type(one) is type(first) and is_plain(one) for one in tensors):
        shape, dtype = first.shape, first.dtype
        if first.numel() > 0 and all(one.shape == shape and one.dtype == dtype for one in tensors):
            return Stack(list(tensors))
    return collation.collate_tensor_fn(tensors, collate_fn_map=collate_fn_map)
