"""The trainer's side of the helpers: starting them, giving them jobs, and ending them."""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing.process
import os
import pickle
import select
import signal
import socket
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import _native
from .._errors import LoaderTimeout
from ._fetch import Job, Recipe
from ._serve import IDLE, Reply, Role, receive, serve_in_process, serve_in_thread
from ._shared import Reader, Status, new_status_file

# How long a helper may take to leave by itself, if it is idle and if it is in a sample.
_IDLE_GRACE_SECONDS = 5.0
_BUSY_GRACE_SECONDS = 0.1
# Between looks at whether the helpers live, and at which of them has a reply.
_LIFE_CHECK_SECONDS = 0.1
_SHORTEST_NAP_SECONDS, _LONGEST_NAP_SECONDS = 0.0001, 0.002

_processes: weakref.WeakSet[Any] = weakref.WeakSet()


def _disown_helpers() -> None:
    """Otherwise `multiprocessing` would end the trainer's helpers when a fork of it exits."""
    vars(multiprocessing.process)["_children"].difference_update(_processes)


os.register_at_fork(after_in_child=_disown_helpers)


class HelperSettings(NamedTuple):
    num_workers: int
    #: A `multiprocessing` context, or None for threads.
    context: Any
    #: Jobs in flight for each helper.
    depth: int
    timeout: float
    #: Whether a job is for one certain helper, as those of an iterable dataset are. Each helper
    #: is then a *lane* of its own; otherwise all share lane 0.
    is_addressed: bool


class _Helper:
    """What a process and a thread have in common."""

    def __init__(self, role: Role) -> None:
        self.id = role.id
        self.channel, self._far_end = socket.socketpair()
        self._file = new_status_file()
        self.status = Status(self._file)

    def hang_up(self) -> None:
        # Closing would not do, as processes that were forked since hold the socket too.
        with contextlib.suppress(OSError):
            self.channel.shutdown(socket.SHUT_RDWR)
        self.channel.close()


class _Process(_Helper):
    def __init__(self, recipe: Recipe, role: Role, context: Any) -> None:
        super().__init__(role)
        files, far_files = socket.socketpair()
        reader = Reader(files)
        self.unpack, self.discard, self._close_files = reader.unpack, reader.discard, reader.close
        arguments = (self._far_end, far_files, recipe, role)
        self._process = context.Process(target=serve_in_process, args=arguments, daemon=True)
        _processes.add(self._process)
        try:
            socket.send_fds(files, [b"f"], [self._file])
            self._process.start()
        except BaseException:
            self.hang_up()
            self._close_files()
            raise
        finally:
            self._far_end.close()
            far_files.close()
            os.close(self._file)

    def cause_of_death(self) -> str | None:
        code = self._process.exitcode
        if code is None:
            return None
        if code >= 0:
            return f"(pid {self._process.pid}) exited with status {code}"
        name = signal.Signals(-code).name if -code in signal.Signals._value2member_map_ else -code
        hint = ", as happens when memory runs out," if -code == signal.SIGKILL else ""
        return f"(pid {self._process.pid}) was killed by signal {name}{hint}"

    def end(self, patience: float) -> None:
        self._process.join(patience)
        self._process.kill()
        self._process.join(_IDLE_GRACE_SECONDS)
        self._close_files()


class _Thread(_Helper):
    def __init__(self, recipe: Recipe, role: Role) -> None:
        super().__init__(role)
        os.close(self._file)
        batches: dict[int, Any] = {}
        tickets = itertools.count()

        def pack(batch: Any) -> int:
            ticket = next(tickets)
            batches[ticket] = batch
            return ticket

        self.unpack = self.discard = batches.pop
        arguments = (self._far_end, recipe, role, self.status, pack)
        self._thread = threading.Thread(target=serve_in_thread, args=arguments, daemon=True)
        self._thread.start()

    def cause_of_death(self) -> str | None:
        return None if self._thread.is_alive() else "(a thread) ended"

    def end(self, patience: float) -> None:
        # A thread cannot be killed. Waiting lets it leave torch's code before the interpreter ends.
        if self._thread is not threading.current_thread():
            self._thread.join(max(patience, 1.0))


class Helpers:
    """A lane's replies come in the order of its jobs. The helpers end when this is dropped."""

    def __init__(self, recipe: Recipe, settings: HelperSettings, roles: list[Role]) -> None:
        self._helpers: list[_Process | _Thread] = []
        self._timeout = settings.timeout
        self._numbers = itertools.count()
        self._relays: list[_native.Relay] = []
        self._trainer = os.getpid()
        self.close = weakref.finalize(self, _end, self._helpers, self._relays, self._trainer)
        for role in roles:
            if settings.context is None:
                self._helpers.append(_Thread(recipe, role))
            else:
                self._helpers.append(_Process(recipe, role, settings.context))
        with self._ending_on_error():
            self._await_starts()
        sockets = [helper.channel.fileno() for helper in self._helpers]
        for group in [[one] for one in sockets] if settings.is_addressed else [sockets]:
            self._relays.append(_native.Relay(group, settings.depth * len(group), self._timeout))
        #: For each lane, the jobs that are not yet answered.
        self.awaited = [0] * len(self._relays)

    def _await_starts(self) -> None:
        start, sockets = time.monotonic(), select.poll()
        for helper in self._helpers:
            sockets.register(helper.channel, select.POLLIN)
            while not sockets.poll(1000 * _LIFE_CHECK_SECONDS):
                self._check_patience(start)
            sockets.unregister(helper.channel)
            with helper.channel.makefile("rb") as incoming:
                message = receive(incoming.read)
            if message is None:
                raise OSError("a helper hung up")
            if (failure := pickle.loads(message).failure) is not None:
                raise failure.exception()

    @property
    def is_usable(self) -> bool:
        return self.close.alive and os.getpid() == self._trainer

    def post(self, job: Job, lane: int = 0) -> None:
        message = pickle.dumps((next(self._numbers), job), pickle.HIGHEST_PROTOCOL)
        self._relays[lane].post(message)
        self.awaited[lane] += 1

    def take(self, lane: int = 0) -> Reply:
        """The reply to a lane's oldest job, with its batch unpacked."""
        reply = self._take_packed(lane)
        if not reply.has_batch:
            return reply
        return reply._replace(packed=self._helpers[reply.helper].unpack(reply.packed))

    def first_ready(self, lanes: Sequence[int]) -> int:
        """Waits until one of some lanes has a reply."""
        start, nap = time.monotonic(), _SHORTEST_NAP_SECONDS
        with self._ending_on_error():
            while not (ready := [lane for lane in lanes if self._relays[lane].has_reply()]):
                self._check_patience(start)
                time.sleep(nap)
                nap = min(2 * nap, _LONGEST_NAP_SECONDS)
        return ready[0]

    def discard_all(self) -> None:
        """Waits out the jobs of a pass that was abandoned."""
        for lane, count in enumerate(self.awaited):
            for _ in range(count):
                if (reply := self._take_packed(lane)).has_batch:
                    self._helpers[reply.helper].discard(reply.packed)

    def _take_packed(self, lane: int) -> Reply:
        with self._ending_on_error():
            self._check_lives()
            self.awaited[lane] -= 1
            reply: Reply = pickle.loads(self._relays[lane].take(self._check_lives))
        return reply

    @contextlib.contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        if os.getpid() != self._trainer:
            raise RuntimeError("this pass was live when the process forked; start a new one")
        try:
            yield
        except BaseException as error:
            explained = self._explain(error)
            self.close()
            if explained is None:
                raise
            raise explained from None

    def _check_patience(self, start: float) -> None:
        self._check_lives()
        if 0 < self._timeout < time.monotonic() - start:
            raise LoaderTimeout

    def _check_lives(self) -> None:
        for helper in self._helpers:
            if (cause := helper.cause_of_death()) is not None:
                job, key = helper.status.read()
                doing = "it was idle" if job == IDLE else f"it was at {key or 'its start'}"
                raise RuntimeError(f"helper {helper.id} {cause} while {doing}")

    def _explain(self, error: BaseException) -> Exception | None:
        """An error that names the helper or the sample, for one of a relay's, which cannot."""
        if isinstance(error, LoaderTimeout):
            busy = [status for one in self._helpers if (status := one.status.read())[0] != IDLE]
            stuck = min(busy)[1] if busy else ""
            message = f"DataLoader timed out after {self._timeout:g} seconds"
            return LoaderTimeout(f"{message}: {stuck or 'a helper'} is stuck")
        # A socket closes a moment before its process can be seen to have ended.
        deadline = time.monotonic() + 0.5
        while type(error) in (OSError, ConnectionResetError) and time.monotonic() < deadline:
            try:
                self._check_lives()
            except RuntimeError as death:
                return death
            time.sleep(0.005)
        return None


def _end(helpers: list[_Process | _Thread], relays: list[_native.Relay], trainer: int) -> None:
    if os.getpid() != trainer:
        return
    for helper in helpers:
        helper.hang_up()
    relays.clear()
    start = time.monotonic()
    for helper in helpers:
        is_idle = helper.status.read()[0] == IDLE
        grace = _IDLE_GRACE_SECONDS if is_idle else _BUSY_GRACE_SECONDS
        helper.end(max(0.0, start + grace - time.monotonic()))
    helpers.clear()
