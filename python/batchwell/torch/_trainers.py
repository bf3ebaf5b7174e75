"""What Lightning's `Trainer`, Fabric and Ray need of a loader that resumes.

Fabric's wrapper forwards only `len` and `iter`, but copies the loader's `__dict__`. So the methods
for the state have entries there, which must not keep the loader and its workers alive.
"""

import sys
import weakref
from collections.abc import Callable
from typing import Any

_NAMES = ("state_dict", "load_state_dict")


def _is_called_from(module: str) -> bool:
    frame: Any = sys._getframe()
    while frame is not None and not frame.f_globals.get("__name__", "").endswith(module):
        frame = frame.f_back
    return frame is not None


def is_called_by_trainer() -> bool:
    """Lightning's `Trainer` ends an epoch at `len`, so it never sees a pass end."""
    return _is_called_from(".utilities.combined_loader")


def is_called_by_fabric() -> bool:
    """Fabric tells the sampler a count of passes, which starts from 0 in a resumed run too."""
    return _is_called_from("fabric.wrappers")


def is_read_ahead(has_length: Callable[[], bool]) -> bool:
    """Whether the caller takes each batch a step before it trains on it."""
    if _is_called_from("ray.train.torch.train_loop_utils"):
        return True
    return _is_called_from(".loops.fetchers") and not has_length()


class OfferedToFabric:
    """A method that the loader itself finds before its entry in `__dict__`."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, loader: Any, kind: Any = None) -> Any:
        return self._method if loader is None else self._method.__get__(loader)

    def __set__(self, loader: Any, value: Any) -> None:
        raise AttributeError(f"to change `{self._method.__name__}`, override it in a subclass")


def offer_state(loader: Any) -> None:
    weak = weakref.ref(loader)

    def entry(name: str) -> Callable[..., Any]:
        method = getattr(type(loader), name)
        return lambda *arguments, **keywords: method(weak(), *arguments, **keywords)

    vars(loader).update({name: entry(name) for name in _NAMES})
