"""Datasets as they are published, beside the reading of the tool that each layout belongs to."""

import json
import os
import shutil
from pathlib import Path

import batchwell as bw
import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.filterwarnings("ignore")
RATE, SIDE = 16_000, 24
AS_STORED = {"transform": bw.Transform().resize(SIDE), "dtype": "u8"}


def place(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_picture(path, seed, most=256, mode="RGB"):
    pixels = np.random.default_rng(seed).integers(0, most, (SIDE, SIDE, 3), np.uint8)
    Image.fromarray(pixels if mode == "RGB" else pixels[..., 0]).save(place(path), "PNG")


def write_sound(path, seed, channels=1, seconds=2):
    import soundfile

    samples = np.random.default_rng(seed).integers(
        -9000, 9000, (seconds * RATE, channels), np.int16
    )
    soundfile.write(place(path), samples, RATE)
    return path


def samples(root, **options):
    source = bw.open(root, **options)
    return [source[index] for index in range(len(source))]


def as_ours(picture):
    return np.asarray(picture.convert("RGB")).transpose(2, 0, 1)


@pytest.fixture
def load(tmp_path):
    from datasets import load_dataset

    return lambda *arguments, **options: load_dataset(
        *map(str, arguments), cache_dir=tmp_path / "cache", **options
    )


def test_configs_and_class_names_are_those_of_datasets(tmp_path, load):
    from datasets import ClassLabel, Dataset, Features, List, Value

    kinds, card = ClassLabel(names=["shallow", "deep", "abyssal"]), "---\nconfigs:\n"
    for number, config in enumerate(["metres", "feet"]):
        card += f"- config_name: {config}\n  default: {config == 'feet'}\n  data_files:\n"
        for split, name in [("train", "b"), ("test", "a")]:
            card += f"  - split: {split}\n    path: {config}/{name}-*\n"
            rows = {"depth": [number + len(split), 9.5], "kind": [1, 0]}
            table = Dataset.from_dict(rows, Features(depth=Value("float32"), kind=kinds))
            table.to_parquet(place(tmp_path / f"repo/{config}/{name}-00000-of-00001.parquet"))
    (tmp_path / "repo/README.md").write_text(card + "---\n")
    for config in [None, "metres"]:
        for split, theirs in load(tmp_path / "repo", name=config).items():
            ours = bw.open(tmp_path / "repo", config=config, split=split)
            batch = next(iter(bw.Loader(ours)))
            assert batch["features"].tolist() == [[own] for own in theirs["depth"]]
            assert batch["label"].tolist() == list(theirs["kind"])
            assert ours.classes == theirs.features["kind"].names

    rows = {"depth": [1.0, 2.0], "labels": [[2, 0], [0]]}
    tagged = Dataset.from_dict(rows, Features(depth=Value("float32"), labels=List(kinds)))
    tagged.to_parquet(tmp_path / "tags.parquet")
    ours = bw.open(tmp_path / "tags.parquet")
    for source in [ours, bw.from_spec(ours.spec)]:
        assert next(iter(bw.Loader(source)))["label"].tolist() == [[1, 0, 1], [1, 0, 0]]
        assert source.classes == kinds.names


@pytest.mark.parametrize("has_metadata", [False, True])
def test_picture_folders_are_those_of_datasets(tmp_path, load, has_metadata):
    for number, split in enumerate(["train", "test"]):
        names = ["a.png", "b.png"] if has_metadata else ["ant/a.png", "bee/b.png"]
        for seed, name in enumerate(names):
            write_picture(tmp_path / "repo/data" / split / name, 2 * number + seed)
        if has_metadata:
            text = f"file_name,label\na.png,{number + 4}\nb.png,3\n"
            (tmp_path / "repo/data" / split / "metadata.csv").write_text(text)
    for split, theirs in load("imagefolder", data_dir=str(tmp_path / "repo")).items():
        for ours, row in zip(
            samples(tmp_path / "repo", split=split, **AS_STORED), theirs, strict=True
        ):
            assert (ours["image"] == as_ours(row["image"])).all() and ours["label"] == row["label"]


def test_coco_is_that_of_torchvision_and_pycocotools(tmp_path):
    from torchvision.datasets import CocoDetection

    for number, split in enumerate(["train2017", "val2017"]):
        images = [
            {"id": own, "file_name": f"{own}.png", "width": SIDE, "height": SIDE} for own in (1, 2)
        ]
        shape = {
            "bbox": [2, 3 + number, 10, 8],
            "segmentation": [[2, 4, 12, 4, 7, 11]],
            "iscrowd": 0,
        }
        objects = [{"id": own, "image_id": own, "category_id": 3 * own, **shape} for own in (1, 2)]
        categories = [{"id": 3, "name": "ant"}, {"id": 6, "name": "bee"}]
        text = json.dumps({"images": images, "annotations": objects, "categories": categories})
        place(tmp_path / f"annotations/instances_{split}.json").write_text(text)
        for own in (1, 2):
            write_picture(tmp_path / split / f"{own}.png", 2 * number + own)
    theirs = CocoDetection(tmp_path / "val2017", tmp_path / "annotations/instances_val2017.json")
    ours = samples(tmp_path, split="val", instance_masks=True, **AS_STORED)
    for own, (picture, [thing]) in zip(ours, theirs, strict=True):
        left, top, width, height = thing["bbox"]
        assert (own["image"] == as_ours(picture)).all()
        assert own["boxes"].tolist() == [[left, top, left + width, top + height]]
        assert own["box_labels"].tolist() == [thing["category_id"]]
        assert (own["box_masks"][0] == theirs.coco.annToMask(thing)).all()


def test_voc_is_that_of_torchvision(tmp_path):
    from torchvision.datasets import VOCDetection, VOCSegmentation

    voc, corners = tmp_path / "VOCdevkit/VOC2012", ["xmin", "ymin", "xmax", "ymax"]
    for number, name in enumerate("abc"):
        write_picture(voc / f"JPEGImages/{name}.jpg", number)
        write_picture(voc / f"SegmentationClass/{name}.png", number, 21, "L")
        box = "".join(f"<{tag}>{1 + number + 4 * at}</{tag}>" for at, tag in enumerate(corners))
        place(voc / f"Annotations/{name}.xml").write_text(
            "<annotation><source><database>The VOC2012 Database</database></source>"
            f"<object><name>boat</name><bndbox>{box}</bndbox></object></annotation>"
        )
    for task, train, val in [("Main", "a", "b\nc"), ("Segmentation", "b", "a")]:
        place(voc / f"ImageSets/{task}/train.txt").write_text(train + "\n")
        place(voc / f"ImageSets/{task}/val.txt").write_text(val + "\n")
    ours = samples(tmp_path, split="val", **AS_STORED)
    for own, (picture, sheet) in zip(ours, VOCDetection(tmp_path, image_set="val"), strict=True):
        written = [int(sheet["annotation"]["object"][0]["bndbox"][tag]) for tag in corners]
        # torchvision gives the numbers as they are written, which count pixels from 1.
        assert (own["boxes"] + [1, 1, 0, 0]).tolist() == [written]
        assert (own["image"] == as_ours(picture)).all()
    ours = samples(tmp_path, split="val", config="segmentation", **AS_STORED)
    for own, (picture, mask) in zip(ours, VOCSegmentation(tmp_path, image_set="val"), strict=True):
        assert (own["image"] == as_ours(picture)).all() and (own["mask"] == np.asarray(mask)).all()


def test_cityscapes_is_that_of_torchvision(tmp_path):
    from torchvision.datasets import Cityscapes

    for seed, frame in enumerate(["train/ulm/ulm_1_2", "val/bonn/bonn_1_2", "val/trier/trier_1_2"]):
        write_picture(tmp_path / f"leftImg8bit/{frame}_leftImg8bit.png", seed)
        write_picture(tmp_path / f"gtFine/{frame}_gtFine_labelIds.png", seed, 34, "L")
        write_picture(tmp_path / f"gtFine/{frame}_gtFine_instanceIds.png", seed, 9, "L")
        write_picture(tmp_path / f"gtFine/{frame}_gtFine_color.png", seed)
    theirs = Cityscapes(tmp_path, "val", target_type="semantic")
    pairs = [theirs[index] for index in np.argsort(theirs.images)]
    for own, (picture, mask) in zip(
        samples(tmp_path, split="val", **AS_STORED), pairs, strict=True
    ):
        assert (own["image"] == as_ours(picture)).all() and (own["mask"] == np.asarray(mask)).all()
    assert bw.open(tmp_path, split="val").classes == [own.name for own in theirs.classes[:34]]


@pytest.mark.program
def test_real_yolo_labels_give_the_boxes_of_their_polygons(tmp_path):
    """The dataset has each object both as a box and as a polygon, which pycocotools draws here."""
    from pycocotools import mask as masks

    real = Path(os.environ["BATCHWELL_DATA"], "detection/coco")
    shutil.copytree(real / "polygons", tmp_path / "labels")
    shutil.copy(real / "config.yaml", tmp_path)
    (tmp_path / "images").symlink_to(real / "images")
    boxes, outlines = (
        bw.open(root, split="train", transform="resize", size=128) for root in (real, tmp_path)
    )
    assert len(boxes) == len(outlines) == 64 and boxes.classes[:2] == ["person", "bicycle"]
    first = min((real / "polygons/train2017").iterdir())
    corners = [128 * float(word) for word in first.read_text().splitlines()[0].split()[1:]]
    drawn = masks.decode(masks.frPyObjects([corners], 128, 128))[..., 0]
    assert (outlines[0]["box_masks"][0] == drawn).mean() > 0.98
    # The two files have the objects in different orders.
    assert np.abs(boxes[0]["boxes"] - outlines[0]["boxes"][0]).max(axis=1).min() < 1


def assert_like_cuts(root, cuts, **options):
    fields = {"audio": bw.Audio(), "text": bw.Value()}
    ours = sorted(samples(root, fields=fields, **options), key=lambda own: own["text"])
    theirs = sorted(cuts, key=lambda cut: cut.supervisions[0].text)
    assert len(theirs) > 1
    for own, cut in zip(ours, theirs, strict=True):
        assert own["text"] == cut.supervisions[0].text
        assert (own["audio"] == cut.load_audio()[0]).all()


def test_cuts_and_kaldis_folders_are_those_of_lhotse(tmp_path):
    import lhotse
    from lhotse.kaldi import export_to_kaldi, load_kaldi_data_dir

    def manifests(name, channels):
        recording = lhotse.Recording.from_file(write_sound(tmp_path / f"{name}.wav", 1, channels))
        said = [
            lhotse.SupervisionSegment(
                f"{name}{own}",
                name,
                0.123 + 0.7 * own,
                0.41,
                own % channels,
                f"words {own}",
                speaker="ann",
            )
            for own in range(3)
        ]
        return lhotse.RecordingSet([recording]), lhotse.SupervisionSet(said)

    cuts = lhotse.CutSet.from_manifests(*manifests("stereo", 2)).trim_to_supervisions().to_eager()
    cuts.to_file(place(tmp_path / "lhotse/cuts_train.jsonl.gz"))
    assert_like_cuts(tmp_path / "lhotse", cuts, split="train")

    export_to_kaldi(*manifests("mono", 1), tmp_path / "data/train")
    recordings, said, _ = load_kaldi_data_dir(tmp_path / "data/train", RATE)
    cuts = lhotse.CutSet.from_manifests(recordings, said).trim_to_supervisions()
    assert_like_cuts(tmp_path / "data", list(cuts), split="train")


def test_common_voice_and_speech_commands_are_those_of_lhotse(tmp_path):
    from lhotse import CutSet, Recording
    from lhotse.recipes import commonvoice, speechcommands

    header = "client_id\tpath\tsentence\tup_votes\tdown_votes\tage\tgender\taccents\tvariant\n"
    for number, split in enumerate(["train", "dev", "test"]):
        sentences = {f"{split}0.wav": '"Go, she said.', f"{split}1.wav": "It's late."}
        for seed, name in enumerate(sentences):
            write_sound(tmp_path / "cv/en/clips" / name, 2 * number + seed)
        rows = [f"1f\t{name}\t{words}\t2\t0\t\t\t\t\n" for name, words in sentences.items()]
        (tmp_path / f"cv/en/{split}.tsv").write_text(header + "".join(rows))
    theirs = commonvoice.prepare_commonvoice(tmp_path / "cv", tmp_path / "out", ["en"], ["dev"])[
        "en"
    ]["dev"]
    fields = {"audio": bw.Audio(), "text": bw.Value("sentence")}
    for own, cut in zip(
        samples(tmp_path / "cv", split="dev", fields=fields),
        CutSet.from_manifests(**theirs),
        strict=True,
    ):
        assert (
            own["text"] == cut.supervisions[0].text and (own["audio"] == cut.load_audio()[0]).all()
        )

    words = tmp_path / "words/SpeechCommands2/speech_commands_v0.02"
    for seed, name in enumerate(["no/a", "no/b", "yes/a", "yes/b", "yes/c"]):
        write_sound(words / f"{name}_nohash_0.wav", seed, seconds=1)
    (words / "validation_list.txt").write_text("no/b_nohash_0.wav\nyes/b_nohash_0.wav\n")
    (words / "testing_list.txt").write_text("yes/c_nohash_0.wav\n")
    paths = speechcommands._split_train_valid("2", words.parent)
    for split, theirs in zip(["train", "validation"], paths, strict=True):
        ours = bw.open(tmp_path / "words", split=split)
        # Lhotse adds a recording of noise.
        names = sorted(name for name in theirs if not name.startswith("_"))
        assert [ours.classes[own["label"]] for own in ours] == [own.split("/")[0] for own in names]
        for own, name in zip(ours, names, strict=True):
            assert (own["audio"] == Recording.from_file(words / name).load_audio()[0]).all()


def write_m4a(path, rate, layout, **options):
    import av

    time = np.arange(3 * rate) / rate
    tones = [0.3 * np.sin(2 * np.pi * hertz * time) * time / 3 for hertz in (440, 1250)]
    planes = np.stack(tones[: 1 if layout == "mono" else 2]).astype("f4")
    frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
    frame.rate, frame.pts = rate, 0
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream("aac", rate=rate, layout=layout)
        file.mux(stream.encode(frame) + stream.encode(None))
    with av.open(str(path)) as file:
        return np.concatenate([own.to_ndarray().mean(0) for own in file.decode(audio=0)])


@pytest.mark.parametrize("rate, layout", [(16_000, "mono"), (44_100, "stereo")])
@pytest.mark.parametrize("flags", ["+faststart", "+frag_keyframe+empty_moov", "-faststart"])
def test_aac_is_that_of_ffmpeg(tmp_path, rate, layout, flags):
    path = tmp_path / "a.m4a"
    theirs = write_m4a(path, rate, layout, movflags=flags)
    ours = bw.open(path, sample_rate=rate)[0]["audio"]
    # FFmpeg may keep the last packet's padding.
    assert 3 * rate <= len(ours) <= len(theirs) and ("frag" in flags or len(ours) == 3 * rate)
    assert np.abs(ours - theirs[: len(ours)]).max() < 1e-3

    (tmp_path / "clips.csv").write_text("path,offset,duration\na.m4a,2,0.5\n")
    clip = bw.open(tmp_path / "clips.csv", sample_rate=rate)[0]["audio"]
    assert np.abs(clip - ours[2 * rate :][: rate // 2]).max() < 1e-3

    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(bw.DataError, match="cut off"):
        bw.open(path, max_seconds=0.1)[0]
