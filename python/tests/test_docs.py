"""Runs the manual's Python samples, in a folder that has the files which they name."""

import json
import os
import re
import shlex
import shutil
import subprocess
import wave

import batchwell as bw
import numpy as np
import pytest
from PIL import Image
from support import CHECKOUT, CLASSES, run

PRINTED = {
    "README.md": "(24, 3, 224, 224)",
    "docs/audio.md": "(1, 80, 3000) (1, 2)",
    "docs/chats.md": "[[-100, -100, 2, 3]]",
    "docs/detection.md": "(1, 3, 640, 640) (1, 1, 4) (1, 1)",
    "docs/fields.md": "'rejected_labels', 'id']",
    "docs/filters.md": ", 1)",
    "docs/images.md": "(24, 3, 176, 176)",
    "docs/large-runs.md": "3 steps on this rank",
    "docs/opening.md": str(list(CLASSES)),
    "docs/reproducibility.md": "1 batch was left",
    "docs/specs.md": str(list(CLASSES)),
    "docs/start.md": "48 samples",
    "docs/storage.md": "600 rows",
    "docs/streams.md": "500",
    "docs/trainers.md": "[24, 3, 224, 224]",
    "docs/tuning.md": "verdict",
    "docs/tables.md": "(2, 1) (2, 2) (2,)",
    "docs/text.md": "(1, 1024) (1, 1024)",
    "docs/video.md": "(4, 8, 3, 224, 224)\n(6,) 23\n(50, 2) centre it",
}


def samples_of(page):
    """But for Ray's, which on_two_nodes.py runs."""
    samples = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    return [sample for sample in samples if "batchwell.ray" not in sample]


def write_tokenizer(folder):
    vocabulary = {"[PAD]": 0, "[UNK]": 1, "yes": 2, "<|endoftext|>": 3}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


@pytest.fixture
def project(pictures, tmp_path):
    (tmp_path / "train").symlink_to(pictures)
    for split in ("train", "val"):
        shutil.copytree(pictures, tmp_path / "photos" / split)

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

    write_tokenizer(tmp_path)
    write_tokenizer(tmp_path / "model")
    template = "{% for m in messages %}{{ m.content }} <|endoftext|> {% endfor %}"
    config = {"chat_template": template, "eos_token": "<|endoftext|>"}
    (tmp_path / "model" / "tokenizer_config.json").write_text(json.dumps(config))
    messages = [{"role": role, "content": "yes"} for role in ("user", "assistant")]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": messages}))
    pair = {"id": "a", "prompt": "yes", "chosen": "yes yes", "rejected": "no"}
    (tmp_path / "preferences.jsonl").write_text(json.dumps(pair))
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "a.txt").write_text("yes no yes\nno no\nyes\n")

    (tmp_path / "clicks.csv").write_text("price,item,city,clicked\n0.5,7,Oslo,1\n,8,,0\n")
    (tmp_path / "reviews.jsonl").write_text('{"body": "yes no", "stars": 4}')
    (tmp_path / "events").mkdir()
    for part in range(2):
        rows = (f"{user},{['no', 'se'][user % 2]},{user % 7}\n" for user in range(300))
        (tmp_path / "events" / f"part-{part}.csv").write_text(
            "user,country,price\n" + "".join(rows)
        )
    return tmp_path


def test_no_page_with_a_sample_is_left_out():
    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
    assert {str(page.relative_to(CHECKOUT)) for page in pages if samples_of(page)} == {*PRINTED}


@pytest.mark.parametrize("page", PRINTED)
def test_the_samples_run(project, page, monkeypatch):
    if page == "docs/video.md":
        monkeypatch.syspath_prepend(CHECKOUT / "python" / "examples")
        made = pytest.importorskip("toy_motion")
        made.actions(project), made.readings(project), made.robot(project)
    samples = samples_of(CHECKOUT / page)
    if any("import torch" in sample or "torchvision" in sample for sample in samples):
        pytest.importorskip("torchvision")
    script = "\n".join(["import os, sys; os.chdir(sys.argv[1])", *samples])
    assert PRINTED[page] in run(script, project)


@pytest.mark.program
def test_the_commands_run(project):
    pages = sorted(CHECKOUT.glob("docs/*.md"))
    blocks = (
        own for page in pages for own in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    )
    commands = [shlex.split(line) for block in blocks for line in block.splitlines()]
    assert len(commands) > 5
    for name, *arguments in commands:
        assert name == "batchwell", "CI would not run it"
        subprocess.run([os.environ["BATCHWELL_PROGRAM"], *arguments], cwd=project, check=True)


def test_packed_rows_have_the_loss_of_their_documents_apart(project, monkeypatch):
    transformers = pytest.importorskip("transformers")
    monkeypatch.chdir(project)
    sample = {}
    exec("\n".join(samples_of(CHECKOUT / "docs/text.md")), sample)
    transformers.set_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=4,
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=2,
        initializer_range=1.0,
    )
    model = transformers.LlamaForCausalLM(config)
    (batch,) = bw.Loader(sample["corpus"], output="torch")

    ids, segments = batch["input_ids"], batch["segment_ids"]
    real = segments[batch["attention_mask"] == 1].unique()
    documents = [ids[segments == segment][None] for segment in real]
    assert len(documents) == 3
    losses = [model(input_ids=own, labels=own).loss.item() for own in documents]
    expected = np.average(losses, weights=[own.numel() - 1 for own in documents])
    assert sample["loss_of"](model, batch).item() == pytest.approx(expected, rel=1e-4)


def test_cut_texts_are_told_of_at_the_first_batch(project):
    texts = bw.open(project / "corpus", tokenizer=project / "tokenizer.json", max_length=2)
    with pytest.warns(bw.Note, match="1 of the first .* texts were cut.*`max_length`"):
        next(iter(bw.Loader(texts, batch_size=1)))
