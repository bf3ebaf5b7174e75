"""Small sources whose every field tells which record it is of."""

import csv
import io
import json
import tarfile
import wave

import numpy as np
import pytest
from PIL import Image

ROWS = 40
WORDS = ["[PAD]", "[UNK]", "<|endoftext|>", *(f"w{number}" for number in range(ROWS))]
KINDS = ["ant", "bee", "cat"]


def id_of(number):
    """That of the word which record `number` repeats."""
    return WORDS.index(f"w{number}")


def record(number):
    return {
        "n": number,
        "name": f"né{number}",
        "text": " ".join([f"w{number}"] * (1 + number % 5)),
        "kind": KINDS[number % 3],
        "user": number // 4,
        "seen": [number] * (1 + number % 3),
    }


def records(count=ROWS):
    return [record(number) for number in range(count)]


def write(path, rows):
    """In the format that the path's extension names."""
    if path.suffix == ".parquet":
        pyarrow, parquet = map(pytest.importorskip, ["pyarrow", "pyarrow.parquet"])
        parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=7)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_shard(path, members):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as shard:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            shard.addfile(header, io.BytesIO(data))
    return path


def write_words(folder):
    """A tokenizer that knows `WORDS`."""
    vocabulary = {word: at for at, word in enumerate(WORDS)}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder / "tokenizer.json"


def png(shade, height=8, width=8):
    file = io.BytesIO()
    Image.new("RGB", (width, height), (shade,) * 3).save(file, "png")
    return file.getvalue()


def wav(samples):
    file = io.BytesIO()
    with wave.open(file, "wb") as clip:
        clip.setparams((1, 2, 16_000, 0, "NONE", ""))
        clip.writeframes(np.full(samples, 1 << 14, "<i2").tobytes())
    return file.getvalue()


def as_lists(value):
    """A batch, or a part of one, as something that `==` compares whole."""
    if hasattr(value, "items"):
        return {name: as_lists(own) for name, own in value.items()}
    if isinstance(value, list | tuple):
        return [as_lists(own) for own in value]
    return value.tolist() if hasattr(value, "tolist") else value


def epoch(loader):
    return [as_lists(batch) for batch in loader]


def column(batches, name="n"):
    return [own for batch in batches for own in as_lists(batch[name])]
