"""Tables of pyarrow, pandas, polars and Hugging Face, read where they lie."""

import pickle

import batchwell as bw
import numpy as np
import pytest
from records import KINDS, ROWS, as_lists, column, epoch, id_of, png, records
from support import stored

pa, pd, pl, datasets = map(pytest.importorskip, ["pyarrow", "pandas", "polars", "datasets"])

NUMBER = {"n": bw.Value()}


def arrow(rows=None):
    return pa.Table.from_pylist(rows or records())


def dataset(rows=None):
    return datasets.Dataset.from_list(rows or records())


def sliced():
    return arrow([*records(3), *records(), *records(2)]).slice(3, ROWS)


def in_chunks():
    whole = arrow()
    return pa.concat_tables([whole.slice(0, 1), whole.slice(1, 0), whole.slice(1, 20), whole[21:]])


def with_dictionaries():
    """Each chunk has a dictionary of its own."""
    parts = [arrow(records()[:4]), arrow(records()[4:])]
    return pa.concat_tables(
        own.set_column(3, "kind", own["kind"].dictionary_encode()) for own in parts
    )


TABLES = {
    "arrow": arrow,
    "sliced": sliced,
    "chunks": in_chunks,
    "dictionaries": with_dictionaries,
    "batch": lambda: arrow().to_batches()[0],
    "reader": lambda: pa.RecordBatchReader.from_batches(
        arrow().schema, iter(arrow().to_batches(max_chunksize=7))
    ),
    "pandas": lambda: pd.DataFrame(records()),
    "pandas objects": lambda: pd.DataFrame(records()).astype({"text": object, "n": "Int32"}),
    "pandas categories": lambda: pd.DataFrame(records()).astype({"kind": "category"}),
    "pandas index": lambda: pd.DataFrame(records()).set_index("name"),
    "polars": lambda: pl.DataFrame(records()),
    "polars sliced": lambda: pl.DataFrame([*records(3), *records()])[3:],
    "polars categories": lambda: pl.DataFrame(records()).cast({"kind": pl.Categorical}),
    "polars enum": lambda: pl.DataFrame(records()).cast({"kind": pl.Enum(KINDS)}),
    "datasets": dataset,
    "datasets formatted": lambda: dataset().with_format("numpy"),
    "datasets joined": lambda: datasets.concatenate_datasets(
        [dataset().select([0, 1, 2]), dataset(records()[::-1]).select(range(ROWS - 4, -1, -1))]
    ),
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_each_kind_of_table_gives_its_rows(make, words):
    fields = {name: bw.Value() for name in ("n", "name", "kind")}
    fields.update(label=bw.Label("kind"), seen=bw.Ids(), ids=bw.Text("text", words, mask=False))
    source = bw.open(make(), fields=fields)
    wanted = [
        {
            **{name: own[name] for name in ("n", "name", "kind", "seen")},
            "label": own["n"] % 3,
            "ids": [id_of(own["n"])] * len(own["text"].split()),
        }
        for own in records()
    ]
    assert [as_lists(sample) for sample in source] == wanted
    sides = [column(bw.Loader(own, 7, shuffle=True)) for own in source.split(0.4, key="user")]
    assert all(sides) and sorted(sides[0] + sides[1]) == list(range(ROWS))


def test_keys_count_through_the_chunks():
    source = bw.open(in_chunks(), fields={"key": bw.Value("__key__")})
    assert column(bw.Loader(source), "key") == [f"<memory>:{row}" for row in range(ROWS)]


def test_a_table_is_not_copied():
    values = np.arange(5)
    source = bw.open(pa.table({"n": values}), fields=NUMBER)
    values[2] = 77
    assert source[2]["n"] == 77


def test_the_index_of_a_data_frame_is_no_feature():
    frame = pd.DataFrame({"width": [0.5, 1.5, 2.5], "label": [0, 1, 0]}).iloc[[2, 0, 1]]
    assert epoch(bw.Loader(bw.open(frame, label="label"))) == [
        {"features": [[2.5], [0.5], [1.5]], "label": [0, 0, 1]}
    ]


def test_a_gap_in_a_data_frame_is_a_null():
    frame = pd.DataFrame({"x": [1.0, None]})
    assert column(bw.Loader(bw.open(frame, fields={"x": bw.Numbers(fill_null=9)})), "x") == [1, 9]
    with pytest.raises(bw.DataError, match="row 1.*null"):
        epoch(bw.Loader(bw.open(frame, fields={"x": bw.Numbers()})))


@pytest.mark.parametrize("make", [arrow, pd.DataFrame, pl.DataFrame, dataset])
def test_nested_values_and_bytes(make):
    rows = [
        {"chat": [{"role": "user", "content": "a long enough text"}], "raw": b"\xff" * 20},
        {"chat": [{"role": "x", "content": ""}, {"role": "y", "content": "é"}], "raw": b""},
    ]
    assert list(bw.open(make(rows), fields={name: bw.Value(name) for name in rows[0]})) == rows


CHOICES = {
    "select": lambda data: data.select([9, 3, 3, 30, 21]),
    "range": lambda data: data.select(range(5, 25)),
    "filter": lambda data: data.filter(lambda row: row["n"] % 3 == 1),
    "shuffle": lambda data: data.shuffle(seed=1),
    "all three": lambda data: data.shuffle(seed=1).filter(lambda row: row["n"] > 6).select([4, 1]),
}


@pytest.mark.parametrize("choose", CHOICES.values(), ids=CHOICES)
@pytest.mark.parametrize("on_disk", [False, True])
def test_the_choice_of_a_dataset_counts(choose, on_disk, tmp_path):
    data = dataset()
    if on_disk:
        data.save_to_disk(tmp_path, num_shards=3)
        data = datasets.load_from_disk(tmp_path)
    data = choose(data)
    wanted, source = list(data["n"]), bw.open(data, fields=NUMBER)
    assert column(bw.Loader(source)) == wanted
    assert column(bw.Loader(pickle.loads(pickle.dumps(source)))) == wanted
    assert column(bw.Loader(bw.open(data, fields=NUMBER, access="stream"))) == wanted
    assert sorted(column(bw.Loader(source, elastic=True))) == sorted(wanted)
    filtered = bw.open(data, fields=NUMBER, where="n > 8")
    assert column(bw.Loader(filtered)) == [n for n in wanted if n > 8]


@pytest.mark.parametrize("options", [{"fields": {"label": bw.Label("kind")}}, {"label": "kind"}])
def test_a_filtered_dataset_numbers_its_classes_in_one_way(options):
    rows = [{"n": n, "kind": kind} for n, kind in enumerate(["bee", "ant", "cat", "bee"])]
    data = dataset(rows).filter(lambda row: row["kind"] != "ant")
    for more in ({}, {"access": "stream"}, {"where": "n >= 0"}):
        source = bw.open(data, **options, **more)
        assert (source.classes, column(bw.Loader(source), "label")) == (KINDS, [1, 2, 1])


def test_the_classes_of_a_dataset_keep_their_order():
    names = ["zebra", "ant", "unused"]
    data = dataset([{"label": 1}, {"label": 0}])
    data = data.cast_column("label", datasets.ClassLabel(names=names)).select([1, 0])
    source = bw.open(data, fields={"label": bw.Label()})
    assert (source.classes, column(bw.Loader(source), "label")) == (names, [0, 1])


@pytest.mark.parametrize("as_paths", [False, True])
def test_the_pictures_of_a_dataset(tmp_path, as_paths):
    for n in range(3):
        (tmp_path / f"{n}.png").write_bytes(png(n))
    values = [str(tmp_path / f"{n}.png") if as_paths else {"bytes": png(n)} for n in range(3)]
    features = datasets.Features({"image": datasets.Image()})
    data = datasets.Dataset.from_dict({"image": values}, features)
    [batch] = bw.Loader(bw.open(data, fields={"pixels": bw.Image(size=2, dtype="u8")}))
    assert batch["pixels"][:, 0, 0, 0].tolist() == [0, 1, 2]


def test_paths_start_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "a.png").write_bytes(png(5))
    monkeypatch.chdir(tmp_path)
    source = bw.open(pa.table({"file": ["a.png"]}), fields={"x": bw.Image(size=1, dtype="u8")})
    monkeypatch.chdir(tmp_path.parent)
    assert source[0]["x"].ravel().tolist() == [5, 5, 5]


def test_a_state_fits_only_the_same_rows_in_the_same_order():
    def loader(data):
        return bw.Loader(bw.open(data, fields=NUMBER), 8, shuffle=True)

    first, later = (loader(dataset().shuffle(seed=1)) for _ in range(2))
    batches = iter(first)
    next(batches)
    state = stored(first.state_dict())
    later.load_state_dict(state)
    assert epoch(later) == epoch(batches)
    for other in (dataset().shuffle(seed=2), dataset(records()[::-1]).shuffle(seed=1)):
        with pytest.raises(bw.CheckpointError):
            loader(other).load_state_dict(state)


def test_a_reader_that_fails_is_no_shorter_table():
    def batches():
        yield from arrow().to_batches()
        raise RuntimeError("the disk has gone")

    with pytest.raises(ValueError, match="the disk has gone"):
        bw.open(pa.RecordBatchReader.from_batches(arrow().schema, batches()), fields=NUMBER)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: datasets.DatasetDict(train=dataset()), ValueError, r"data\['train'\]"),
        (lambda: dataset().with_transform(dict), ValueError, "source.map"),
        (lambda: dataset().to_iterable_dataset(), TypeError, "not IterableDataset"),
        (lambda: pl.DataFrame(records()).lazy(), TypeError, "not LazyFrame"),
        (lambda: pa.chunked_array([[1]]), ValueError, "no table"),
        (lambda: dataset().remove_columns("n"), ValueError, "name"),
    ],
)
def test_what_cannot_be_read_is_refused(make, error, message):
    with pytest.raises(error, match=message):
        bw.open(make(), fields={"n": bw.Value("n")})


def test_a_table_has_no_spec_and_must_be_opened():
    with pytest.raises(AttributeError, match="save it"):
        _ = bw.open(arrow(), fields=NUMBER).spec
    with pytest.raises(TypeError, match="open the table first"):
        bw.Loader(arrow())


def test_chats_with_parts_are_read_from_memory_as_from_json():
    import pyarrow as pa

    content = [{"type": "image"}, {"type": "text", "text": "What is it?"}]
    rows = [{"messages": [{"role": "user", "content": content}], "id": 1}]
    source = bw.open(
        pa.Table.from_pylist([{"messages": [{"role": "user", "content": content[::-1]}]}, *rows]),
        fields={"messages": bw.Value()},
    )
    assert source[1]["messages"] == rows[0]["messages"]


def test_a_window_does_not_reach_rows_that_a_dataset_has_left_out():
    hours = datasets.Dataset.from_dict({"hour": [*range(6)]}).filter(lambda row: row["hour"] != 2)
    source = bw.open(hours, fields={"next": bw.Numbers("hour", offsets=[1])})
    assert [source[row]["next"].item() for row in range(len(source))] == [1, 3, 4, 5, 5]
