"""What `map` and `collate_fn` make, wherever they run."""

import pickle
import random

import batchwell as bw
import numpy as np
import pytest
from records import ROWS, as_lists, column, epoch, id_of, records, write
from support import run


def loader(source, batch_size=4, **settings):
    return bw.Loader(source, batch_size, workers=0, **settings)


def counting(count):
    return bw.concat([{"n": np.arange(count)}])


def doubled(sample):
    return {**sample, "n": 2 * sample["n"]}


def failing_at(*bad):
    def step(sample):
        if sample["n"] in bad:
            raise ValueError("no good")
        return sample

    return step


def test_numbers_and_arrays_of_one_shape_are_stacked():
    def step(sample):
        n = int(sample["n"])
        stacked = {"int": n, "float": n / 2, "truth": n > 0, "array": np.full(2, n, "u1")}
        listed = {"ragged": np.ones(n), "text": str(n), "list": [n], "gap": n or None, "dict": {}}
        return {**stacked, "hash": n * (2**64 - 1) or 1, **listed}

    [batch] = loader(counting(2).map(step))
    types = [getattr(own, "dtype", list) for own in batch.values()]
    assert types == ["i8", "f8", "?", "u1", "u8", *[list] * 5]
    assert as_lists(batch) == {
        **{"int": [0, 1], "float": [0, 0.5], "truth": [False, True], "array": [[0, 0], [1, 1]]},
        **{"hash": [1, 2**64 - 1], "ragged": [[], [1]], "text": ["0", "1"], "list": [[0], [1]]},
        **{"gap": [None, 1], "dict": [{}, {}]},
    }


def test_functions_get_samples_without_padding(tmp_path, words):
    fields = {"ids": bw.Text("text", words, pad_side="left", pad_to=8), "name": bw.Value()}
    source = bw.open(write(tmp_path / "a.jsonl", records(2)), fields=fields)
    wanted = [
        {"ids": [id_of(n)] * (n + 1), "ids_attention_mask": [1] * (n + 1), "name": f"né{n}"}
        for n in range(2)
    ]
    assert list(loader(source, collate_fn=as_lists)) == [wanted]
    assert column(loader(source.map(lambda sample: {"all": as_lists(sample)})), "all") == wanted


def test_functions_run_in_order_and_outlast_what_is_done_with_the_source(tmp_path):
    source = bw.open(write(tmp_path / "a.csv", records()), fields={"n": bw.Value()})
    mapped, wanted = source.map(doubled).map(doubled), list(range(0, 4 * ROWS, 4))
    assert column(loader(mapped.map(lambda own: {"n": own["n"] + 1}))) == [n + 1 for n in wanted]
    assert (source[3]["n"], mapped[3]["n"], mapped.subset([5])[-1]["n"]) == (3, 12, 20)
    assert column(loader(pickle.loads(pickle.dumps(mapped)))) == wanted
    assert sorted(column(loader(mapped, elastic=True))) == wanted
    assert sorted(column(loader(bw.concat(mapped.split(0.5))))) == wanted
    assert sorted(column(loader(bw.concat(mapped.split(0.5, key="user"))))) == wanted
    assert set(column(loader(bw.mix([mapped, mapped], [1, 1])))) <= set(wanted)
    with pytest.raises(ValueError, match="join them first"):
        bw.concat([source, mapped])
    with pytest.raises(AttributeError, match="no spec"):
        _ = mapped.spec


def test_functions_do_not_move_the_draws_of_the_trainer():
    def draws_after(work):
        random.seed(1)
        np.random.seed(1)
        work()
        return random.random(), np.random.rand()

    noisy = counting(4).map(lambda _: {"x": random.random() + np.random.rand()})
    assert draws_after(lambda: epoch(loader(noisy))) == draws_after(lambda: None)


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (failing_at(2), ValueError, "sample 2: no good"),
        (lambda sample: None, TypeError, "must return a dict, not NoneType"),
        (lambda sample: {str(sample["n"]): 1}, ValueError, r"\['0'\], and another \['1'\]"),
        (lambda sample: next(iter(())), RuntimeError, "StopIteration.*sample 0"),
    ],
)
def test_a_mistake_in_a_function_is_named(step, error, message):
    with pytest.raises(error, match=message):
        epoch(loader(counting(4).map(step)))


def test_a_collator_that_returns_nothing_does_not_empty_the_epoch():
    assert list(loader(counting(8), collate_fn=lambda samples: None)) == [None, None]


def test_skipping():
    skipping = loader(counting(6).map(failing_at(1, 2, 3)), 2, on_error="skip")
    batches = list(skipping)
    assert [batch["n"].tolist() for batch in batches] == [[0], [4, 5]]
    assert [batch.indices.tolist() for batch in batches] == [[0], [4, 5]]
    assert [len(batch.bad_samples) for batch in batches] == [1, 0]
    assert list(map(str, skipping.bad_samples())) == [f"sample {n}: no good" for n in (1, 2, 3)]


def test_ranks_keep_in_step_when_a_whole_batch_is_skipped():
    source = counting(4).map(failing_at(1))
    epochs = [epoch(loader(source, 1, on_error="skip", rank=n, world_size=2)) for n in range(2)]
    assert epochs == [[{"n": [0]}, {"n": [2]}], [{}, {"n": [3]}]]


def test_a_substitute_is_as_it_was_before_any_function():
    def in_place(sample):
        sample["x"] += 1
        return failing_at(1)(sample)

    source = bw.concat([{"n": np.arange(2), "x": np.zeros((2, 1))}]).map(in_place)
    [batch] = loader(source, on_error="replace")
    assert as_lists(batch) == {"n": [0, 0], "x": [[1], [1]]}
    assert batch.indices.tolist() == [0, 0]
    with pytest.raises(ValueError, match="no good sample to take its place: sample 1"):
        epoch(loader(source, 1, on_error="replace"))


def test_the_budget_and_failed_reads_end_a_pass_that_skips(tmp_path):
    with pytest.raises(bw.DataError, match="too many bad samples"):
        epoch(loader(counting(8).map(failing_at(*range(8))), on_error="skip", error_budget=2))
    with pytest.raises(FileNotFoundError):
        epoch(loader(counting(8).map(lambda _: open(tmp_path / "gone")), on_error="skip"))


def test_they_need_no_pytorch():
    script = """
        import sys
        sys.modules["torch"] = None
        import batchwell as bw
        source = bw.concat([{"n": [1, 2]}]).map(lambda sample: {"n": -sample["n"]})
        for workers in (None, 0, 2):
            print(*(batch["n"] for batch in bw.Loader(source, workers=workers)), source[0]["n"])
    """
    assert run(script).splitlines() == ["[-1 -2] -1"] * 3


def test_a_function_gets_each_picture_at_its_own_size(pictures):
    field = bw.Image(transform=bw.Transform().pad_batches(128), dtype="u8")
    source = bw.open(pictures, fields={"photo": field})
    sized = source.map(lambda sample: {"shape": np.array(sample["photo"].shape)})
    [batch] = bw.Loader(sized, 24, workers=0)
    assert batch["shape"].tolist() == [list(own["photo"].shape) for own in source]
    assert len({tuple(own) for own in batch["shape"].tolist()}) > 1
