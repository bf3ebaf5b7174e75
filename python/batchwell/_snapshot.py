"""Tells whether the user's functions would still do what they did when their workers began.

A worker has a copy of the trainer as it was then. A function that reads the epoch from a global
needs new workers for each epoch. Most read nothing that changes, and starting workers takes time.
"""

import functools
import io
import pickle
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

# To look at more would take longer than starting workers does.
_MOST_BYTES = 1 << 18
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def snapshot(functions: Any) -> bytes | None:
    """A pickle of all that they can reach, only to be compared. None if it is large or fails."""
    file = _Limited()
    try:
        _Pickler(file).dump(functions)
    except Exception:
        return None
    return file.getvalue()


class _Limited(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise OverflowError
        return super().write(data)


@functools.cache
def _is_installed(module: str) -> bool:
    """Whether it is of the standard library or site-packages, which are taken not to change."""
    path = getattr(sys.modules.get(module), "__file__", None)
    return path.startswith(_LIBRARIES) if path else module.split(".")[0] in sys.stdlib_module_names


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names_in(inner)


class _Pickler(pickle.Pickler):
    """It writes the user's functions, classes and modules by what they hold, and not by name."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            names = [name for name in _names_in(value.__code__) if name in value.__globals__]
            read = [value.__globals__[name] for name in names]
            if _is_installed(value.__module__):
                # A decorator holds the user's function in a cell, and the user's own package may be
                # installed, and read the epoch from a global.
                plain = [own for own in read if isinstance(own, int | float | str)]
                return id, (id(value),), (cells, plain)
            held = cells, read, value.__defaults__, value.__kwdefaults__, vars(value)
            return id, (id(value.__code__),), held
        if isinstance(value, types.ModuleType):
            return id, (id(value),), None if _is_installed(value.__name__) else _contents(value)
        if isinstance(value, type) and not _is_installed(value.__module__):
            return id, (id(value),), (_contents(value), value.__bases__)
        return NotImplemented


def _contents(holder: Any) -> dict[str, Any]:
    """Without what Python itself keeps there."""
    entries = vars(holder).items()
    return {
        name: own
        for name, own in entries
        if name[:2] != "__" or isinstance(own, types.FunctionType)
    }
