"""With default settings, a batch is right, or the job is refused before the first."""

import json
import pickle

import batchwell as bw
import pytest
from support import numbers


def table(folder, first, count, **options):
    path = folder / f"{first}.csv"
    path.write_text("x\n" + "".join(f"{number}\n" for number in range(first, first + count)))
    return bw.open(path, **options)


def test_a_packed_batch_has_what_keeps_its_documents_apart(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text("".join(json.dumps({"input_ids": ids}) + "\n" for ids in ([5, 6, 7], [8, 9])))
    with pytest.raises(ValueError, match="`max_length`"):
        bw.open(path, column="input_ids", pack=True)
    packed = bw.open(path, column="input_ids", pack=True, max_length=6)
    for source in (packed, packed.subset([0]), bw.concat([packed])):
        (batch,) = bw.Loader(source)
        assert set(batch) == {"input_ids", "position_ids", "segment_ids", "labels", "use_cache"}
        assert batch["use_cache"] is False
        assert batch["labels"].tolist() == [[-100, 6, 7, -100, 9, -100]]
        assert batch["attention_mask"].tolist() == [[1, 1, 1, 1, 1, 0]]
    (plain,) = bw.Loader(bw.open(path, column="input_ids"))
    assert set(plain) == {"input_ids", "attention_mask"}


@pytest.mark.parametrize("access", ["dataset", "stream"])
def test_a_peek_does_not_use_up_a_loaded_state(tmp_path, access):
    def make():
        return bw.Loader(table(tmp_path, 0, 20, access=access), 4, shuffle=True)

    first = make()
    batches = iter(first)
    next(batches)
    state, rest, following = first.state_dict(), numbers(batches), numbers(first)
    second = make()
    second.load_state_dict(state)
    assert numbers([next(iter(second))]) == rest[:4]
    assert [numbers(second), numbers(second)] == [rest, following]


@pytest.mark.parametrize("access", ["dataset", "stream"])
def test_short_epochs_go_on_from_each_other(tmp_path, access):
    loader = bw.Loader(table(tmp_path, 0, 24, access=access), 4, shuffle=True, batches_per_epoch=2)
    assert sorted(number for _ in range(3) for number in numbers(loader)) == list(range(24))


def test_a_mix_of_streams_keeps_its_weights_until_each_has_been_through(tmp_path):
    parts = [table(tmp_path, 0, 5, access="stream"), table(tmp_path, 100, 200, access="stream")]
    seen = numbers(bw.Loader(bw.mix(parts, [0.5, 0.5]), 10))
    assert [number for number in seen if number >= 100] == list(range(100, 300))
    assert abs(sum(number < 100 for number in seen) - 200) <= 2


def test_a_split_by_key_obeys_its_seed_and_can_be_split_again(tmp_path):
    rows = table(tmp_path, 0, 2000)
    (train, valid), (_, other) = (rows.split(0.2, seed, key="x") for seed in (1, 2))
    held_out, others = (set(numbers(bw.Loader(side))) for side in (valid, other))
    assert len(held_out & others) < len(held_out) / 2
    test = set(numbers(bw.Loader(train.split(0.2, 1, key="x")[1])))
    assert not test & held_out
    assert 250 < len(test) < 400


def test_one_side_before_a_crop_is_refused():
    with pytest.raises(ValueError, match=r"shorter_side\(256\)"):
        bw.Transform().resize(256).center_crop(224)
    bw.Transform().resize(256, 256).center_crop(224)


def test_a_glob_names_the_same_files_after_a_change_of_folder(tmp_path, monkeypatch):
    for name, value in [("here", 1), ("there", 2)]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.csv").write_text(f"x\n{value}\n")
    monkeypatch.chdir(tmp_path / "here")
    pickled = pickle.dumps(bw.open("*.csv"))
    monkeypatch.chdir(tmp_path / "there")
    assert pickle.loads(pickled)[0]["features"].tolist() == [1]


@pytest.mark.parametrize("steps", [1, 3, 4, 6])
def test_a_resumed_run_of_some_epochs_takes_only_the_steps_that_are_left(steps):
    def loader():
        return bw.Loader(bw.open("synthetic", samples=6, size=1), 2, shuffle=True)

    def run(own):
        return (batch.indices.tolist() for epoch in own.epochs(2) for batch in epoch)

    stopped, resumed = loader(), loader()
    begun = [batch for _, batch in zip(range(steps), run(stopped), strict=False)]
    resumed.load_state_dict(stopped.state_dict())
    assert [*begun, *run(resumed)] == list(run(loader()))


def test_windows_are_not_split_at_random(tables):
    windows = bw.open(tables, fields={"past": bw.Numbers("number", offsets=[-1, 0])})
    for source in (windows, bw.from_spec(windows.spec), windows.subset(range(5))):
        with pytest.raises(ValueError, match="windows overlap"):
            source.split(0.2)


def test_a_size_of_two_sides_is_told_what_to_give():
    for give in (lambda: bw.open("synthetic", size=(3, 4)), lambda: bw.Image(size=(3, 4))):
        with pytest.raises(TypeError, match=r"resize\(height, width\)"):
            give()
