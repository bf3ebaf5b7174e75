import itertools
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import batchwell as bw
import numpy as np
import pytest
from support import numbers, stored


def counting(**settings):
    return bw.Loader({"features": np.arange(100)[:, None]}, 8, shuffle=True, **settings)


def streaming(tables, **settings):
    return bw.Loader(bw.open(tables, access="stream"), 10, True, shuffle_window=50, **settings)


def test_each_pass_that_begins_moves_the_epoch_on():
    loader, orders = counting(), [numbers(counting().epoch(epoch)) for epoch in range(4)]
    assert orders[0] != orders[1] and sorted(orders[0]) == list(range(100))
    unused, probed = iter(loader), iter(loader)
    assert numbers([next(probed)]) == orders[0][:8]
    assert numbers(loader) == orders[1]
    assert numbers(unused) == orders[2]
    assert numbers(probed) == orders[0][8:]
    loader.sampler.set_epoch(1)
    assert numbers(loader) == orders[1]


def test_indices_name_the_rows_and_len_counts_the_batches():
    batches = list(counting())
    assert np.concatenate([batch.indices for batch in batches]).tolist() == numbers(batches)
    assert (len(batches), len(counting()), len(counting(drop_last=True))) == (13, 13, 12)


def test_weights_choose_the_samples():
    assert set(numbers(counting(weights=[0] * 98 + [1, 1]))) == {98, 99}


def test_a_kept_array_is_never_overwritten():
    source = bw.open("synthetic", samples=400, size=32)
    kept, copies = [], []
    for batch in bw.Loader(source, 8, prefetch=1):
        kept.append(batch["image"][1:])
        copies.append(kept[-1].copy())
    assert len(kept) == 50 and not kept[0].flags.owndata
    np.testing.assert_array_equal(kept, copies)


def test_buffers_are_lent_and_reused_though_labels_are_kept():
    loader = bw.Loader(bw.open("synthetic", samples=800, size=32), 8, prefetch=2)
    labels, addresses = [], set()
    for batch in loader:
        assert not batch["image"].flags.owndata
        labels.append(batch["label"])
        addresses.add(batch["image"].ctypes.data)
    plan, stats = loader.memory_plan(), loader.stats()
    assert len(addresses) <= plan.prefetch + plan.held_batches + 1
    assert (stats.batches, stats.samples) == (100, 800)
    assert stats.verdict in str(stats) and plan.batch_bytes >= 8 * 3 * 32 * 32 * 4


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "u8"])
def test_tensors_equal_arrays(pictures, dtype):
    torch = pytest.importorskip("torch")
    source = bw.open(pictures, size=64, dtype=dtype)
    tensor = next(iter(bw.Loader(source, output="torch", device="cpu")))["image"]
    types = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "u8": torch.uint8}
    assert tensor.dtype == types[dtype]
    np.testing.assert_array_equal(tensor.float(), next(iter(bw.Loader(source)))["image"])


def test_a_batch_goes_to_its_device_with_its_attributes():
    pytest.importorskip("torch")
    batch = next(iter(counting(output="torch", device="meta")))
    assert batch["features"].is_meta and len(batch.indices) == 8


def test_a_copy_from_the_loaders_own_buffer_never_runs_behind(monkeypatch):
    torch, asked = pytest.importorskip("torch"), []
    batch = next(iter(counting(output="torch")))
    monkeypatch.setattr(torch.Tensor, "to", lambda *_, non_blocking: asked.append(non_blocking))
    batch.to("cuda", non_blocking=True)
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda _: True)
    batch.to("cuda", non_blocking=True)
    assert asked == [False] * len(batch) + [True] * len(batch)


def test_ragged_rows_have_lengths(tmp_path):
    (tmp_path / "ids.jsonl").write_text('{"input_ids": [5, 6, 7]}\n{"input_ids": [8]}\n')
    batch = next(iter(bw.Loader(bw.open(tmp_path / "ids.jsonl", column="input_ids"))))
    assert batch["input_ids"].tolist() == [[5, 6, 7], [8, 0, 0]]
    assert batch.lengths["input_ids"].tolist() == [3, 1]


@pytest.mark.parametrize("stop", [0, 1, 12, 13])
def test_a_state_resumes_exactly_and_later_epochs_follow(stop):
    whole = counting()
    expected = numbers(whole) + numbers(whole)
    first, second = counting(), counting(threads=1)
    seen = numbers(itertools.islice(first, stop))
    second.load_state_dict(stored(first.state_dict()))
    assert seen + numbers(second) + numbers(second) == expected


def test_a_state_after_a_whole_pass_begins_the_next_epoch():
    first, second = counting(), counting()
    list(first)
    second.load_state_dict(stored(first.state_dict()))
    assert numbers(second) == numbers(first)


def test_a_pickled_loader_goes_on_with_the_next_epoch():
    loader = counting()
    list(loader)
    assert numbers(pickle.loads(pickle.dumps(loader))) == numbers(loader)


def test_a_state_of_another_run_or_a_damaged_one_is_refused():
    loader = counting()
    next(iter(loader))
    state = loader.state_dict()
    with pytest.raises(bw.CheckpointError, match="seed"):
        counting(seed=1).load_state_dict(state)
    for damaged in ({}, [], {**state, "epoch": -1}, {**state, "checkpoint": {}}):
        with pytest.raises(bw.CheckpointError):
            counting().load_state_dict(damaged)
    with pytest.raises(bw.CheckpointError, match="upgrade"):
        counting().load_state_dict({**state, "batchwell_state": 99})


@pytest.mark.parametrize(
    "steps",
    [
        [[7, 7], [999] * 3],
        # In these, some rank has had no batch.
        [[2, 0, 1], [999] * 2],
        [[1, 1], [0, 99, 0, 0, 2], [999] * 2],
        [[99, 3], [1, 1, 1], [999] * 2],
    ],
)
def test_a_stream_resumes_on_another_number_of_ranks(tables, steps):
    seen, states = [], []
    for job in steps:
        earlier, states = states, []
        for rank, most in enumerate(job):
            loader = streaming(tables, rank=rank, world_size=len(job), uneven="exact")
            if earlier:
                loader.load_state_dict(earlier)
            seen += numbers(itertools.islice(loader, most))
            states.append(stored(loader.state_dict()))
    assert sorted(seen) == list(range(1000))


def test_short_epochs_of_a_stream_go_on_from_each_other(tables):
    loader = streaming(tables, batches_per_epoch=10)
    assert sorted(n for _ in range(10) for n in numbers(loader)) == list(range(1000))


def test_ranks_of_a_stream_take_equal_steps(tables):
    epochs = [list(streaming(tables, rank=rank, world_size=3)) for rank in range(3)]
    assert len({len(batches) for batches in epochs}) == 1
    rows = [batch["features"][batch.valid, 0] for batches in epochs for batch in batches]
    assert sorted(np.concatenate(rows)) == list(range(1000))


def test_ranks_come_from_the_launcher_at_the_first_pass(monkeypatch):
    loader = counting()
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert numbers(loader) == numbers(counting(rank=1, world_size=2))
    assert len(numbers(counting(rank=0, world_size=1))) == 100


def test_a_bad_picture_is_named_or_skipped(pictures, tmp_path):
    root = shutil.copytree(pictures, tmp_path / "copy")
    (root / "bee" / "3.png").write_bytes(b"\x89PNG\r\n\x1a\nbroken")
    source = bw.open(root, size=8)
    with pytest.raises(bw.DataError, match="bee/3.png") as caught:
        list(bw.Loader(source))
    assert caught.value.sample == 11
    loader = bw.Loader(source, on_error="skip")
    (batch,) = loader
    assert len(batch["label"]) == 23
    assert [error.sample for error in batch.bad_samples + loader.bad_samples()] == [11, 11]


def test_a_timeout_names_the_sample():
    loader = bw.Loader(bw.open("synthetic", size=4, delay_ms=1500), 1, threads=1, timeout=0.05)
    with pytest.raises(bw.LoaderTimeout, match="sample 0"):
        next(iter(loader))


def test_a_job_that_cannot_fit_is_a_memory_error():
    with pytest.raises(MemoryError, match="limit"):
        bw.Loader(bw.open("synthetic"), 1024, memory_limit="10MB")


def test_threads_may_each_run_a_pass():
    loader = counting()
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(lambda n: numbers(loader.epoch(n)), range(8)))
    assert results == [numbers(counting().epoch(n)) for n in range(8)]


@pytest.mark.parametrize("epoch", [0, 5])
def test_a_state_between_passes_has_the_epoch_that_was_set(epoch):
    first, second = counting(), counting()
    list(first)
    first.set_epoch(epoch)
    second.load_state_dict(first.state_dict())
    assert numbers(second) == numbers(counting().epoch(epoch))
