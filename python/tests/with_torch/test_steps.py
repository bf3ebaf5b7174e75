"""`map` and `collate_fn` on workers, and fields under PyTorch's loaders."""

import gc
import os
import random
import signal
import time

import batchwell as bw
import numpy as np
import psutil
import pytest
import torch
from batchwell.torch import DataLoader
from records import ROWS, as_lists, column, epoch, png, records, write
from support import PATIENCE, is_gone, stored, wait_until

ALL = list(range(ROWS))


def counting(count=ROWS):
    return bw.concat([{"n": np.arange(count)}])


def noisy(sample):
    return {**sample, "a": random.random(), "b": np.random.rand(2), "c": torch.rand(2)}


def with_process(sample):
    return {**sample, "process": os.getpid()}


def failing_at_five(sample):
    if sample["n"] == 5:
        raise KeyError("five")
    return noisy(sample)


@pytest.fixture(params=["dataset", "stream"])
def source(request, tmp_path, words):
    fields = {"n": bw.Value(), "name": bw.Value(), "input_ids": bw.Text("text", words)}
    return bw.open(write(tmp_path / "a.jsonl", records()), fields=fields, access=request.param)


# Without functions


def test_fields_as_tensors(source):
    wanted = epoch(bw.Loader(source, 8))
    for loader in (bw.Loader(source, 8, output="torch"), DataLoader(source, 8, num_workers=2)):
        batches = [batch.to("cpu") for batch in loader]
        assert epoch(batches) == wanted
        assert [type(own) for own in batches[0].values()] == [
            torch.Tensor,
            list,
            *[torch.Tensor] * 2,
        ]
    moved = batches[0].to("meta")
    assert moved["input_ids"].is_meta and moved["name"] == wanted[0]["name"]


def test_types_may_be_those_of_pytorch(pictures):
    fields = {"x": bw.Image(size=2, dtype=torch.bfloat16), "y": bw.Image(size=2, dtype=torch.uint8)}
    batch = next(iter(bw.Loader(bw.open(pictures, fields=fields), output="torch")))
    assert (batch["x"].dtype, batch["y"].dtype) == (torch.bfloat16, torch.uint8)


def test_a_native_dataset_is_one_for_pytorch(tmp_path):
    path = write(tmp_path / "a.jsonl", records())
    source = bw.open(path, fields={"n": bw.Value(), "name": bw.Value()})
    assert source[1] == {"n": 1, "name": "né1"}
    theirs = torch.utils.data.DataLoader(source, 8, num_workers=1, timeout=PATIENCE)
    assert epoch(theirs) == epoch(bw.Loader(source, 8))


@pytest.mark.parametrize("is_mapped", [False, True])
def test_shape_buckets_in_a_data_loader(tmp_path, is_mapped):
    for n in range(6):
        (tmp_path / f"{n}.png").write_bytes(png(n, *((8, 16) if n % 2 else (16, 8))))
    source = bw.open(tmp_path, fields={"x": bw.Image(buckets=[(2, 4), (4, 2)], dtype="u8")})
    loader = DataLoader(source.map(dict) if is_mapped else source, 3, shuffle=True)
    assert sorted(tuple(batch["x"].shape) for batch in loader) == [(3, 3, 2, 4), (3, 3, 4, 2)]


# Draws


def test_the_bytes_depend_on_neither_threads_nor_workers(source):
    def two_epochs(**settings):
        loader = bw.Loader(source.map(noisy), 6, shuffle=True, **settings)
        return epoch(loader), epoch(loader)

    first, second = two_epochs(threads=0, workers=0)
    assert two_epochs(threads=2, workers=3) == (first, second)
    assert two_epochs(threads=1, persistent_workers=True) == (first, second)
    assert sorted(column(first)) == ALL
    for name in "abc":
        assert len(set(map(str, column(first + second, name)))) == 2 * ROWS


def test_ranks_and_seeds_have_draws_of_their_own(source):
    settings = [{"rank": 0}, {"rank": 1}, {"rank": 0, "seed": 1}]
    loaders = [bw.Loader(source.map(noisy), 4, world_size=2, workers=0, **own) for own in settings]
    draws = [draw for loader in loaders for draw in column(loader, "a")]
    assert len(set(draws)) == len(draws) == 3 * ROWS // 2


def test_resuming_with_other_workers(source):
    def collate(samples):
        return [(own["n"], own["a"], own["c"]) for own in samples], torch.rand(2)

    loader, later = (
        bw.Loader(source.map(noisy), 4, shuffle=True, collate_fn=collate, workers=workers)
        for workers in (2, 0)
    )
    batches = iter(loader)
    (_, _, of_first_sample), *_ = (first := next(batches))[0]
    assert of_first_sample.tolist() != first[1].tolist()
    later.load_state_dict(stored(loader.state_dict()))
    rest = epoch(later)
    assert len(rest) == 9 and rest == epoch(batches)


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_bad_samples_are_handled_as_in_the_trainer(source, on_error):
    here, there = (
        bw.Loader(source.map(failing_at_five), 4, on_error=on_error, workers=workers)
        for workers in (0, 2)
    )
    batches = epoch(there)
    assert batches == epoch(here)
    assert set(column(batches)) == set(ALL) - {5}
    assert len(column(batches)) == ROWS - (on_error == "skip")
    [bad] = there.bad_samples()
    assert type(bad) is KeyError and "sample 5" in str(bad)


# What comes back


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(("output", "kind"), [("numpy", np.ndarray), ("torch", torch.Tensor)])
def test_all_arrays_are_of_the_kind_that_was_asked_for(workers, output, kind):
    def step(sample):
        backwards = np.arange(sample["n"] + 1)[::-1]
        return {
            "a": np.ones(2),
            "b": torch.ones(2),
            "c": backwards,
            "d": torch.ones(len(backwards)),
        }

    [batch] = bw.Loader(counting(2).map(step), output=output, workers=workers)
    assert {type(own) for own in (batch["a"], batch["b"], *batch["c"], *batch["d"])} == {kind}
    assert as_lists(batch["c"]) == [[0], [1, 0]]


def test_large_batches_that_are_kept_stay_as_they_were():
    def step(sample):
        return {"same": sample["x"], "raw": sample["x"].tobytes()}

    rows = np.arange(24, dtype="u1").repeat(200_000).reshape(24, -1)
    kept = list(bw.Loader(bw.concat([{"x": rows}]).map(step), 2, workers=2))
    np.testing.assert_array_equal(np.concatenate([batch["same"] for batch in kept]), rows)
    assert b"".join(column(kept, "raw")) == rows.tobytes()


# DataLoader


def test_a_data_loader_gives_the_same_with_any_workers_and_after_a_resume(source):
    here, there, later = (
        DataLoader(source.map(noisy), 4, shuffle=True, num_workers=workers, seed=3)
        for workers in (0, 2, 1)
    )
    wanted, batches = epoch(here), iter(there)
    first = next(batches)
    assert type(first["b"]) is torch.Tensor and as_lists(first) == wanted[0]
    later.load_state_dict(stored(there.state_dict()))
    assert epoch(later) == epoch(batches) == wanted[1:]
    assert sorted(column(wanted)) == ALL


def test_a_collator_gets_what_the_function_made_on_a_worker(source):
    def collate(samples):
        return {tuple(map(type, own)) for own in samples}, os.getpid()

    mapped = source.map(lambda sample: (torch.ones(2), int(sample["n"])))
    [(types, process)] = DataLoader(mapped, ROWS, collate_fn=collate, num_workers=1)
    assert types == {(torch.Tensor, int)} and process != os.getpid()
    assert [n for _, n in DataLoader(mapped, batch_size=None)] == ALL


@pytest.mark.parametrize("access", ["dataset", "stream"])
def test_packed_rows_stay_marked(tmp_path, words, access):
    path = write(tmp_path / "a.jsonl", [{"text": own["text"]} for own in records()])
    options = {"pack": True, "max_length": 16, "end_token": "<|endoftext|>", "access": access}
    packed = bw.open(path, tokenizer=words, **options).map(dict)
    for loader in (bw.Loader(packed, 2, workers=0), DataLoader(packed, 2)):
        batch = next(iter(loader))
        assert batch["use_cache"] is False and "attention_mask" not in batch


# Workers that fail, and their end


def test_an_exception_names_its_sample_after_the_batches_before_it():
    batches = iter(bw.Loader(counting().map(failing_at_five), 4, workers=2))
    assert next(batches)["n"].tolist() == [0, 1, 2, 3]
    with pytest.raises(KeyError, match="sample 5: five") as caught:
        next(batches)
    assert "failing_at_five" in str(caught.value.__cause__)


def test_a_result_that_cannot_be_sent_is_an_error():
    with pytest.raises(Exception, match="sending a batch"):
        epoch(bw.Loader(counting().map(lambda _: {"x": lambda: 0}), workers=1))


def test_a_worker_that_dies_is_told_of():
    dying = counting().map(lambda sample: os._exit(3) if sample["n"] == 9 else sample)
    with pytest.raises(RuntimeError, match=r"exited with status 3.*\[8, 9, 10, 11\]"):
        epoch(bw.Loader(dying, 4, workers=2, timeout=PATIENCE))


def test_a_worker_that_is_killed_between_steps_is_told_of():
    batches = iter(bw.Loader(counting().map(with_process), 1, workers=1, timeout=PATIENCE))
    worker = psutil.Process(int(next(batches)["process"][0]))
    worker.send_signal(signal.SIGKILL)
    wait_until(lambda: is_gone(worker))
    with pytest.raises(RuntimeError, match="SIGKILL"):
        list(batches)


def test_a_function_that_hangs_is_timed_out():
    def stuck(sample):
        time.sleep(1000 if sample["n"] == 1 else 0)
        return sample

    with pytest.raises(bw.LoaderTimeout, match=r"\[0, 1\].*stuck"):
        epoch(bw.Loader(counting().map(stuck), 2, workers=1, timeout=2))


@pytest.fixture
def without_collector():
    """So that only what is freed at once counts as freed."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("batch_size", [2, 20])
def test_no_process_or_descriptor_outlasts_its_pass(without_collector, batch_size):
    me, source = psutil.Process(), counting().map(noisy)
    loader = bw.Loader(source, batch_size, workers=2, persistent_workers=False)
    epoch(loader)
    before = me.num_fds(), me.children()
    for _ in loader:
        break
    assert (me.num_fds(), me.children()) == before
    assert column(loader) == ALL
    assert (me.num_fds(), me.children()) == before

    with_lasting_workers = bw.Loader(source, batch_size, workers=2)
    epoch(with_lasting_workers)
    del with_lasting_workers
    assert (me.num_fds(), me.children()) == before


def test_persistent_workers_stay_and_carry_nothing_over():
    loader = bw.Loader(counting().map(with_process), 4, workers=2, persistent_workers=True)
    processes = set(column(loader, "process"))
    assert len(processes) == 2 and set(column(loader, "process")) == processes
    next(iter(loader))
    assert column(loader) == ALL
    both = list(zip(loader, loader, strict=True))
    assert column(one for one, _ in both) == column(other for _, other in both) == ALL


LEVEL = {"now": 0}


class Settings:
    level = 0


def test_workers_stay_until_something_that_the_function_reads_has_changed():
    held = [0]

    def with_levels(sample):
        return {"levels": LEVEL["now"] + Settings.level + held[0], "worker": os.getpid()}

    loader = bw.Loader(bw.open("synthetic", samples=2, size=1).map(with_levels), 2, workers=1)

    def epoch():
        [batch] = loader
        return batch["levels"][0], batch["worker"][0]

    first = epoch()
    assert epoch() == first and first[1] != os.getpid()
    changes = [
        lambda: LEVEL.update(now=1),
        lambda: setattr(Settings, "level", 1),
        lambda: held.insert(0, 1),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert epoch()[0] == count


def test_large_arrays_that_are_changed_in_place_come_back_so_and_stay_as_they_are():
    def negated(sample):
        sample["image"] *= -1
        return {"same": sample["image"], "flipped": sample["image"][..., ::-1]}

    source = bw.open("synthetic", samples=160, size=80)
    kept = list(bw.Loader(source.map(negated), 2, workers=2))
    for ours, plain in zip(kept, bw.Loader(source, 2), strict=True):
        assert (ours["same"] == -plain["image"]).all()
        assert (ours["flipped"] == -plain["image"][..., ::-1]).all()
