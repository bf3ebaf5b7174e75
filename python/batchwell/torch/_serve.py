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
from ._collate import collate_later
from ._failures import Failure, name_place
from ._fetch import COLLATING, ITERATING, Fetcher, Recipe
from ._seeds import seed_globals
from ._shared import Status, Writer

IDLE = -1
STARTING = "`worker_init_fn`"


class Reply(NamedTuple):
    helper: int
    #: The batch as `pack` gave it, if there is one.
    packed: Any
    has_batch: bool
    bad: list[Failure]
    failure: Failure | None


class Role(NamedTuple):
    id: int
    num_workers: int
    seed: int


def serve_in_process(channel: socket.socket, recipe: Recipe, role: Role) -> None:
    # Ctrl-C reaches the whole process group, and it is the trainer's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    trainer = multiprocessing.parent_process()
    assert trainer is not None
    _native.exit_with_parent(trainer.sentinel)
    # Collecting what was inherited would write to its pages, and so copy them.
    gc.freeze()
    torch.set_num_threads(1)
    seed_globals(role.seed)
    torch_worker._worker_info = torch_worker.WorkerInfo(
        id=role.id, num_workers=role.num_workers, seed=role.seed, dataset=recipe.dataset
    )
    if recipe.collate is default_collate:
        recipe = dataclasses.replace(recipe, collate=collate_later)
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    for file in descriptors:
        _serve(channel, recipe, role, Status(file), Writer(file).pack, seeds=True)


def serve_in_thread(
    channel: socket.socket, recipe: Recipe, role: Role, status: Status, pack: Callable[[Any], Any]
) -> None:
    with channel:
        _serve(channel, recipe, role, status, pack, seeds=False)


def _serve(
    channel: socket.socket,
    recipe: Recipe,
    role: Role,
    status: Status,
    pack: Callable[[Any], Any],
    seeds: bool,
) -> None:
    number = 0

    def announce(key: Any) -> None:
        status.write(number, key if key is COLLATING or key is ITERATING else f"sample {key!r}")

    fetcher = Fetcher(recipe, announce, seeds)
    fetcher.has_seeded_pass = True
    status.write(0, STARTING)
    failed_start = _initialise(recipe, role)
    status.write(IDLE, "")
    # The trainer closes the socket whenever it has no more use for this helper.
    with contextlib.suppress(ConnectionError), channel.makefile("rb") as incoming:
        while len(header := incoming.read(8)) == 8:
            size = int.from_bytes(header, "little")
            if len(message := incoming.read(size)) < size:
                return
            reply = Reply(role.id, None, False, [], failed_start)
            try:
                number, job = pickle.loads(message)
                if failed_start is None:
                    batch, has_batch, bad = fetcher.fetch(job)
                    packed = _packed(pack, batch) if has_batch else None
                    reply = Reply(role.id, packed, has_batch, bad, None)
                    del batch
            except BaseException as error:
                reply = reply._replace(failure=Failure.of(error))
            status.write(IDLE, "")
            answer = pickle.dumps(reply)
            channel.sendall(len(answer).to_bytes(8, "little") + answer)


def _initialise(recipe: Recipe, role: Role) -> Failure | None:
    try:
        if recipe.init is not None:
            recipe.init(role.id)
    except BaseException as error:
        name_place(error, STARTING)
        return Failure.of(error)
    return None


def _packed(pack: Callable[[Any], Any], batch: Any) -> Any:
    try:
        return pack(batch)
    except Exception as error:
        name_place(error, "sending a batch to the trainer")
        raise
