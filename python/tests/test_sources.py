import inspect
import json
import os
import pickle
import re
import subprocess
import wave

import batchwell as bw
import numpy as np
import pytest
from PIL import Image
from support import CLASSES, numbers, run


def test_a_folder_of_pictures_has_classes_and_fields(pictures):
    source = bw.open(pictures, size=16, dtype="u8")
    assert (len(source), source.classes, source.is_stream) == (24, CLASSES, False)
    assert source.fields == [("image", "u8", (3, 16, 16), False), ("label", "i64", (), False)]
    assert next(iter(bw.Loader(source)))["label"].tolist() == [0] * 8 + [1] * 8 + [2] * 8


def test_steps_of_ones_own_equal_the_preset(pictures):
    steps = bw.Transform().random_resized_crop(16).horizontal_flip()
    own = bw.open(pictures, transform=steps.normalize(bw.IMAGENET_MEAN, bw.IMAGENET_STD))
    preset = bw.open(pictures, transform="train", size=16)
    first, second = (next(iter(bw.Loader(source, seed=3)))["image"] for source in (own, preset))
    np.testing.assert_array_equal(first, second)


def test_one_mean_serves_every_channel(pictures):
    plain = bw.Transform().resize(4).grayscale()
    first, second = (
        next(iter(bw.Loader(bw.open(pictures, transform=steps))))["image"]
        for steps in (plain, plain.normalize([0.5], [0.25]))
    )
    np.testing.assert_allclose((first - 0.5) / 0.25, second, atol=1e-6)


def test_a_function_is_no_transform(pictures):
    with pytest.raises(TypeError, match="batchwell.torch.DataLoader"):
        bw.open(pictures, transform=lambda picture: picture)


def test_every_step_runs(pictures):
    steps = (
        bw.Transform()
        .interpolation("bicubic")
        .fill_color([9, 9, 9])
        .random_iou_crop()
        .scale_jitter(40)
        .shorter_side_within([30, 40], 50)
        .shorter_side(40)
        .center_crop(36)
        .pad(2)
        .random_crop(32)
        .resize(30, 28)
        .fit(20, 24)
        .vertical_flip()
        .random_rotation(10)
        .random_affine(5, (0.1, 0.1), (0.9, 1.1), 3)
        .sometimes(0.5, bw.Transform().color_jitter(0.2, 0.2, 0.2, 0.1))
        .random_grayscale()
        .gaussian_blur(3)
        .rand_augment()
        .trivial_augment()
        .random_erasing(noise=True)
        .channels_last()
    )
    for transform in (steps, pickle.loads(pickle.dumps(steps))):
        image = next(iter(bw.Loader(bw.open(pictures, transform=transform))))["image"]
        assert image.shape == (24, 20, 24, 3) and image.std() > 0.1


@pytest.mark.program
@pytest.mark.parametrize("rank", [0, 1])
def test_a_dataset_gives_the_bytes_that_the_program_exports(pictures, tmp_path, rank):
    flags = f"--transform train --size 16 --batch-size 5 --shuffle --seed 7 --rank {rank}"
    command = [os.environ["BATCHWELL_PROGRAM"], "export", pictures, "--out", tmp_path / "out"]
    subprocess.run([*command, *flags.split(), "--world-size", "2"], check=True)
    source = bw.open(pictures, transform="train", size=16)
    batches = list(bw.Loader(source, 5, shuffle=True, seed=7, rank=rank, world_size=2))
    for name in ("image", "label"):
        ours = np.concatenate([batch[name] for batch in batches])
        assert ours.tobytes() == np.load(tmp_path / "out" / f"{name}.npy").tobytes()


def test_several_splits_are_refused_and_a_note_is_a_warning_at_the_callers_line(tmp_path):
    for split in ("train", "validation"):
        (tmp_path / f"{split}.csv").write_text("x\n1\n")
    with pytest.raises(ValueError, match='several splits.*`split="train"`'):
        bw.open(tmp_path)
    with pytest.warns(bw.Note, match='"validation" for "val"') as notes:
        assert len(bw.open(tmp_path, split="val")) == 1
    assert notes[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"format": "yaml"}, ValueError, "format='yaml': choose one of"),
        ({"size": -1}, ValueError, "size=-1"),
        ({"size": "big"}, TypeError, "size='big'"),
        ({"memory_limit": "lots"}, ValueError, "memory_limit='lots'"),
        ({"label": "absent"}, ValueError, "absent"),
        ({"colour": "red"}, TypeError, "colour"),
    ],
)
def test_a_wrong_option_is_named(tables, options, error, words):
    with pytest.raises(error, match=re.escape(words)):
        bw.open(tables, **options)


def test_a_missing_file_is_file_not_found(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.csv"):
        bw.open(tmp_path / "absent.csv")


def test_a_split_shares_out_every_sample(tables):
    train, valid = bw.open(tables).split(0.2, seed=1)
    assert (len(train), len(valid)) == (800, 200)
    assert sorted(numbers(bw.Loader(train)) + numbers(bw.Loader(valid))) == list(range(1000))


@pytest.mark.parametrize("access", ["dataset", "stream"])
def test_a_split_by_key_keeps_a_key_on_one_side(tables, access):
    sides = bw.open(tables, access=access).split(0.3, key="user")
    train, valid = (numbers(bw.Loader(side)) for side in sides)
    assert sorted(train + valid) == list(range(1000)) and valid
    assert not {number % 50 for number in train} & {number % 50 for number in valid}


@pytest.mark.parametrize("access", ["dataset", "stream"])
def test_a_filter_gives_full_batches(tables, access):
    batches = list(bw.Loader(bw.open(tables, access=access, where=["user < 5", "label = 1"]), 16))
    assert [len(batch["features"]) for batch in batches] == [16, 16, 8]
    assert sorted(numbers(batches)) == [n for n in range(1000) if n % 50 in (1, 3)]


def test_subsets_and_concatenation_keep_their_order(tables):
    whole = bw.open(tables)
    joined = bw.concat([whole.subset(np.array([9, 2])), whole.subset([700])])
    assert numbers(bw.Loader(joined)) == [9, 2, 700]
    with pytest.raises(ValueError, match="1000"):
        whole.subset([1000])
    with pytest.raises(TypeError, match="not a mask"):
        whole.subset([True, False])
    with pytest.raises(ValueError, match="needs a dataset"):
        bw.open(tables, access="stream").subset([0])


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_mix_of_streams_keeps_its_weights_in_every_batch(tables, shuffle):
    parts = [bw.open(tables / name, access="stream") for name in ("1.csv", "3.csv")]
    loader = bw.Loader(bw.mix(parts, [0.7, 0.3]), 50, shuffle, batches_per_epoch=8)
    shares = [sum(number <= 600 for number in numbers([batch])) for batch in loader]
    assert len(shares) == 8 and all(abs(share - 35) <= 2 for share in shares)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_mix_of_datasets_keeps_its_weights_and_is_no_dataset_itself(shuffle):
    mixed = bw.mix([{"x": [0] * 90}, {"x": [1] * 5}], [1, 3], samples=40)
    (batch,) = bw.Loader(mixed, 64, shuffle)
    assert (len(batch["x"]), batch["x"].sum()) == (40, 30)
    with pytest.raises(ValueError, match="mix"):
        mixed.split(0.5)


def test_classes_that_differ_cannot_be_joined(pictures):
    parts = [bw.open(pictures, classes=names) for names in (CLASSES, CLASSES[::-1])]
    with pytest.raises(ValueError, match="number their classes differently"):
        bw.concat(parts)


def test_a_source_survives_pickling(tables):
    whole = bw.open(tables)
    source = bw.mix([whole.split(0.5)[1].subset(range(20)), whole], [1, 1], samples=30)
    assert numbers(bw.Loader(pickle.loads(pickle.dumps(source)))) == numbers(bw.Loader(source))


def test_arrays_of_any_layout_and_type_come_out_as_they_went_in():
    grid = np.arange(24).reshape(6, 4)
    arrays = {
        "strided": grid[::-1, ::2],
        "fortran": np.asfortranarray(grid.astype("f2")),
        "swapped": grid.astype(">i4"),
        "flags": grid[:, 0] > 9,
    }
    batch = next(iter(bw.Loader(arrays)))
    for name, array in arrays.items():
        np.testing.assert_array_equal(batch[name], array)
        assert batch[name].dtype == array.dtype.newbyteorder("=")


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ({"x": ["a"]}, TypeError, "not numbers"),
        ({"x": [1], "y": [1, 2]}, ValueError, "one length"),
        ({"x": 1}, ValueError, "not an array of rows"),
        ([1, 2], TypeError, "batchwell.torch.DataLoader"),
    ],
)
def test_what_is_no_source_is_refused(source, error, words):
    with pytest.raises(error, match=words):
        bw.Loader(source)


def test_torch_is_not_needed():
    script = """
        import sys
        sys.modules["torch"] = None
        import batchwell as bw
        print(len(list(bw.Loader(bw.open("synthetic", samples=64, size=4)))))
    """
    assert run(script) == "2"


def test_columns_that_differ_are_not_joined_in_silence(tmp_path):
    for header in ("a,b", "b,a", "x,y"):
        (tmp_path / f"{header[0]}.csv").write_text(f"{header}\n1,2\n")
    ab, ba, xy = (bw.open(tmp_path / f"{name}.csv") for name in "abx")
    with pytest.raises(ValueError, match="the same order with `columns`"):
        bw.concat([ab, ba.subset([0])])
    with pytest.raises(ValueError, match='"x", "y" in part 1'):
        bw.mix([ab, xy], [1, 1])
    assert numbers(bw.Loader(bw.concat([ab, bw.open(tmp_path / "b.csv", columns="a,b")]))) == [1, 2]
    with pytest.raises(ValueError, match="`bool`"):
        bw.concat([{"x": [True]}, {"x": np.array([7], np.uint8)}])


def test_a_relative_path_outlives_a_change_of_folder(tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tables)
    source = bw.open("2.csv")
    monkeypatch.chdir(tmp_path)
    assert len(pickle.loads(pickle.dumps(source))) == 99


def test_boxes_and_masks_come_with_pictures_of_varying_size(tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for name, size in [("a", (40, 20)), ("b", (10, 30))]:
        Image.new("RGB", size).save(tmp_path / "images" / f"{name}.jpg")
    (tmp_path / "labels" / "a.txt").write_text("7 0 0 0.5 0 0.5 0.5 0 0.5")
    (tmp_path / "labels" / "b.txt").write_text("")
    steps = bw.Transform().horizontal_flip(1).pad_batches(64, multiple=8)
    options = {"annotations": tmp_path / "labels", "instance_masks": True, "jpeg_index": True}
    batch = next(iter(bw.Loader(bw.open(tmp_path / "images", transform=steps, **options))))
    assert batch["image"].shape == (2, 3, 32, 40)
    assert batch["image_size"].tolist() == [[20, 40], [30, 10]]
    assert batch["boxes"][0].tolist() == [[20, 0, 40, 10]]
    assert batch["box_labels"].tolist() == [[7], [-1]]
    assert batch["box_masks"].sum() == batch["box_masks"][0, 0, :10, 20:].sum() == 200


def test_sound_comes_as_features_in_batches_by_duration(tmp_path):
    for number in range(12):
        (tmp_path / f"{number:02}").mkdir()
        with wave.open(str(tmp_path / f"{number:02}" / "a.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(np.full(4000 << number % 2, 1000, "<i2").tobytes())
    clips = bw.open(tmp_path, features="fbank", mels=40, max_seconds=1, gain=(-6, 6))
    batches = list(bw.Loader(clips, batch_size=12, batch_seconds=3))
    shapes = sorted(batch["features"].shape for batch in batches)
    assert shapes == [(3, 98, 40), (3, 98, 40), (6, 48, 40)]
    samples = next(iter(bw.Loader(bw.open(tmp_path, sample_rate=8000), batch_size=2)))
    assert samples["length"].tolist() == [4000, 8000]
    assert samples["audio"][0].tolist() == [1000 / 32768] * 4000 + [0] * 4000


def test_a_spec_opens_the_same_source_from_a_dict_a_file_or_a_pickle(pictures, tmp_path):
    steps = bw.Transform().random_resized_crop(8, ratio=(3 / 4, 4 / 3)).horizontal_flip()
    source = bw.open(pictures, transform=steps)
    (tmp_path / "spec.json").write_text(json.dumps(source.spec))
    again = [bw.from_spec(source.spec), bw.from_spec(tmp_path / "spec.json")]
    expected = next(iter(bw.Loader(source, shuffle=True, seed=3)))["image"]
    for own in [*again, pickle.loads(pickle.dumps(again[0]))]:
        assert (own.classes, own.spec) == (CLASSES, source.spec)
        batch = next(iter(bw.Loader(own, shuffle=True, seed=3)))
        np.testing.assert_array_equal(batch["image"], expected)


def test_a_side_of_a_split_has_a_spec_and_a_spec_can_be_split(tables):
    twice = bw.open(tables).split(0.3, seed=5, key="user")[0].split(0.5, seed=5, key="user")[1]
    expected = numbers(bw.Loader(twice))
    assert expected and numbers(bw.Loader(bw.from_spec(twice.spec))) == expected
    training = bw.from_spec(bw.open(tables).spec).split(0.3, seed=5, key="user")[0]
    assert numbers(bw.Loader(training.split(0.5, seed=5, key="user")[1])) == expected


def test_a_wrong_spec_or_keyword_is_refused(pictures):
    spec = bw.open(pictures, size=8).spec
    with pytest.raises(ValueError, match="`label` has no place"):
        bw.from_spec(spec, label="kind")
    spec["outputs"][0]["image"]["sise"] = 4
    with pytest.raises(ValueError, match=r"outputs\[0\].image.*did you mean `size`"):
        bw.from_spec(spec)
    with pytest.raises(TypeError, match="'sise'"):
        bw.open(pictures, sise=4)
    assert not hasattr(bw.concat([{"x": [1]}]), "spec")


def test_help_shows_each_keyword():
    parameters = inspect.signature(bw.open).parameters
    assert {"max_length", "where", "access", "cache_dir"} < parameters.keys()
    assert all(f" {name}: " in bw.open.__doc__ for name in list(parameters)[1:])
