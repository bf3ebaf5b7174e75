"""Whatever PyTorch's loader does that is no fault, ours does too."""

import gc
import itertools
import multiprocessing
import pickle
import random
import weakref

import batchwell as bw
import numpy as np
import pytest
import torch
from batchwell.torch import DataLoader
from samples import Made, epoch_of
from support import endless, numbers, wait_until
from torch.utils import data
from torch.utils.data.datapipes.iter import IterableWrapper

STAFFING = [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
with_each_staffing = pytest.mark.parametrize("staffing", STAFFING, ids=["none", "two", "kept"])


def own_share(items):
    worker = data.get_worker_info()
    return items[worker.id :: worker.num_workers] if worker else items


class Dice(data.IterableDataset):
    def __iter__(self):
        return ((random.random(), np.random.rand(), torch.rand(())) for _ in range(6))


class Rewinding(data.IterableDataset):
    def __iter__(self):
        self.rest = iter(own_share(range(9)))
        return self

    def __next__(self):
        return next(self.rest)


class Eager(data.Sampler):
    def __iter__(self):
        return iter(torch.randperm(12).view(4, 3).tolist())


class Bookmarked(data.IterableDataset):
    """It counts its epochs, and keeps its place."""

    def __init__(self):
        self.epoch = self.place = 0

    def __iter__(self):
        for number in own_share(range(11))[self.place :]:
            self.place += 1
            yield 100 * self.epoch + number
        self.epoch, self.place = self.epoch + 1, 0

    def state_dict(self):
        return dict(vars(self))

    def load_state_dict(self, state):
        vars(self).update(state)


class BookmarkedSampler(Bookmarked):
    def __iter__(self):
        return (number % 7 for number in super().__iter__())


CASES = {
    "shuffled": lambda: {"dataset": range(11), "batch_size": 3, "shuffle": True},
    "generator": lambda: {**CASES["shuffled"](), "generator": torch.Generator().manual_seed(4)},
    "eager": lambda: {"dataset": range(12), "batch_sampler": Eager()},
    "dice": lambda: {"dataset": Dice(), "batch_size": 2},
    "rewinding": lambda: {"dataset": Rewinding(), "batch_size": 2},
    "pipe": lambda: {"dataset": IterableWrapper(range(9)).shuffle().sharding_filter()},
    "bookmarked": lambda: {"dataset": Bookmarked(), "batch_size": 2},
    "sampler": lambda: {"dataset": range(7), "batch_size": 2, "sampler": BookmarkedSampler()},
}


def made(kind, case, staffing, seed=1):
    torch.manual_seed(seed), random.seed(seed), np.random.seed(seed)
    return kind(**CASES[case](), **staffing)


@with_each_staffing
@pytest.mark.parametrize("case", CASES)
def test_three_epochs_are_pytorchs(case, staffing):
    def three_epochs(kind):
        loader = made(kind, case, staffing)
        return [epoch_of(loader) for _ in range(3)], torch.rand(()).item()

    assert three_epochs(DataLoader) == three_epochs(data.DataLoader)


@with_each_staffing
@pytest.mark.parametrize("case", CASES)
def test_a_state_resumes_exactly_after_a_peek(case, staffing):
    first, expected, states = made(DataLoader, case, staffing), [], {}
    for epoch in range(3):
        for number, batch in enumerate(first):
            expected += epoch_of([batch])
            if (epoch, number) in [(0, 0), (1, 1)]:
                states[len(expected)] = pickle.dumps(first.state_dict())
        if epoch == 0:
            states[len(expected)] = pickle.dumps(first.state_dict())
    for done, state in states.items():
        second = made(DataLoader, case, staffing, seed=2)
        second.load_state_dict(pickle.loads(state))
        assert epoch_of([next(iter(second))]) == [expected[done]], done
        rest = itertools.islice(endless(second), len(expected) - done)
        assert epoch_of(rest) == expected[done:], done


def test_a_subclass_may_replace_the_batch_sampler():
    class Twice(DataLoader):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            object.__setattr__(self, "batch_sampler", [*self.batch_sampler] * 2)

        def state_dict(self):
            return {"inner": super().state_dict()}

    loader = Twice(range(3), 2)
    assert isinstance(loader, data.DataLoader)
    assert [batch.tolist() for batch in loader] == [[0, 1], [2]] * 2
    assert loader.state_dict()["inner"]["finished"]


def test_a_loader_ends_with_its_last_reference():
    gc.disable()
    try:
        loader = DataLoader(range(4), num_workers=1, persistent_workers=True)
        list(loader)
        gone = weakref.ref(loader)
        del loader
        assert gone() is None and not multiprocessing.active_children()
    finally:
        gc.enable()


def test_out_of_order_a_slow_batch_holds_up_no_other_and_a_state_loses_none(tmp_path):
    def make(number):
        wait_until(lambda: number > 0 or (tmp_path / "go").exists())
        return number

    first, second = (DataLoader(Made(9, make), num_workers=2, in_order=False) for _ in "12")
    seen = [int(batch) for batch in itertools.islice(first, 3)]
    second.load_state_dict(first.state_dict())
    (tmp_path / "go").touch()
    assert 0 not in seen and sorted(seen + [int(batch) for batch in second]) == list(range(9))


def test_a_native_dataset_is_a_pytorch_dataset(tables):
    source = bw.open(tables)
    assert (source[-1]["features"].tolist(), source[-1]["label"]) == ([999, 49], 1)
    with pytest.raises(IndexError, match="1000"):
        source[1000]
    for arguments in [
        {"batch_size": 64, "shuffle": True},
        {"batch_sampler": [[5], [9, 2, 9], [0, 1]]},
        {"batch_size": 1, "sampler": list(range(1000)) * 2},
        {"batch_size": 3, "sampler": [4, 5], "collate_fn": lambda rows: rows[::-1]},
        {"batch_size": None, "sampler": [7]},
    ]:
        epochs = []
        for kind in (DataLoader, data.DataLoader):
            torch.manual_seed(3)
            batches = kind(source, **arguments)
            epochs.append(epoch_of(dict(one) if isinstance(one, dict) else one for one in batches))
        assert epochs[0] == epochs[1], arguments


def test_a_native_dataset_is_augmented_anew_and_resumes_exactly(pictures, tables):
    source = bw.open(pictures, transform="train", size=8)
    assert source[0]["image"].tobytes() != source[0]["image"].tobytes()
    first, second = (DataLoader(source, 2, sampler=[0] * 6) for _ in "12")
    batches = iter(first)
    images = [*next(batches)["image"]]
    state = first.state_dict()
    rest = epoch_of(batch["image"] for batch in batches)
    images += [image for batch in first for image in batch["image"]]
    assert len({image.numpy().tobytes() for image in images}) == 8
    second.load_state_dict(state)
    assert epoch_of(batch["image"] for batch in second) == rest
    with pytest.raises(bw.CheckpointError):
        DataLoader(bw.open(tables), 2, sampler=[0] * 6).load_state_dict(state)


def test_a_native_stream_shards_itself_and_is_refused_by_index(tables):
    stream = bw.open(tables, access="stream")
    shares = [numbers(DataLoader(stream, 50, True, rank=rank, world_size=2)) for rank in range(2)]
    assert sorted(shares[0] + shares[1]) == list(range(1000))
    assert len(numbers(DataLoader(stream, 50, rank=1, world_size=2, shard=False))) == 1000
    with pytest.raises(TypeError, match="by index"):
        stream[0]
    with pytest.raises(TypeError, match="batchwell.torch.prepare"):
        list(data.DataLoader(DataLoader(stream).dataset))
