import itertools
import random

import batchwell as bw
import pytest
import torch
from batchwell.torch import DataLoader
from samples import Counting, Made, epoch_of, noisy
from support import endless, numbers, stored
from torch.utils import data
from torchvision import datasets, transforms


def test_a_torchvision_dataset_gives_the_same_bytes_at_any_count_and_after_a_resume(pictures):
    steps = [transforms.RandomResizedCrop(8), transforms.ColorJitter(0.5), transforms.ToTensor()]
    folder = datasets.ImageFolder(pictures, transforms.Compose(steps))

    def loader(workers):
        return DataLoader(folder, 5, shuffle=True, num_workers=workers, seed=1)

    expected = epoch_of(loader(0))
    for workers in (1, 2, 5):
        assert epoch_of(loader(workers)) == expected
    first, second = loader(2), loader(5)
    seen = epoch_of(itertools.islice(first, 2))
    second.load_state_dict(stored(first.state_dict()))
    assert seen + epoch_of(second) == expected


def test_draws_differ_by_sample_epoch_and_rank():
    draws = []
    for rank in range(2):
        loader = DataLoader(Made(8, noisy), 2, num_workers=2, rank=rank, world_size=2)
        for _, python, numpy, tensor in itertools.chain(loader, loader):
            draws += python.tolist() + numpy.tolist() + tensor.flatten().tolist()
    assert len(set(draws)) == len(draws) == 64


def test_samples_do_not_move_the_trainers_generators():
    def generators_after(make):
        torch.manual_seed(1), random.seed(1)
        list(DataLoader(Made(4, make), shuffle=True))
        return random.getstate(), torch.get_rng_state().tolist()

    assert generators_after(noisy) == generators_after(int)


@pytest.mark.parametrize(
    "make",
    [lambda n: random.random() if n == 7 else 0.0, lambda _: torch.initial_seed(), noisy],
    ids=["seldom", "by the seed", "always"],
)
def test_no_count_of_workers_changes_a_draw(make):
    def two_epochs(workers):
        torch.manual_seed(1)
        loader = DataLoader(Made(12, make), 2, num_workers=workers)
        return epoch_of(loader), epoch_of(loader)

    first, second = two_epochs(0)
    assert first != second and two_epochs(2) == (first, second)


def test_a_seed_gives_the_order_of_the_native_loader():
    native = bw.Loader({"x": range(20)}, 20, shuffle=True, seed=5)
    loader = DataLoader(range(20), 20, shuffle=True, seed=5)
    for _ in range(2):
        (expected,), (batch,) = native, loader
        assert batch.tolist() == expected["x"].tolist() == list(loader.sampler)


ORDERS = {
    "shuffle": lambda: {"shuffle": True},
    "global generator": lambda: {"sampler": data.RandomSampler(range(10))},
    "own generator": lambda: {
        "sampler": data.WeightedRandomSampler(
            [1] * 10, 10, generator=torch.Generator().manual_seed(5)
        )
    },
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("stop", [0, 1, 3, 5, 7])
def test_a_resume_is_exact_though_the_new_process_has_another_seed(order, stop):
    def loader(seed):
        torch.manual_seed(seed)
        return DataLoader(Made(10, noisy), 3, num_workers=1, **ORDERS[order]())

    expected = epoch_of(itertools.islice(endless(loader(1)), 12))
    assert expected[:4] != expected[4:8]
    first = loader(1)
    seen = epoch_of(itertools.islice(endless(first), stop))
    state, second = stored(first.state_dict()), loader(2)
    second.load_state_dict(state)
    assert seen + epoch_of(itertools.islice(endless(second), 12 - stop)) == expected


def test_a_sampler_that_gives_other_samples_cannot_resume():
    first, second = (DataLoader(range(4), sampler=keys) for keys in ([0, 1, 2], [3, 1, 2]))
    next(iter(first))
    second.load_state_dict(first.state_dict())
    with pytest.raises(bw.CheckpointError, match="other samples"):
        list(second)


def test_an_iterable_dataset_resumes_with_the_same_workers_only():
    first, second, third = (DataLoader(Counting([5, 9]), 2, num_workers=n) for n in (2, 2, 1))
    expected = epoch_of(first.epoch(0))
    seen = epoch_of(itertools.islice(first.epoch(0), 3))
    second.load_state_dict(stored(first.state_dict()))
    assert seen + epoch_of(second) == expected
    with pytest.raises(bw.CheckpointError, match="num_workers"):
        third.load_state_dict(first.state_dict())


def test_nothing_is_sharded_twice(monkeypatch, tables):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert [int(row) for row in DataLoader(range(3))] == [0, 1, 2]
    assert [int(row) for row in DataLoader(range(6), shard=True)] == [1, 3, 5]
    with pytest.warns(bw.Note, match="each rank reads all"):
        assert len(list(DataLoader(range(6), shuffle=True))) == 6
    with pytest.raises(ValueError, match="`shard`"):
        DataLoader(range(6), sampler=[0], shard=True)
    assert [int(row) for row in DataLoader(range(6), sampler=[0, 4, 5])] == [0, 4, 5]
    assert [int(row) for row in DataLoader(range(6), batch_sampler=[[2], [4]])] == [2, 4]
    assert [int(row) for row in DataLoader(Counting([3]))] == [0, 1, 2]
    assert numbers(DataLoader(bw.open(tables), 2, sampler=[9, 4, 5])) == [9, 4, 5]


def test_a_native_source_resumes_under_a_sampler(tables):
    def loader():
        made = DataLoader(bw.open(tables), 50, sampler=data.DistributedSampler(range(1000), 2, 1))
        made.set_epoch(3)
        return made

    first, second = loader(), loader()
    seen = numbers(itertools.islice(first, 4))
    second.load_state_dict(stored(first.state_dict()))
    assert seen + numbers(second) == list(first.sampler)


@pytest.mark.parametrize("kept", [slice(None), slice(0, 1)])
def test_a_kept_tensor_is_never_overwritten(kept):
    loader = DataLoader(Made(80, lambda n: torch.full((50_000,), n)), 2, num_workers=2)
    tensors = [batch[kept] for batch in loader]
    assert [(int(one.min()), int(one[0].max())) for one in tensors] == [
        (n, n) for n in range(0, 80, 2)
    ]


def test_a_random_sampler_follows_each_ranks_own_seed():
    def draws(rank, seed):
        torch.manual_seed(seed)
        sampler = data.WeightedRandomSampler([1] * 1000, 8)
        return epoch_of(DataLoader(range(1000), 8, sampler=sampler, rank=rank, world_size=2))

    assert draws(0, 100) == draws(1, 100) != draws(1, 101)


def test_an_iterable_dataset_may_shuffle_and_then_take_its_share():
    class Dealt(data.IterableDataset):
        def __iter__(self):
            worker = data.get_worker_info()
            order = random.Random(worker.seed - worker.id).sample(range(100), 100)
            return iter(order[2 * rank + worker.id :: 4])

    seen = []
    for rank in range(2):
        torch.manual_seed(0)
        seen += DataLoader(Dealt(), None, num_workers=2, rank=rank, world_size=2)
    assert sorted(seen) == list(range(100))


@pytest.mark.parametrize("epoch", [3, 4])
def test_a_state_after_the_last_batch_follows_the_samplers_epoch(epoch):
    first, second = (
        DataLoader(range(8), 4, sampler=data.DistributedSampler(range(8), 1, 0)) for _ in "12"
    )
    first.sampler.set_epoch(3)
    assert len(list(itertools.islice(first, 2))) == 2
    second.load_state_dict(stored(first.state_dict()))
    second.sampler.set_epoch(epoch)
    assert [int(n) for batch in second for n in batch] == (
        [] if epoch == 3 else list(second.sampler)
    )
