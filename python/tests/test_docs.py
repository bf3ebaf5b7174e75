"""Runs the manual's Python samples, in a folder that has the files which they name."""

import json
import re
import wave

import pytest
from PIL import Image
from support import CHECKOUT, run

PRINTED = {
    "README.md": "(24, 3, 224, 224)",
    "docs/audio.md": "(1, 80, 3000) (1, 2)",
    "docs/detection.md": "(1, 3, 640, 640) (1, 1, 4) (1, 1)",
    "docs/python.md": "samples",
}


def samples_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def project(pictures, tmp_path):
    (tmp_path / "train").symlink_to(pictures)

    (tmp_path / "train2017").mkdir()
    Image.new("RGB", (64, 48)).save(tmp_path / "train2017" / "a.jpg")
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [{"image_id": 1, "category_id": 3, "bbox": [8, 8, 40, 30]}],
    }
    (tmp_path / "instances_train2017.json").write_text(json.dumps(coco))

    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(8000))
    (tmp_path / "manifest.jsonl").write_text('{"audio_filepath": "a.wav", "text": "yes yes"}')
    model = {"type": "WordLevel", "vocab": {"[PAD]": 0, "[UNK]": 1, "yes": 2}, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    return tmp_path


def test_no_page_with_a_sample_is_left_out():
    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
    assert {str(page.relative_to(CHECKOUT)) for page in pages if samples_of(page)} == set(PRINTED)


@pytest.mark.parametrize("page", PRINTED)
def test_the_samples_run(project, page):
    samples = samples_of(CHECKOUT / page)
    if any("import torch" in sample or "torchvision" in sample for sample in samples):
        pytest.importorskip("torchvision")
    script = "\n".join(["import os, sys; os.chdir(sys.argv[1])", *samples])
    assert PRINTED[page] in run(script, project)
