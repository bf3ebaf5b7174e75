"""The jobs of `uneven.py`, and their files, whose sizes differ by orders of magnitude."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import inputs
import numpy
import pyarrow.csv
import pyarrow.parquet
import soundfile
from PIL import Image

MB, FILES = 1_000_000, 400
TOKENIZERS = {
    "BERT": "google-bert/bert-base-uncased",
    "GPT-2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "T5": "google-t5/t5-small",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
# Each file's size, with a mean of about 1.
SHAPES = {
    "1 in 20 large": [18.0 if number % 20 == 7 else 0.1 for number in range(FILES)],
    "log-normal": list(2 ** numpy.random.default_rng(1).normal(-1.5, 2, FILES).round()),
}

Settings = dict[str, object]


@dataclass
class Job:
    name: str
    # Makes the files in a work folder, and gives the source and the keywords of `batchwell.open`.
    source: Callable[[Path], tuple[Path, Settings]]
    # Low enough that the loader has to do less at once.
    limit: int
    loader: Settings = field(default_factory=dict)
    # Of so many copies of the source, which are then mixed.
    weights: list[int] = field(default_factory=list)
    # How far the peak may pass the plan. None where the plan cannot know of the largest samples.
    plan_factor: float | None = None


def tokenizer(name: str) -> Settings:
    return {"tokenizer": str(inputs.tokenizer(TOKENIZERS[name])), "pad_id": 0}


def write_records(path: Path, records: list[Settings]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def write_parquet(path: Path, size: float) -> None:
    table = inputs.random_table(max(1, int(4000 * size)))
    pyarrow.parquet.write_table(table, path, use_dictionary=False)


def write_csv(path: Path, size: float) -> None:
    values = numpy.random.default_rng(1).integers(0, 100, (50, max(1, int(2500 * size))))
    pyarrow.csv.write_csv(pyarrow.table({f"x{n}": column for n, column in enumerate(values)}), path)


def write_shard(path: Path, size: float) -> None:
    inputs.write_shard(path, max(1, int(40 * size)))


def write_jsonl(path: Path, size: float) -> None:
    numbers = range(max(1, int(500 * size)))
    write_records(path, [{"text": f"page {n}", "html": "<p>" * (300 + n % 99)} for n in numbers])


WRITERS = {"parquet": write_parquet, "csv": write_csv, "tar": write_shard, "jsonl": write_jsonl}


def parts(extension: str, shape: str, work: Path) -> tuple[Path, Settings]:
    """Files of one size are hard links to one file."""

    def make(path: Path) -> None:
        path.mkdir()
        first_of_size: dict[float, Path] = {}
        for number, size in enumerate(SHAPES[shape]):
            file = path / f"{number:04}.{extension}"
            if size in first_of_size:
                os.link(first_of_size[size], file)
            else:
                WRITERS[extension](first_of_size.setdefault(size, file), size)

    streamed_text = {**tokenizer("BERT"), "elastic": True}
    options: dict[str, Settings] = {"tar": {"size": 16}, "jsonl": streamed_text}
    folder = inputs.made(work / f"uneven-{extension}-{shape.replace(' ', '-')}", make)
    return folder, options.get(extension, {})


def prose(size: int, seed: int) -> str:
    """Made-up words, common and rare, with numbers and punctuation."""
    random = numpy.random.default_rng(seed)
    syllables = ["the", "a", "in", "ter", "on", "al", "re", "is", "ment", "7", ",", ".\n", "é", "s"]
    ranks = random.zipf(1.2, size // 4 + 1) % len(syllables) ** 4
    digits = (numpy.base_repr(rank, len(syllables)) for rank in ranks)
    words = ("".join(syllables[int(digit, 16)] for digit in own) for own in digits)
    return " ".join(words)[:size]


def documents(long_sizes: list[int]) -> list[str]:
    """Each long one follows twenty short ones, so the first tell nothing of the rest."""
    sizes = [own for size in long_sizes for own in [100] * 20 + [size]]
    return [prose(size, seed) for seed, size in enumerate(sizes)]


def long_texts(name: str, work: Path) -> tuple[Path, Settings]:
    def make(path: Path) -> None:
        write_records(path, [{"text": text} for text in documents([400_000] * 64 + [4 * MB]) * 2])

    return inputs.made(work / "long-texts.jsonl", make), {**tokenizer(name), "max_length": 512}


def chats(name: str, work: Path) -> tuple[Path, Settings]:
    def chat(turns: list[str]) -> Settings:
        roles = ["user", "assistant"]
        return {"messages": [{"role": roles[n % 2], "content": t} for n, t in enumerate(turns)]}

    def make(path: Path) -> None:
        long = [chat(["Hello", text]) for text in documents([200_000] * 64)]
        write_records(path, [*long, *[chat([prose(50, 0) + "\n"] * 1000)] * 4] * 4)

    template = work / "turns.jinja"
    template.write_text("{% for m in messages %}<{{ m.role }}>{{ m.content | trim }}<>{% endfor %}")
    options = {**tokenizer(name), "chat_template": str(template), "max_length": 2048}
    return inputs.made(work / "long-chats.jsonl", make), options


def books(name: str, work: Path) -> tuple[Path, Settings]:
    def make(path: Path) -> None:
        table = pyarrow.table({"text": documents([60_000] * 24 + [600_000]) * 4})
        pyarrow.parquet.write_table(table, path, row_group_size=20)

    options = {**tokenizer(name), "pack": True, "elastic": True, "max_length": 1024}
    return inputs.made(work / "books.parquet", make), options


def recordings(options: Settings, work: Path) -> tuple[Path, Settings]:
    def make(path: Path) -> None:
        (path / "speech").mkdir(parents=True)
        random = numpy.random.default_rng(1)
        for number in range(200):
            seconds = 120 if number % 20 == 7 else random.uniform(0.2, 3)
            extension = ["flac", "wav", "mp3"][number % 3]
            noise = random.integers(-3000, 3000, int(seconds * 22_050), numpy.int16)
            soundfile.write(path / "speech" / f"{number:03}.{extension}", noise, 22_050)

    return inputs.made(work / "recordings", make), options


def crowds(work: Path) -> tuple[Path, Settings]:
    def make(path: Path) -> None:
        (path / "pictures").mkdir(parents=True)
        images: list[Settings] = []
        annotations: list[Settings] = []
        for number in range(400):
            width, height = (3000, 2000) if number % 40 == 7 else (320, 240)
            Image.new("RGB", (width, height)).save(path / "pictures" / (name := f"{number:03}.jpg"))
            images.append({"id": number, "file_name": name, "width": width, "height": height})
            for x in range(300 if number % 200 == 50 else 3):
                own = {"id": len(annotations), "image_id": number, "category_id": 1}
                outline = [x, 0, x + 9, 0, x, height - 1]
                annotations.append({**own, "bbox": [x, 0, 9, height], "segmentation": [outline]})
        categories = [{"id": 1, "name": "thing"}]
        whole = {"images": images, "annotations": annotations, "categories": categories}
        (path / "coco.json").write_text(json.dumps(whole))

    folder = inputs.made(work / "crowds", make)
    options = {"annotations": str(folder / "coco.json"), "instance_masks": True, "size": 128}
    return folder / "pictures", options


def pages(name: str, work: Path) -> tuple[Path, Settings]:
    def make(path: Path) -> None:
        write_records(path, [{"text": text} for text in documents([100_000] * 10) * 20])

    options = {**tokenizer(name), "elastic": True, "max_length": 128}
    return inputs.made(work / "pages.jsonl", make), options


def of_parts(extension: str, limit: int, loader: Settings, factor: float) -> list[Job]:
    return [
        Job(f"{extension}, {shape}", partial(parts, extension, shape), limit, loader, [], factor)
        for shape in SHAPES
    ]


def of_text(
    kind: str, source: Callable[[str, Path], tuple[Path, Settings]], limits: dict[str, int]
) -> list[Job]:
    return [Job(f"{kind}, {name}", partial(source, name), own * MB) for name, own in limits.items()]


WHISPER: Settings = {"features": "whisper", "crop": "random"}
JOBS = [
    *of_parts("parquet", 180 * MB, {"batch_size": 4096}, 1.25),
    *of_parts("csv", 180 * MB, {"batch_size": 4096}, 1.5),
    *of_parts("tar", 260 * MB, {"batch_size": 64}, 1.5),
    *of_parts("jsonl", 100 * MB, {"shuffle_window": 30_000}, 1.5),
    *of_text("texts", long_texts, {"BERT": 100, "GPT-2": 100, "T5": 150, "XLM-R": 600}),
    *of_text("chats", chats, {"GPT-2": 150, "SmolLM2": 150}),
    *of_text("packing", books, {"GPT-2": 100, "T5": 150}),
    Job("sound, waveform", partial(recordings, {"max_seconds": 120}), 200 * MB, {"batch_size": 4}),
    Job("sound, Whisper", partial(recordings, WHISPER), 100 * MB, {"batch_size": 4}),
    Job("masks", crowds, 250 * MB, {"batch_size": 8}),
    Job(
        "mix of 12, GPT-2",
        partial(pages, "GPT-2"),
        400 * MB,
        {"shuffle_window": 2000},
        weights=[8] + [1] * 11,
    ),
]
