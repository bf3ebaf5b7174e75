"""Which exceptions are bad data, and how one gets from a helper to the trainer."""

from __future__ import annotations

import pickle
import traceback
from typing import NamedTuple

from ._errors import DataError

_KEPT_BAD_SAMPLES = 1000


def is_bad_data(error: BaseException) -> bool:
    """Whether `on_error` may pass over it: not if a read failed, anywhere in its chain of causes.

    An `OSError` without a number is bad data, since that is how Pillow tells of a damaged file.
    """
    seen = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        if isinstance(cause, MemoryError | TimeoutError | ConnectionError):
            return False
        if isinstance(cause, OSError) and (cause.errno is not None or _is_failed_read(cause)):
            return False
        seen.add(id(cause))
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    return isinstance(error, Exception)


def _is_failed_read(error: OSError) -> bool:
    """For an error that has no number."""
    modules = {base.__module__.partition(".")[0] for base in type(error).__mro__}
    return isinstance(error, FileNotFoundError | PermissionError) or bool(
        modules & {"urllib", "requests", "ssl"}
    )


def add_context(error: BaseException, context: str) -> None:
    """Puts the context in front of the message, or in a note if the message cannot be changed."""
    if isinstance(error, OSError) and error.strerror:
        error.strerror = f"{context}: {error.strerror}"
        error.args = (error.errno, error.strerror)
    elif len(error.args) <= 1 and not isinstance(error, SystemExit):
        error.args = (f"{context}: {error.args[0]}" if error.args else context,)
    if context not in str(error):
        vars(error).setdefault("__notes__", []).append(f"in {context}")


def stray_stop(error: StopIteration) -> RuntimeError:
    """What to raise for a `StopIteration` from user code, which would end the epoch in silence."""
    return RuntimeError(f"StopIteration was raised in {error}")


class HelperTraceback(Exception):
    """The cause of an exception that was raised in a helper, where it shows the traceback."""


class Failure(NamedTuple):
    """An exception in a form that survives the way between processes."""

    whole: bytes | None
    type_alone: bytes | None
    message: str
    traceback: str

    @staticmethod
    def of(error: BaseException) -> Failure:
        text = "".join(traceback.format_exception(error))
        message = "\n".join([str(error), *getattr(error, "__notes__", [])])
        return Failure(_pickled(error), _pickled(type(error)), message, text)

    def exception(self) -> BaseException:
        error = self._rebuilt()
        error.__cause__ = HelperTraceback("\n" + self.traceback.rstrip())
        return error

    def _rebuilt(self) -> BaseException:
        # Unpickling calls `__init__` with the message, which a class of the user's may not expect.
        try:
            error: BaseException = pickle.loads(self.whole or b"")
            if self.message.startswith(str(error)):
                return error
        except Exception:
            pass
        try:
            error_type = pickle.loads(self.type_alone or b"")
            error = error_type.__new__(error_type)
            error.args = (self.message,)
            str(error)
            return error
        except Exception:
            return RuntimeError(self.traceback.rstrip().rpartition("\n")[2] or self.message)


def _pickled(value: object) -> bytes | None:
    try:
        return pickle.dumps(value)
    except Exception:
        return None


#: The argument `error_budget`: a burst, or a burst and a share. See `BadSampleBudget`.
ErrorBudget = int | tuple[int, float]


def burst_and_share(budget: ErrorBudget) -> tuple[int, float]:
    return (budget[0], budget[1]) if isinstance(budget, tuple | list) else (budget, 0.1)


class BadSampleBudget:
    """The crate's error budget, for the bad samples that Python code finds.

    Any stretch of rows may have `share` of them bad, and `burst` more. The first bad samples are
    added to `kept`.
    """

    def __init__(self, burst: int, share: float, kept: list[BaseException]) -> None:
        self._burst, self._share = burst, share
        self._kept = kept
        self._level = 0.0
        #: Whether there has been a bad sample. Until then, good ones change nothing.
        self.is_in_use = False

    def spend(self, rows: int, bad: list[Failure]) -> None:
        self.is_in_use |= bool(bad)
        room = max(0, _KEPT_BAD_SAMPLES - len(self._kept))
        self._kept.extend(failure.exception() for failure in bad[:room])
        self._level = max(0.0, self._level + len(bad) - self._share * rows)
        if bad and self._level > self._burst:
            raise DataError(
                f"too many bad samples: the error budget allows {self._burst} beyond "
                f"{self._share:.0%} of the rows; the last was {bad[-1].message}"
            ) from bad[-1].exception()
