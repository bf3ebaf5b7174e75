"""Whatever is done with a source, the fields of a row stay those of one record."""

import itertools
import json
import pickle

import batchwell as bw
import pytest
from records import KINDS, ROWS, as_lists, column, epoch, id_of, png, record, records, write
from support import stored

ALL = list(range(ROWS))


@pytest.fixture(params=["jsonl", "parquet", "csv"])
def kind(request):
    return request.param


@pytest.fixture(params=["dataset", "stream"])
def access(request):
    return request.param


@pytest.fixture
def opened(tmp_path, words, kind):
    fields = {
        "n": bw.Value(),
        "name": bw.Value(),
        "input_ids": bw.Text("text", words, pad_side="left"),
        "kind": bw.Label("kind"),
        "seen": bw.Ids("seen"),
    }

    def open_rows(rows=None, name="a", **options):
        path = write(tmp_path / f"{name}.{kind}", rows or records())
        return bw.open(path, fields=fields, **options)

    return open_rows


def numbers_of(batches):
    """The records' numbers, once each row is seen to be of one record."""
    found = []
    for batch in map(as_lists, batches):
        for row, n in enumerate(batch["n"]):
            own, width = record(n), len(batch["input_ids"][row])
            ids = [id_of(n)] * len(own["text"].split())
            assert batch["input_ids"][row] == [0] * (width - len(ids)) + ids
            assert batch["attention_mask"][row] == [0] * (width - len(ids)) + [1] * len(ids)
            assert (batch["name"][row], KINDS[batch["kind"][row]]) == (own["name"], own["kind"])
            assert [seen for seen in batch["seen"][row] if seen != -1] == own["seen"]
            found.append(n)
    return found


def test_shuffling_with_any_threads(opened, access):
    source = opened(access=access)
    one, other = (epoch(bw.Loader(source, 6, shuffle=True, threads=n)) for n in (0, 3))
    assert one == other
    assert numbers_of(one) != sorted(numbers_of(one)) == ALL


def test_a_filter_may_read_a_key_that_is_no_field(opened, access):
    assert numbers_of(bw.Loader(opened(access=access, where="user >= 8"))) == ALL[32:]


def test_a_split_by_key_keeps_groups_together_and_classes_as_they_were(opened, access):
    source = opened(access=access)
    training, held_out = (numbers_of(bw.Loader(own)) for own in source.split(0.4, key="user"))
    assert training and held_out and sorted(training + held_out) == ALL
    assert not {n // 4 for n in training} & {n // 4 for n in held_out}
    sides = source.split(0.5, key="kind")
    assert [side.classes for side in sides] == [KINDS] * 2
    assert sorted(n for side in sides for n in numbers_of(bw.Loader(side))) == ALL


def test_a_random_split_a_subset_and_a_concatenation(opened):
    source = opened(access="dataset")
    training, held_out = source.split(0.25)
    joined = bw.concat([held_out, source.subset([7, 2]), training])
    found = numbers_of(bw.Loader(joined, 6))
    assert found[10:12] == [7, 2] and sorted(found[:10] + found[12:]) == ALL
    assert joined.classes_of("kind") == KINDS


def test_a_mix(opened, access):
    parts = [opened(records()[at : at + 20], f"from{at}", access=access) for at in (0, 20)]
    found = numbers_of(bw.Loader(bw.mix(parts, [0.8, 0.2]), 10, batches_per_epoch=4))
    assert 28 <= sum(n < 20 for n in found) <= 36


def test_sources_whose_second_labels_differ_are_not_joined(tmp_path):
    fields = {"first": bw.Label("a"), "second": bw.Label("b")}
    parts = [
        bw.open(write(tmp_path / f"{own}.jsonl", [{"a": "x", "b": own}]), fields=fields)
        for own in ("ant", "bee")
    ]
    with pytest.raises(ValueError, match="class"):
        bw.concat(parts)


def test_a_token_budget(opened, access):
    batches = list(bw.Loader(opened(access=access), 16, shuffle=True, token_budget=12))
    assert sorted(numbers_of(batches)) == ALL
    assert max(batch["input_ids"].size for batch in batches) <= 12


def test_ranks(opened, access):
    source = opened(access=access)
    epochs = [list(bw.Loader(source, 4, True, rank=rank, world_size=3)) for rank in range(3)]
    assert len(set(map(len, epochs))) == 1
    batches = [batch for own in epochs for batch in own]
    real = itertools.compress(numbers_of(batches), (v for own in batches for v in own.valid))
    assert sorted(real) == ALL


@pytest.mark.parametrize("buckets", [False, True])
def test_resuming(opened, access, buckets):
    source = opened(access=access)
    loader, later = (bw.Loader(source, 4, shuffle=True, buckets=buckets) for _ in range(2))
    batches = iter(loader)
    before = [next(batches) for _ in range(3)]
    later.load_state_dict(stored(loader.state_dict()))
    rest = epoch(later)
    assert rest == epoch(batches)
    assert sorted(numbers_of(before + rest)) == ALL


def test_pickles_and_specs_give_the_same_batches(opened, access, tmp_path):
    source = opened(access=access, where="n > 3")
    (tmp_path / "spec.json").write_text(json.dumps(source.spec))
    loader = bw.Loader(source, 6, shuffle=True)
    copies = [pickle.loads(pickle.dumps(source)), bw.from_spec(tmp_path / "spec.json")]
    loaders = [pickle.loads(pickle.dumps(loader)), *(bw.Loader(own, 6, True) for own in copies)]
    assert [epoch(own) for own in loaders] == [epoch(loader)] * 3
    assert copies[1].spec == source.spec


@pytest.mark.parametrize("key", ["n", "seen", "kind"])
def test_a_bad_value_takes_its_whole_record_with_it(opened, access, key):
    rows = records()
    rows[9][key] = None
    source = opened(rows, access=access)
    with pytest.raises(bw.DataError, match=f'"{key}"'):
        epoch(bw.Loader(source, 6))
    skipping = bw.Loader(source, 6, on_error="skip")
    assert numbers_of(skipping) == ALL[:9] + ALL[10:]
    assert len(skipping.bad_samples()) == 1
    replaced = numbers_of(bw.Loader(source, 6, on_error="replace"))
    assert 9 not in replaced and set(replaced) == set(ALL) - {9}
    assert len(replaced) == ROWS or access == "stream"


def test_a_bad_value_is_told_with_its_file(opened, access, kind):
    source = opened([*records(9), {**record(9), "n": None}], access=access)
    with pytest.raises(bw.DataError, match=f"a.{kind}"):
        epoch(bw.Loader(source))


def test_a_memory_limit_holds_for_strings(tmp_path):
    path = write(tmp_path / "a.jsonl", [{"text": letter * 300_000} for letter in "abcdef"])
    source = bw.open(path, fields={"text": bw.Value()})
    loader = bw.Loader(source, 2, memory_limit="256MB")
    assert column(loader, "text") == [letter * 300_000 for letter in "abcdef"]
    with pytest.raises((ValueError, MemoryError), match="memory"):
        epoch(bw.Loader(source, 2, memory_limit="100kB"))


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_cache_changes_no_byte(tmp_path, words, on_disk):
    for n in range(6):
        (tmp_path / f"{n}.png").write_bytes(png(n, 20 + n, 30))
    rows = [{**record(n), "a": f"{n}.png", "b": f"{5 - n}.png"} for n in range(6)]
    fields = {
        "a": bw.Image(transform="train", size=4, dtype="u8", views=2),
        "b": bw.Image(size=4, dtype="u8"),
        "input_ids": bw.Text("text", words),
        "name": bw.Value(),
    }
    path = write(tmp_path / "a.jsonl", rows)
    cache = {"cache": "16MB", **({"cache_dir": tmp_path / "cache"} if on_disk else {})}
    plain = bw.Loader(bw.open(path, fields=fields), 4, shuffle=True)
    wanted = [epoch(plain), epoch(plain)]
    for _ in range(2):
        cached = bw.Loader(bw.open(path, fields=fields, **cache), 4, shuffle=True)
        assert [epoch(cached), epoch(cached)] == wanted


def test_a_state_is_refused_by_a_source_with_other_ids(tmp_path):
    path = write(tmp_path / "a.jsonl", records())
    one, other = (
        bw.Loader(bw.open(path, fields={"n": bw.Value(), "kind": bw.Ids(vocabulary=own)}), 4)
        for own in (KINDS, KINDS[::-1])
    )
    next(iter(one))
    with pytest.raises(bw.CheckpointError):
        other.load_state_dict(one.state_dict())
