"""Each output, its parameters and its keys."""

import io
import json

import batchwell as bw
import numpy as np
import pytest
from PIL import Image
from records import as_lists, column, epoch, id_of, png, records, wav, write, write_shard
from support import CLASSES

FORMATS = ["jsonl", "parquet", "csv"]
A, B, C = map(id_of, range(3))


def first(origin, batch_size=64, **fields):
    return next(iter(bw.Loader(bw.open(origin, fields=fields), batch_size)))


@pytest.fixture
def three(tmp_path):
    return write(tmp_path / "three.jsonl", records(3))


# Names and keys


def test_a_batch_has_what_was_asked_for_and_its_companions(three, words):
    text = bw.Text("text", words)
    batch = first(three, input_ids=text, chosen_input_ids=text, query=text, n=bw.Value())
    assert list(batch) == [
        *("input_ids", "attention_mask", "chosen_input_ids", "chosen_attention_mask"),
        *("query", "query_attention_mask", "n"),
    ]


def test_two_fields_of_one_name_are_refused(three, words):
    with pytest.raises(ValueError, match='two fields are named "attention_mask"'):
        first(three, input_ids=bw.Text("text", words), attention_mask=bw.Value("n"))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("output", [bw.Value, bw.Numbers, bw.Ids, bw.Label, bw.Image, bw.Audio])
def test_an_unknown_key_is_told_those_that_exist(tmp_path, kind, output):
    with pytest.raises(ValueError, match="nmae") as caught:
        bw.open(write(tmp_path / f"a.{kind}", records(3)), fields={"x": output("nmae")})
    assert "name" in str(caught.value) and "user" in str(caught.value)


def test_a_key_that_is_left_out_must_be_plain(three):
    with pytest.raises(ValueError, match='"x".*could be any of.*user'):
        first(three, x=bw.Numbers())


@pytest.mark.parametrize("kind", FORMATS)
def test_the_key_of_a_row_is_its_file_and_its_number(tmp_path, kind):
    path = write(tmp_path / f"a.{kind}", records(9))
    assert first(path, key=bw.Value("__key__"))["key"] == [f"a.{kind}:{row}" for row in range(9)]


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_nested_keys_have_dots(tmp_path, kind):
    path = write(tmp_path / f"a.{kind}", [{"meta": {"size": {"w": w}}} for w in (3, 4)])
    assert first(path, w=bw.Value("meta.size.w"))["w"].tolist() == [3, 4]
    assert as_lists(first(path, x=bw.Value("meta")))["x"] == [{"size": {"w": w}} for w in (3, 4)]


@pytest.mark.parametrize(
    ("kind", "output", "stored", "wanted"),
    [
        ("csv", bw.Ids, [4, 5], [4, 5]),
        ("csv", bw.Numbers, [4, 5], [4, 5]),
        ("jsonl", bw.Label, "ant", 0),
        ("parquet", bw.Value, {"a": 1, "b": 2}, {"a": 1, "b": 2}),
    ],
)
def test_a_field_reads_the_key_of_its_own_name(tmp_path, kind, output, stored, wanted):
    path = write(tmp_path / f"a.{kind}", [{"label": 1, "x": stored}])
    assert as_lists(first(path, x=output())) == {"x": [wanted]}


def test_the_keys_of_a_shard(tmp_path):
    members = {}
    for n in range(2):
        array = io.BytesIO()
        np.save(array, np.full((2, 2), n, np.float32))
        members[f"s{n}.png"], members[f"s{n}.txt"] = png(n), f"text {n}".encode()
        members[f"s{n}.json"], members[f"s{n}.npy"] = b'{"score": %d}' % n, array.getvalue()
    batch = first(
        write_shard(tmp_path / "a.tar", members),
        image=bw.Image(size=2, dtype="u8"),
        key=bw.Value("__key__"),
        score=bw.Value("json.score"),
        **{name: bw.Value() for name in ("png", "txt", "json", "npy")},
    )
    assert batch.pop("image")[:, 0, 0, 0].tolist() == [0, 1]
    assert as_lists(batch) == {
        "key": ["s0", "s1"],
        "score": [0, 1],
        "png": [png(0), png(1)],
        "txt": ["text 0", "text 1"],
        "json": [{"score": 0}, {"score": 1}],
        "npy": [[[0, 0], [0, 0]], [[1, 1], [1, 1]]],
    }


def test_the_keys_of_a_folder(tmp_path):
    for n, name in enumerate(["ant", "bee"]):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.png").write_bytes(png(n))
        (tmp_path / name / "a.txt").write_text(f"an {name}")
    batch = first(
        tmp_path,
        image=bw.Image(size=2, dtype="u8"),
        key=bw.Value("__key__"),
        label=bw.Label(),
        **{name: bw.Value() for name in ("file", "folder", "txt")},
    )
    assert batch.pop("image")[:, 0, 0, 0].tolist() == [0, 1]
    assert as_lists(batch) == {
        "key": ["ant/a.png", "bee/a.png"],
        "label": [0, 1],
        "file": [png(0), png(1)],
        "folder": ["ant", "bee"],
        "txt": ["an ant", "an bee"],
    }


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: {}, TypeError, "dict of outputs"),
        (lambda: ["n"], TypeError, "dict of outputs"),
        (lambda: {"x": "n"}, TypeError, "'x'.*no output"),
        (lambda: {"x": bw.Value}, TypeError, "'x'.*no output"),
        (lambda: {"": bw.Value("n")}, ValueError, "no name"),
        (lambda: {"x": bw.Text("text")}, TypeError, "needs a `tokenizer`"),
        (lambda: {"x": bw.Text("text", len)}, TypeError, "a tokenizer is"),
        (lambda: {"x": bw.Text(["a", "b", "c"], "t")}, ValueError, "pair"),
        (lambda: {"x": bw.Text("text", "t", pad_side="top")}, ValueError, "pad_side='top'"),
        (lambda: {"x": bw.Image(transform=len)}, TypeError, "source.map"),
        (lambda: {"x": bw.Image(szie=3)}, ValueError, "szie"),
        (lambda: {"x": bw.Image(buckets=[])}, ValueError, "empty"),
        (lambda: {"x": bw.Numbers("n", dtype="f7")}, ValueError, "f7"),
        (lambda: {"x": bw.Numbers("n", mean=1)}, ValueError, "`mean` and `std`"),
        (lambda: {"x": bw.Ids("kind")}, ValueError, "hash them, or give a vocabulary"),
        # These would be numbered in another way than the user thinks.
        (lambda: {"x": bw.Numbers({"n", "user"})}, TypeError, "a set"),
        (lambda: {"x": bw.Label("kind", set(CLASSES))}, TypeError, "a set"),
        (lambda: {"x": bw.Label("kind", {"bee": 1, "ant": 0})}, ValueError, "order of their ids"),
        (lambda: {"x": bw.Ids("kind", vocabulary={"ant": 5})}, ValueError, "order of their ids"),
    ],
)
def test_a_mistake_is_named(three, make, error, message):
    with pytest.raises(error, match=message):
        bw.open(three, fields=make())


def test_an_option_of_one_output_does_not_go_beside_fields(pictures):
    with pytest.raises(ValueError, match="size.*give it to the field"):
        bw.open(pictures, size=8, fields={"image": bw.Image()})


# Values


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_values_come_as_they_are_stored(tmp_path, kind):
    stored = {
        "whole": [2**62 + 1, -1],
        "real": [0.1, 2.0],
        "truth": [True, False],
        "text": ["", "a\0é\n🙂" * 5000],
        "texts": [["a", "b"], []],
        "chat": [[{"role": "user", "content": "why?"}], []],
    }
    rows = [{name: own[row] for name, own in stored.items()} for row in range(2)]
    batch = first(write(tmp_path / f"a.{kind}", rows), **{name: bw.Value(name) for name in stored})
    assert as_lists(batch) == stored
    assert [batch[name].dtype for name in ("whole", "real", "truth")] == ["i8", "f8", "?"]


def test_a_code_in_a_csv_file_keeps_its_zeros(tmp_path):
    path = write(tmp_path / "a.csv", [{"zip": "01234", "n": 1}, {"zip": "56789", "n": 2}])
    batch = first(path, zip=bw.Value(), n=bw.Value(), as_text=bw.Value("n", content="text"))
    assert as_lists(batch) == {"zip": ["01234", "56789"], "n": [1, 2], "as_text": ["1", "2"]}


def test_strings_outlive_the_buffer(tmp_path):
    source = bw.open(write(tmp_path / "a.jsonl", records()), fields={"name": bw.Value()})
    kept = list(bw.Loader(source, 2, prefetch=1))
    assert column(kept, "name") == [own["name"] for own in records()]


# Numbers, ids and labels


@pytest.mark.parametrize("kind", FORMATS)
def test_numbers(tmp_path, kind):
    rows = [{"a": 1, "b": None}, {"a": 3, "b": 7.0}]
    batch = first(
        write(tmp_path / f"a.{kind}", rows),
        a=bw.Numbers(),
        alone=bw.Numbers(["a"], np.float64),
        whole=bw.Numbers("a", "int16"),
        both=bw.Numbers(dict(a=0, b=0).keys(), fill_null=0, mean=np.array([1, 3]), std=[2, 4]),
        log=bw.Numbers("a", log1p=True),
    )
    assert [own.dtype for own in batch.values()] == ["f4", "f8", "i2", "f4", "f4"]
    np.testing.assert_allclose(batch.pop("log"), np.log1p([1, 3]), rtol=1e-6)
    assert as_lists(batch) == {
        "a": [1, 3],
        "alone": [[1], [3]],
        "whole": [1, 3],
        "both": [[0, -0.75], [1, 1]],
    }


@pytest.mark.parametrize("kind", FORMATS)
def test_ragged_lists(tmp_path, kind):
    path = write(tmp_path / f"a.{kind}", [{"n": 0, "seen": [4]}, {"n": 1, "seen": [5, 6, 7]}])
    batch = first(
        path,
        seen=bw.Ids("seen"),
        left=bw.Ids("seen", last=2, pad_id=0, pad_side="left"),
        numbers=bw.Numbers("seen", ragged=True),
    )
    assert as_lists(batch) == {
        "seen": [[4, -1, -1], [5, 6, 7]],
        "left": [[0, 4], [6, 7]],
        "numbers": [[4, 0, 0], [5, 6, 7]],
    }
    assert as_lists(batch.lengths) == {"seen": [1, 3], "left": [1, 2], "numbers": [1, 3]}


@pytest.mark.parametrize("kind", FORMATS)
def test_other_lists_must_be_equally_long(tmp_path, kind):
    rows = [{"n": 0, "pair": own} for own in ([1, 2], [3, 4], [5, 6, 7])]
    source = bw.open(write(tmp_path / f"a.{kind}", rows), fields={"x": bw.Numbers("pair")})
    batches = iter(bw.Loader(source, 2))
    assert next(batches)["x"].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(bw.DataError, match="pair.*3 values"):
        next(batches)


def test_words_are_hashed_alike_in_every_format(tmp_path):
    fields = {"x": bw.Ids(["kind", "user"], hash_ids=1000)}
    one, *others = (
        first(write(tmp_path / f"a.{kind}", records(6)), **fields)["x"].tolist() for kind in FORMATS
    )
    assert others == [one, one]
    assert len({kind for kind, _ in one}) == 3 and one[0] == one[3]


@pytest.mark.parametrize(
    ("kind", "values", "vocabulary", "ids"),
    [
        *((own, ["b", "a", "b", None], ["b", "a"], [0, 1, 0, 9]) for own in FORMATS),
        *((own, [7, 2**60 + 1, 7], ["7", str(2**60 + 1)], [0, 1, 0]) for own in FORMATS),
        *((own, [[5, 6], [6]], ["6", "5"], [[1, 0], [0, -1]]) for own in FORMATS),
        *((own, [["a", "b"], ["b"]], ["b", "a"], [[1, 0], [0, -1]]) for own in FORMATS),
        *((own, [[5, None], [6]], ["5", "6"], [[0, 9], [1, -1]]) for own in FORMATS[:2]),
    ],
)
def test_a_vocabulary_has_each_word_as_ids_reads_it(tmp_path, kind, values, vocabulary, ids):
    path = write(tmp_path / f"a.{kind}", [{"n": 0, "x": own} for own in values])
    assert bw.vocabulary(path, "x") == vocabulary
    assert first(path, x=bw.Ids("x", vocabulary=vocabulary, fill_null=9))["x"].tolist() == ids


def test_a_vocabulary_of_the_members_of_a_shard(tmp_path):
    members = {"a.txt": b"cat", "a.cls": b"4", "b.txt": b"ant", "b.cls": b"4"}
    path = write_shard(tmp_path / "a.tar", members)
    assert [bw.vocabulary(path, key) for key in ("txt", "cls")] == [["ant", "cat"], ["4"]]


def test_a_rare_word_gets_the_length_of_the_vocabulary(tmp_path):
    path = write(tmp_path / "a.jsonl", records(4))
    common = bw.vocabulary(path, "kind", min_count=2)
    assert first(path, kind=bw.Ids(vocabulary=common))["kind"].tolist() == [0, 1, 1, 0]


def test_each_label_has_its_own_classes(three):
    fields = {
        "kind": bw.Label("kind"),
        "backwards": bw.Label("kind", CLASSES[::-1]),
        "score": bw.Label("n", label_type="float"),
    }
    source = bw.open(three, fields=fields)
    assert source.classes == source.classes_of("kind") == source.classes_of("backwards")[::-1]
    assert epoch(bw.Loader(source)) == [
        {"kind": [0, 1, 2], "backwards": [2, 1, 0], "score": [0.0, 1.0, 2.0]}
    ]
    with pytest.raises(KeyError, match="knid.*backwards"):
        source.classes_of("knid")


# Texts


@pytest.mark.filterwarnings("ignore:.*were cut")
@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({}, [[A, 0, 0], [B, B, 0], [C, C, C]]),
        ({"pad_side": "left"}, [[0, 0, A], [0, B, B], [C, C, C]]),
        ({"pad_to": 4}, [[A, 0, 0, 0], [B, B, 0, 0], [C, C, C, 0]]),
        ({"pad_to": 4, "pad_side": "left"}, [[0, 0, 0, A], [0, 0, B, B], [0, C, C, C]]),
        ({"pad_multiple": 2}, [[A, 0, 0, 0], [B, B, 0, 0], [C, C, C, 0]]),
        ({"max_length": 2}, [[A, 0], [B, B], [C, C]]),
        ({"max_length": 2, "pad_to": 2}, [[A, 0], [B, B], [C, C]]),
        ({"pad_token": "[UNK]"}, [[A, 1, 1], [B, B, 1], [C, C, C]]),
        ({"pad_id": -100}, [[A, -100, -100], [B, B, -100], [C, C, C]]),
    ],
)
def test_padding(three, words, options, ids):
    source = bw.open(three, fields={"input_ids": bw.Text("text", words, **options)})
    [batch] = bw.Loader(source)
    real = [[own for own in row if own >= A] for row in ids]
    assert as_lists(batch) == {"input_ids": ids, "attention_mask": (np.array(ids) >= A).tolist()}
    assert batch.lengths["input_ids"].tolist() == list(map(len, real))
    assert [as_lists(sample) for sample in source] == [
        {"input_ids": row, "attention_mask": [1] * len(row)} for row in real
    ]


def test_a_text_that_is_longer_than_its_fixed_width_is_not_cut_in_silence(three, words):
    with pytest.raises(bw.DataError, match="three.jsonl.*3"):
        first(three, input_ids=bw.Text("text", words, pad_to=2))


def test_a_target_needs_no_mask(three, words):
    assert list(first(three, labels=bw.Text("text", words, pad_id=-100, mask=False))) == ["labels"]


def test_a_tokenizer_is_found_by_its_name_in_the_cache(three, words, tmp_path, monkeypatch):
    model, commit = tmp_path / "hub" / "models--some--model", "0" * 40
    for folder in ("refs", f"snapshots/{commit}"):
        (model / folder).mkdir(parents=True)
    (model / "refs" / "main").write_text(commit)
    (model / "snapshots" / commit / "tokenizer.json").write_bytes(words.read_bytes())
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    assert first(three, x=bw.Text("text", "some/model"))["x"][:, 0].tolist() == [A, B, C]
    with pytest.raises((ValueError, OSError), match="other/model"):
        first(three, x=bw.Text("text", "other/model"))


# Pictures and sound


def test_views_draw_independently_and_leave_earlier_fields_as_they_were(pictures):
    crop = bw.Transform().random_resized_crop(8)
    large = bw.Image(transform=crop, dtype=np.uint8, views=2)
    batch = first(pictures, large=large, small=bw.Image(transform=crop, dtype="u8", views=3))
    assert (batch["large"].shape, batch["small"].shape) == ((24, 2, 3, 8, 8), (24, 3, 3, 8, 8))
    views = np.concatenate([batch["large"], batch["small"]], axis=1)
    assert len({view.tobytes() for view in views[0]}) == 5
    np.testing.assert_array_equal(first(pictures, large=large)["large"], batch["large"])


def test_a_picture_is_what_guessing_gives(pictures):
    guessed = bw.open(pictures, transform="train", size=8)
    fields = {"image": bw.Image(transform="train", size=8), "label": bw.Label()}
    assert epoch(bw.Loader(bw.open(pictures, fields=fields))) == epoch(bw.Loader(guessed))


def test_a_target_follows_its_input(pictures):
    steps = bw.Transform().random_resized_crop(8).horizontal_flip()
    target = bw.Image(transform=steps, follows="input")
    batch = first(pictures, input=bw.Image(transform=steps), target=target)
    np.testing.assert_array_equal(batch["input"], batch["target"])


def test_a_mask_may_be_in_the_record(tmp_path):
    (tmp_path / "a.png").write_bytes(png(200))
    Image.new("L", (8, 8), 3).save(tmp_path / "a.mask.png")
    image = bw.Image(size=4, dtype="u8", mask_key="mask.png", mask_fill=255)
    [(_, picture), (_, mask)] = first(tmp_path, image=image).items()
    assert (np.unique(picture).tolist(), np.unique(mask).tolist()) == ([200], [3])


def test_a_clip_brings_its_length(tmp_path):
    for n in (1, 2):
        (tmp_path / f"{n}.wav").write_bytes(wav(800 * n))
    path = write(tmp_path / "a.jsonl", [{"file": f"{n}.wav", "n": n} for n in (1, 2)])
    source = bw.open(path, fields={"speech": bw.Audio(sample_rate=16_000), "n": bw.Value()})
    [batch] = bw.Loader(source)
    assert list(batch) == ["speech", "speech_length", "n"]
    assert batch["speech_length"].tolist() == [800, 1600]
    assert source[0]["speech"].tolist() == [0.5] * 800


# Shape buckets

BUCKETS = [(8, 16), (12, 12), (16, 8)]


@pytest.fixture
def shaped(tmp_path):
    """Picture `n` has the shade `n`, and about the proportions of `BUCKETS[n % 3]`."""
    for n in range(23):
        height, width = BUCKETS[n % 3]
        (tmp_path / f"{n:02}.png").write_bytes(png(n, 2 * height + n % 2, 2 * width))
        (tmp_path / f"{n:02}.json").write_text(json.dumps({"n": n}))
    fields = {"image": bw.Image(buckets=BUCKETS, dtype="u8"), "n": bw.Value("json.n")}
    return bw.open(tmp_path, fields=fields)


def test_a_batch_has_one_bucket(shaped):
    batches = list(bw.Loader(shaped, 3, shuffle=True))
    for batch in batches:
        assert {BUCKETS[n % 3] for n in batch["n"]} == {batch["image"].shape[2:]}
        assert batch["image"][:, 0, 0, 0].tolist() == batch["n"].tolist()
    assert sorted(column(batches)) == list(range(23))
    assert [shaped[n]["image"].shape[1:] for n in range(3)] == BUCKETS


def test_buckets_hold_in_what_is_made_of_the_source(shaped):
    for source in (shaped.subset(range(1, 20)), bw.concat([shaped] * 2), shaped.split(0.3)[0]):
        batches = list(bw.Loader(source, 3, shuffle=True))
        assert all({BUCKETS[n % 3] for n in b["n"]} == {b["image"].shape[2:]} for b in batches)
        assert len(column(batches)) == len(source)


def test_ranks_take_equal_steps_through_buckets(shaped):
    loaders = [bw.Loader(shaped, 3, shuffle=True, rank=rank, world_size=4) for rank in range(4)]
    epochs = [list(loader) for loader in loaders]
    assert len({*map(len, epochs), *map(len, loaders)}) == 1
    real = [n for own in epochs for batch in own for n in batch["n"][batch.valid]]
    assert sorted(real) == list(range(23))
