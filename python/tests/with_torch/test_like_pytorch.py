"""Each case runs through PyTorch's loader too, which gives the right answer."""

import collections
import os
import pickle
import sys

import numpy as np
import pytest
import torch
from batchwell.torch import DataLoader
from samples import WORKERS, Counting, Made, epoch_of, process_id
from torch.utils import data

Point = collections.namedtuple("Point", "x y")


def assert_alike(dataset, **arguments):
    theirs = data.DataLoader(dataset, **{k: v for k, v in arguments.items() if k != "worker_type"})
    ours = DataLoader(dataset, **arguments)
    assert epoch_of(ours) == epoch_of(theirs)
    if not isinstance(dataset, data.IterableDataset):
        assert len(ours) == len(theirs)


def everything(n):
    return {
        "numbers": (n, n / 2, n % 2 == 0, np.float32(n), np.uint8(n)),
        "text": [f"sample {n}", b"bytes"],
        "point": Point(torch.full((2, 3), n).t(), np.full((3, 2), n, np.int16).T),
        "ordered": collections.OrderedDict(b=torch.tensor(n), a=torch.ones(0)),
        "kinds": [torch.full((2,), n).to(kind) for kind in (torch.bfloat16, torch.bool)],
        "large": torch.full((40_000,), float(n)),
        "complex": torch.tensor([n + 1j]),
    }


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("batch_size", [3, None])
def test_batches_have_the_same_structure(workers, batch_size):
    assert_alike(Made(5, everything), batch_size=batch_size, **workers)


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"batch_size": 4, "drop_last": True},
        {"batch_size": 20, "drop_last": True},
        {"batch_size": 2, "sampler": [7, 7, 0, 3, 9]},
        {"batch_size": None, "sampler": [slice(0, 3), slice(3, 4)]},
        {"batch_sampler": [[1], [5, 2, 8], [0, 0]]},
        {"batch_size": 3, "collate_fn": lambda rows: {"sum": sum(rows), "rows": rows}},
        {"batch_size": 3, "collate_fn": lambda rows: None},
        {"batch_size": None, "collate_fn": str},
        {"batch_size": 2, "sampler": data.DistributedSampler(range(10), 2, 1)},
    ],
)
def test_orders_and_collation_are_the_same(workers, arguments):
    assert_alike(list(range(10)), **arguments, **workers)


@pytest.mark.parametrize("workers", WORKERS)
def test_keys_need_not_be_numbers_and_a_dataset_may_be_empty(workers):
    assert_alike({"a": 1, "b": 2}, batch_size=2, sampler=["b", "a"], **workers)
    assert_alike([], **workers)


@pytest.mark.parametrize("num_workers", [0, 3])
@pytest.mark.parametrize(
    "arguments", [{"batch_size": None}, {"batch_size": 3}, {"batch_size": 3, "drop_last": True}]
)
def test_iterable_datasets_take_the_same_turns(num_workers, arguments):
    assert_alike(Counting([7, 0, 20]), num_workers=num_workers, **arguments)
    assert_alike(Counting([4, 2, 1]) + Counting([1, 5, 2]), num_workers=num_workers, **arguments)


def test_a_dataset_that_takes_many_keys_gets_them():
    class Bulk(Made):
        def __getitems__(self, keys):
            return [sum(keys)] * len(keys)

    assert_alike(data.Subset(Bulk(9, int), [8, 1, 3]), batch_size=2, num_workers=1)


def test_sparse_tensors_and_tensors_with_attributes_pass():
    def make(n):
        marked = torch.ones(2)
        marked.mark = n
        return torch.eye(2).to_sparse(), marked

    batches = list(DataLoader(Made(2, make), None, num_workers=1, collate_fn=tuple))
    assert [(sparse.to_dense().trace(), marked.mark) for sparse, marked in batches] == [
        (2, 0),
        (2, 1),
    ]


@pytest.mark.parametrize("context", ["fork", "spawn", "forkserver"])
def test_every_start_method_works(context):
    loader = DataLoader(Made(5, float), 2, num_workers=1, multiprocessing_context=context)
    assert epoch_of(loader) == epoch_of(data.DataLoader(Made(5, float), 2))


def test_workers_know_who_they_are_and_are_initialised():
    def initialise(worker):
        data.get_worker_info().dataset.lengths = [worker + 1] * 2

    assert_alike(Counting([9, 9]), num_workers=2, worker_init_fn=initialise)
    facts = Made(1, lambda _: [data.get_worker_info().num_workers, torch.get_num_threads()])
    assert_alike(facts, num_workers=2)


@pytest.mark.parametrize("persistent", [False, True])
def test_only_persistent_workers_outlive_a_pass(persistent):
    loader = DataLoader(Made(4, process_id), num_workers=1, persistent_workers=persistent)
    abandoned = int(next(iter(loader)))
    first, second = ({int(batch) for batch in loader} for _ in range(2))
    assert len({abandoned} | first | second) == (1 if persistent else 3)


def test_a_dataset_that_changes_between_epochs_is_seen_to():
    rows = [1, 2]
    loader = DataLoader(rows, 8, num_workers=1)
    assert [batch.tolist() for batch in loader] == [[1, 2]]
    rows.append(3)
    assert [batch.tolist() for batch in loader] == [[1, 2, 3]]


@pytest.mark.parametrize(
    "arguments",
    [
        {"num_workers": -1},
        {"timeout": -1},
        {"batch_size": 0},
        {"batch_size": 1.5},
        {"prefetch_factor": 2},
        {"persistent_workers": True},
        {"multiprocessing_context": "spawn"},
        {"multiprocessing_context": "bad", "num_workers": 1},
        {"sampler": [0], "shuffle": True},
        {"batch_sampler": [[0]], "batch_size": 2},
        {"batch_sampler": [[0]], "drop_last": True},
        {"batch_size": None, "drop_last": True},
        {"dataset": Counting([1]), "shuffle": True},
        {"dataset": Counting([1]), "sampler": [0]},
    ],
)
def test_what_pytorch_refuses_is_refused(arguments):
    for loader in (data.DataLoader, DataLoader):
        with pytest.raises(ValueError):
            loader(**{"dataset": [0], **arguments})


def test_settings_are_read_as_in_pytorch_and_cannot_be_changed():
    ours, theirs = (kind([0], 4, num_workers=1) for kind in (DataLoader, data.DataLoader))
    for name in "dataset batch_size num_workers drop_last prefetch_factor collate_fn".split():
        assert getattr(ours, name) == getattr(theirs, name)
    with pytest.raises(ValueError, match="batch_size"):
        ours.batch_size = 2
    assert epoch_of(pickle.loads(pickle.dumps(ours))) == epoch_of(theirs)


@pytest.mark.skipif(torch.accelerator.is_available(), reason="it is about having no accelerator")
def test_pinning_without_an_accelerator_warns():
    with pytest.warns(UserWarning, match="pin_memory"):
        assert len(list(DataLoader([0], pin_memory=True))) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")
def test_batches_are_pinned_and_reach_the_gpu_whole():
    rows = torch.rand(64, 100_000)
    assert next(iter(DataLoader(rows, 4, num_workers=2, pin_memory=True))).is_pinned()
    batches = list(DataLoader(rows, 4, num_workers=2, pin_memory=True, device="cuda"))
    assert torch.equal(torch.cat(batches).cpu(), rows)


def test_what_a_dataset_or_a_sampler_gives_is_passed_on_as_it_is():
    class Columns(Made):
        def __getitems__(self, keys):
            return {"keys": torch.tensor(keys)}

    def same(batch):
        return batch

    assert_alike(Columns(3, int), batch_size=2, collate_fn=same, num_workers=1)
    batches = [torch.tensor([2, 0]), [], np.array([1])]
    assert_alike(Made(3, same), batch_sampler=batches, collate_fn=same, num_workers=1)
    pictures = torch.rand(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    (batch,) = DataLoader([pictures], None, num_workers=1)
    assert torch.equal(batch, pictures) and batch.stride() == pictures.stride()


class Tensors(collections.UserDict):
    def __setitem__(self, key, value):
        super().__setitem__(key, torch.as_tensor(value))


def test_a_container_of_the_users_gets_real_tensors():
    (batch,) = DataLoader([Tensors(x=[1]), Tensors(x=[2])], 2, num_workers=1)
    assert batch["x"].tolist() == [[1], [2]]


def test_helpers_are_threads_if_there_is_no_gil():
    (helper,) = DataLoader(Made(1, process_id), num_workers=1)
    assert (int(helper) == os.getpid()) == (not getattr(sys, "_is_gil_enabled", lambda: True)())
