"""A helper's life: it answers the jobs that come over its socket, until that closes."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import multiprocessing
import pickle
import signal
import socket
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.utils.data import default_collate
from torch.utils.data._utils import worker as torch_worker

from .. import _native
from .._failures import Failure, add_context
from ._collate import collate_later
from ._fetch import COLLATING, ITERATING, Fetcher, Recipe, Seeder
from ._own_state import Record
from ._pipes import shard_if_pipe
from ._seeds import seed_as_pytorch, seed_globals
from ._shared import Status, Writer

IDLE = -1
STARTING = "`worker_init_fn`"


class Reply(NamedTuple):
    helper: int
    #: The batch as `pack` gave it, if there is one.
    packed: Any
    has_batch: bool
    bad: list[Failure]
    record: Record | None
    failure: Failure | None = None


class Role(NamedTuple):
    """What one helper is told about itself, much as in PyTorch's `WorkerInfo`."""

    id: int
    num_workers: int
    seed: int
    #: Whether the seed gives the draws that it does in PyTorch.
    is_seeded_as_pytorch: bool
    #: The rank and the world size, for a `DataPipe`.
    shard: tuple[int, int]


def serve_in_process(
    channel: socket.socket, files: socket.socket, recipe: Recipe, role: Role
) -> None:
    """A helper process's `main`. `channel` carries jobs, and `files` the shared memory's files."""
    # Ctrl-C reaches the whole process group, and it is the trainer's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    trainer = multiprocessing.parent_process()
    assert trainer is not None
    _native.exit_with_parent(trainer.sentinel)
    # Collecting what was inherited would write to its pages, and so copy them.
    gc.freeze()
    torch.set_num_threads(1)
    if role.is_seeded_as_pytorch:
        seed_as_pytorch(role.seed - role.id, role.id)
    else:
        seed_globals(role.seed)
    torch_worker._worker_info = torch_worker.WorkerInfo(
        id=role.id, num_workers=role.num_workers, seed=role.seed, dataset=recipe.dataset
    )
    if recipe.collate is default_collate:
        recipe = dataclasses.replace(recipe, collate=collate_later)
    _, descriptors, _, _ = socket.recv_fds(files, 1, 1)
    for file in descriptors:
        _serve(channel, recipe, role, Status(file), Writer(files).pack, seed_globals)


def serve_in_thread(
    channel: socket.socket, recipe: Recipe, role: Role, status: Status, pack: Callable[[Any], Any]
) -> None:
    with channel:
        _serve(channel, recipe, role, status, pack, None)


def _serve(
    channel: socket.socket,
    recipe: Recipe,
    role: Role,
    status: Status,
    pack: Callable[[Any], Any],
    seed: Seeder,
) -> None:
    number = 0

    def announce(key: Any) -> None:
        status.write(number, key if key is COLLATING or key is ITERATING else f"sample {key!r}")

    status.write(0, STARTING)
    failed_start = _initialise(recipe, role, is_process=seed is not None)
    fetcher = Fetcher(recipe, announce)
    status.write(IDLE, "")
    # The trainer closes the socket whenever it has no more use for this helper.
    with contextlib.suppress(ConnectionError), channel.makefile("rb") as incoming:
        _send(channel, Reply(role.id, None, False, [], None, failed_start))
        while (message := receive(incoming.read)) is not None:
            try:
                number, job = pickle.loads(message)
                batch, has_batch, bad = fetcher.fetch(job, seed)
                record = fetcher.record()
                reply = Reply(
                    role.id, _packed(pack, batch) if has_batch else None, has_batch, bad, record
                )
                del batch
            except BaseException as error:
                reply = Reply(role.id, None, False, [], None, Failure.of(error))
            status.write(IDLE, "")
            _send(channel, reply)


def receive(read: Callable[[int], bytes]) -> bytes | None:
    """A message is its length in eight bytes, and then itself. None if the socket has closed."""
    header = read(8)
    size = int.from_bytes(header, "little")
    return message if len(header) == 8 and len(message := read(size)) == size else None


def _send(channel: socket.socket, reply: Reply) -> None:
    try:
        answer = pickle.dumps(reply)
    except Exception as error:
        add_context(error, "sending the dataset's state to the trainer")
        answer = pickle.dumps(reply._replace(record=None, failure=Failure.of(error)))
    channel.sendall(len(answer).to_bytes(8, "little") + answer)


def _initialise(recipe: Recipe, role: Role, is_process: bool) -> Failure | None:
    try:
        # Threads share one dataset, which is the rank's.
        worker, workers = (role.id, role.num_workers) if is_process else (0, 1)
        shard_if_pipe(recipe.dataset, role.shard, worker, workers)
        if recipe.init is not None:
            recipe.init(role.id)
    except BaseException as error:
        add_context(error, STARTING)
        return Failure.of(error)
    return None


def _packed(pack: Callable[[Any], Any], batch: Any) -> Any:
    try:
        return pack(batch)
    except Exception as error:
        add_context(error, "sending a batch to the trainer")
        raise
