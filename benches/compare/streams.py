"""Times streams that pack or filter, beside Hugging Face's datasets and pyarrow, on two threads.

python benches/compare/streams.py PROGRAM WORK_FOLDER TEXT_FILE... [pack] [filter]

Ours is a whole new process. A peer's time leaves out starting Python, importing and opening.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

os.environ["RAYON_NUM_THREADS"] = "2"

import inputs  # noqa: E402
import numpy  # noqa: E402
import pyarrow  # noqa: E402

PROGRAM, WORK = sys.argv[1], Path(sys.argv[2])
JOBS = [word for word in sys.argv[3:] if word in ("pack", "filter")] or ["pack", "filter"]
TEXTS = [Path(word) for word in sys.argv[3:] if word not in JOBS]
ROUNDS, WIDTH, BATCH, MB = 5, 1024, 32, 1_000_000
END = "<|endoftext|>"


def ours(*arguments: object) -> tuple[float, int, int]:
    """The seconds, the rows and the peak memory."""
    start = time.perf_counter()
    words = [PROGRAM, "run", "--json", "--threads", "2", *map(str, arguments)]
    report = json.loads(subprocess.check_output(words, stderr=subprocess.DEVNULL))
    return time.perf_counter() - start, report["epochs"][0]["samples"], report["peak_rss_bytes"]


def timed(work: Callable[[], int]) -> tuple[float, int]:
    start = time.perf_counter()
    rows = work()
    return time.perf_counter() - start, rows


def summary(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def corpus(name: str, sizes: list[int]) -> Path:
    """Shards of these sizes, of passages of log-normal length from the text files."""

    def make(path: Path) -> None:
        text, random = (
            "".join(file.read_text("utf-8") for file in TEXTS),
            numpy.random.default_rng(1),
        )
        path.mkdir()
        for number, left in enumerate(sizes):
            with pyarrow.CompressedOutputStream(f"{path}/{number:05}.jsonl.zst", "zstd") as file:
                while left > 0:
                    length = min(int(random.lognormal(7.5, 1.1)) + 1, len(text) // 2)
                    start = random.integers(len(text) - length)
                    left -= file.write(
                        f"{json.dumps({'text': text[start : start + length]})}\n".encode()
                    )

    return inputs.made(WORK / f"corpus-{name}", make)


def fastest_encoder(path: str) -> Any:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(path)
    if tokenizers.__version__.startswith("0."):
        return tokenizer.encode_batch_fast
    return tokenizer.compile().encode_batch


def packed_by_datasets(
    folder: Path, tokenizer_path: str, workers: int, documents: int
) -> Callable[[], int]:
    """Documents are laid end to end, which is the cheapest packing, and are not shuffled."""
    import datasets
    import torch

    encode = fastest_encoder(tokenizer_path)

    def pack(batch: Any) -> Any:
        encodings = encode([text + END for text in batch["text"].to_pylist()])
        ids = numpy.fromiter(chain.from_iterable(own.ids for own in encodings), "int64")
        rows = pyarrow.FixedSizeListArray.from_arrays(ids[: len(ids) // WIDTH * WIDTH], WIDTH)
        return pyarrow.table({"input_ids": rows})

    files = sorted(map(str, folder.iterdir()))
    stream = datasets.load_dataset("json", data_files=files, split="train", streaming=True)
    rows = stream.with_format("arrow").map(
        pack, batched=True, batch_size=documents, remove_columns=["text"]
    )

    def epoch() -> int:
        os.environ["TOKENIZERS_PARALLELISM"] = "false" if workers else "true"
        if workers:
            loader = torch.utils.data.DataLoader(
                rows.with_format("numpy"), BATCH, num_workers=workers
            )
            return sum(len(batch["input_ids"]) for batch in loader)
        return sum(
            len(batch["input_ids"].combine_chunks().flatten().to_numpy()) // WIDTH
            for batch in rows.iter(BATCH)
        )

    return epoch


def packing() -> None:
    from huggingface_hub import hf_hub_download

    tokenizer = hf_hub_download("openai-community/gpt2", "tokenizer.json")
    flags = [
        "--tokenizer",
        tokenizer,
        "--pad-token",
        END,
        "--end-token",
        END,
        "--elastic",
        "--shuffle",
    ]
    flags += ["--max-length", str(WIDTH), "--batch-size", str(BATCH)]
    even = corpus("even", [5 * MB] * 16)
    settings = [(2, 1000), (0, 200), (0, 1000)]
    peers = [packed_by_datasets(even, tokenizer, *own) for own in settings]
    seconds = [timed(peer)[0] for peer in peers]
    best, ratios = peers[seconds.index(min(seconds))], []
    for _ in range(ROUNDS):
        (theirs, rows), (own, _, _) = timed(best), ours(even, *flags, "--pack")
        ratios.append(theirs / own)
    print(f"(workers, documents) {settings}: {[round(own, 1) for own in seconds]} s")
    print(f"{rows * WIDTH / own / MB:.1f} M tokens a second, {summary(ratios)} times its best\n")

    print("| Corpus | Packing | Seconds | Peak MB | Padding |\n|---|---|--:|--:|--:|")
    corpora = {
        "80 MB in 16 shards": even,
        "800 MB, one shard in eight large": corpus(
            "skewed", [1000] + ([86 * MB] + [2 * MB] * 7) * 8
        ),
        "80 MB in 8,000 shards": corpus("tiny", [7000] * 8000),
    }
    for name, folder in corpora.items():
        tokens = count_tokens(folder, tokenizer)
        for how in ["best-fit", "concatenate"]:
            own, rows, peak = ours(folder, *flags, f"--pack={how}")
            padding = 1 - tokens / rows / WIDTH
            print(
                f"| {name} | {how} | {own:.1f} | {peak / MB:.0f} | {padding:.1%} |",
                flush=True,
            )


def count_tokens(folder: Path, tokenizer_path: str) -> int:
    def count(path: Path) -> None:
        encode, total = fastest_encoder(tokenizer_path), 0
        for shard in folder.iterdir():
            lines = pyarrow.input_stream(shard).read().splitlines()
            for first in range(0, len(lines), 1000):
                texts = [json.loads(line)["text"] for line in lines[first : first + 1000]]
                total += sum(len(own.ids) + 1 for own in encode(texts))
        path.write_text(str(total))

    os.environ["TOKENIZERS_PARALLELISM"] = "true"
    return int(inputs.made(folder.with_suffix(".tokens"), count).read_text())


def filtering() -> None:
    from pyarrow import dataset, parquet

    def write(is_sorted: bool) -> Callable[[Path], None]:
        def make(path: Path) -> None:
            table = inputs.random_table(4_000_000)
            parquet.write_table(
                table.sort_by("x0") if is_sorted else table, path, row_group_size=100_000
            )

        return make

    pyarrow.set_cpu_count(2)
    mixed = inputs.made(WORK / "filter-mixed.parquet", write(False))
    ordered = inputs.made(WORK / "filter-sorted.parquet", write(True))
    tenth, flags = ["--where", "x0 < 0.1"], ["--batch-size", "8192"]

    def scan() -> int:
        return sum(
            len(batch)
            for batch in dataset.dataset(mixed).to_batches(filter=dataset.field("x0") < 0.1)
        )

    against_peer, against_all = [], []
    for _ in range(ROUNDS + 2):
        (theirs, expected), (own, rows, _) = (
            min(timed(scan), timed(scan)),
            ours(mixed, *flags, *tenth),
        )
        assert rows == expected
        against_peer.append(theirs / own)
        against_all.append(ours(ordered, *flags)[0] / ours(ordered, *flags, *tenth)[0])
    print(f"\n| A tenth of the rows, against pyarrow's filtered scan | {summary(against_peer)} |")
    print(f"| The same if sorted, against reading all | {summary(against_all)} |")


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for job in JOBS:
        {"pack": packing, "filter": filtering}[job]()
