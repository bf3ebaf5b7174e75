"""Exceptions and warnings, and how the crate's errors become them."""

import os
import sys
import warnings
from collections.abc import Iterable


class DataError(ValueError):
    """The data is bad. `sample` is the index of the sample that failed, if one did."""

    sample: int | None = None


class CheckpointError(ValueError):
    """A state is damaged, or belongs to another run."""


class LoaderTimeout(TimeoutError, RuntimeError):
    """No batch came within `timeout`. It is a `RuntimeError` too, as PyTorch's is."""


class Note(UserWarning):
    """Something was guessed or left out, or looks like a mistake."""


for _public in (DataError, CheckpointError, LoaderTimeout, Note):
    _public.__module__ = "batchwell"

_BY_KIND: dict[str, type[Exception]] = {
    "Config": ValueError,
    "Data": DataError,
    "Budget": DataError,
    "Io": OSError,
    "Timeout": LoaderTimeout,
    "Memory": MemoryError,
    "Checkpoint": CheckpointError,
}
_BY_IO_KIND: dict[str | None, type[Exception]] = {
    "NotFound": FileNotFoundError,
    "PermissionDenied": PermissionError,
}


def from_native(kind: str, io_kind: str | None, message: str, sample: int | None) -> Exception:
    exception_type = _BY_KIND.get(kind, RuntimeError)
    if exception_type is OSError:
        exception_type = _BY_IO_KIND.get(io_kind, OSError)
    exception = exception_type(message)
    if isinstance(exception, DataError):
        exception.sample = sample
    return exception


def note(message: str) -> None:
    """Warns, in the name of the first caller outside this package."""
    package, level = os.path.dirname(__file__) + os.sep, 1
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Note, stacklevel=level)


class NotesOnce:
    """Warns of each message only the first time that it is given."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def tell(self, messages: Iterable[str]) -> None:
        for message in messages:
            if message not in self._told:
                self._told.add(message)
                note(message)
