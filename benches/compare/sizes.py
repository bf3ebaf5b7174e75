"""Shows how time and memory grow when a job is ten times larger, and how a sorted file is mixed.

python benches/compare/sizes.py PROGRAM TOKENIZER WORK_FOLDER

Under .ci/with-s3, and with a program that has the `remote` feature, it also reads from S3.
"""

import gzip
import json
import os
import resource
import shutil
import subprocess
import sys
import time
import wave
from collections.abc import Callable
from pathlib import Path

import inputs
import numpy
import pyarrow.csv
import pyarrow.fs
import pyarrow.parquet
from PIL import Image

PROGRAM, TOKENIZER, WORK = sys.argv[1], sys.argv[2], Path(sys.argv[3])
SHUFFLED_STREAM = ["--shuffle", "--shuffle-window", 10_000, "--batch-size", 1024]
S3_ENDPOINT = os.environ.get("AWS_ENDPOINT_URL", "")


def pictures(count: int) -> Path:
    """A thousand classes of hard links, named as ImageNet's files are."""

    def make(path: Path) -> None:
        for label in range(1000):
            folder = path / f"n{label:08}"
            folder.mkdir(parents=True)
            first = folder / f"n{label:08}_0.JPEG"
            Image.new("RGB", (8, 8)).save(first, "JPEG")
            for number in range(1, count // 1000):
                os.link(first, folder / f"n{label:08}_{number}.JPEG")

    return inputs.made(WORK / f"pictures-{count}", make)


def annotated(count: int) -> Path:
    """A root like COCO's, whose pictures have seven boxes each, as COCO's do."""

    def make(path: Path) -> None:
        (path / "annotations").mkdir(parents=True)
        (path / "train2017").mkdir()
        for number in range(count):
            file, first = (path / f"train2017/{n:012}.jpg" for n in (number, number // 1000 * 1000))
            if file == first:
                Image.new("RGB", (8, 8)).save(first)
            else:
                os.link(first, file)
        images = (f'{{"id":{n},"file_name":"{n:012}.jpg"}}' for n in range(count))
        boxes = (
            f'{{"id":{n},"image_id":{n % count},"category_id":1,"bbox":[1,1,{n % 5 + 1},2]}}'
            for n in range(7 * count)
        )
        (path / "annotations/instances_train2017.json").write_text(
            f'{{"images":[{",".join(images)}],"annotations":[{",".join(boxes)}],'
            '"categories":[{"id":1,"name":"ant"}]}'
        )

    return inputs.made(WORK / f"annotated-{count}", make)


def cuts(count: int) -> Path:
    """Lhotse's cuts of a second each, all of one recording."""

    def make(path: Path) -> None:
        path.mkdir()
        with wave.open(str(path / "talk.wav"), "wb") as sound:
            sound.setparams((1, 2, 16_000, 0, "NONE", ""))
            sound.writeframes(bytes(2 * 16_000 * 10))
        source = {"type": "file", "channels": [0], "source": "talk.wav"}
        recording = {"id": "talk", "sources": [source], "sampling_rate": 16_000, "duration": 10}
        with gzip.open(path / "cuts_train.jsonl.gz", "wt", compresslevel=1) as file:
            for number in range(count):
                said = {"id": f"s{number}", "start": 0, "duration": 1, "text": f"line {number}"}
                cut = {"id": f"c{number}", "start": number % 9, "duration": 1, "channel": 0}
                cut |= {"supervisions": [said], "recording": recording, "type": "MonoCut"}
                print(json.dumps(cut), file=file)

    return inputs.made(WORK / f"cuts-{count}", make)


def lines(count: int, suffix: str) -> Path:
    def make(path: Path) -> None:
        with path.open("w") as file:
            file.write("a,b,c\n")
            file.writelines(f"{n % 977}.25,{n % 89},{n % 7}\n" for n in range(count))

    return inputs.made(WORK / f"lines-{count}.{suffix}", make)


def small_table(rows: int, columns: int) -> pyarrow.Table:
    values = pyarrow.array(numpy.random.default_rng(1).random(rows, dtype="f4"))
    return pyarrow.table({f"x{number}": values for number in range(columns)})


def row_groups(count: int) -> Path:
    def make(path: Path) -> None:
        pyarrow.parquet.write_table(small_table(5 * count, 4), path, row_group_size=5)

    return inputs.made(WORK / f"groups-{count}.parquet", make)


def parts(count: int) -> Path:
    def make(path: Path) -> None:
        path.mkdir()
        pyarrow.parquet.write_table(small_table(10, 10), path / "0.parquet")
        for number in range(1, count):
            os.link(path / "0.parquet", path / f"{number}.parquet")

    return inputs.made(WORK / f"parts-{count}", make)


def wide(columns: int, suffix: str) -> Path:
    write = pyarrow.csv.write_csv if suffix == "csv" else pyarrow.parquet.write_table
    return inputs.made(
        WORK / f"wide-{columns}.{suffix}", lambda path: write(small_table(200, columns), path)
    )


def on_s3(path: Path) -> str:
    store = pyarrow.fs.S3FileSystem(
        access_key=os.environ["AWS_ACCESS_KEY_ID"],
        secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
        endpoint_override=S3_ENDPOINT,
        region="us-east-1",
        allow_bucket_creation=True,
        background_writes=False,  # or the whole file may queue up in memory
    )
    store.create_dir("sizes")
    with path.open("rb") as file, store.open_output_stream(f"sizes/{path.name}") as upload:
        shutil.copyfileobj(file, upload)
    return f"s3://sizes/{path.name}"


def table(rows: int, *flags: object) -> list[object]:
    return [inputs.parquet(WORK, rows), "--batch-size", 8192, *flags]


JOBS: dict[str, tuple[int, Callable[[int], list[object]]]] = {
    "Open a folder, files": (128_000, lambda n: [pictures(n), "--batches", 0]),
    "Open COCO, pictures": (120_000, lambda n: [annotated(n), "--split", "train", "--batches", 1]),
    "Open Lhotse, cuts": (300_000, lambda n: [cuts(n), "--split", "train", "--batches", 1]),
    "Synthetic, samples": (20_000, lambda n: ["--samples", n, "--shuffle"]),
    "Parquet, rows": (2_000_000, table),
    "Parquet, only the first batch": (2_000_000, lambda n: table(n, "--batches", 1)),
    "Parquet, shuffled": (2_000_000, lambda n: table(n, "--shuffle")),
    "Parquet, row groups of 5": (10_000, lambda n: [row_groups(n), *SHUFFLED_STREAM]),
    "Parquet, files of 10 rows": (5_000, lambda n: [parts(n), *SHUFFLED_STREAM]),
    "Parquet, columns": (3_000, lambda n: [wide(n, "parquet"), "--shuffle-window", 64]),
    "CSV, columns": (3_000, lambda n: [wide(n, "csv"), "--shuffle-window", 64]),
    "CSV, rows": (4_000_000, lambda n: [lines(n, "csv"), "--batch-size", 8192]),
    "Text, lines": (
        500_000,
        lambda n: [lines(n, "txt"), "--tokenizer", TOKENIZER, "--batch-size", 256, "--shuffle"],
    ),
}
if S3_ENDPOINT.startswith("http://127.0.0.1:"):
    JOBS["Parquet from S3"] = (2_000_000, lambda n: [on_s3(inputs.parquet(WORK, n)), *table(n)[1:]])


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(arguments: list[object]) -> str:
    """The second of two runs, so that the files are in the page cache."""
    for _ in range(2):
        start, cpu_before = time.perf_counter(), cpu_seconds()
        report = subprocess.check_output([PROGRAM, "run", "--json", *map(str, arguments)])
    seconds, cpu = time.perf_counter() - start, cpu_seconds() - cpu_before
    return (
        f"{seconds:.2f} s, {cpu:.2f} s of CPU, {json.loads(report)['peak_rss_bytes'] / 1e6:.0f} MB"
    )


def mixing(window: int) -> str:
    rows = 2_000_000

    def make(path: Path) -> None:
        table = inputs.random_table(rows).append_column("y", [numpy.arange(rows) * 2 // rows])
        pyarrow.parquet.write_table(table, path, row_group_size=rows)

    path, out = inputs.made(WORK / "sorted.parquet", make), WORK / "exported"
    flags = ["--shuffle", "--shuffle-window", window, "--batch-size", 8192, "--label", "y"]
    command = [PROGRAM, "export", path, "--drop-last", "--out", out, *flags]
    subprocess.check_output([str(word) for word in command])
    shares = numpy.load(out / "label.npy").reshape(-1, 8192).mean(axis=1)
    return f"{shares.std():.3f} | {shares.min():.2f} to {shares.max():.2f}"


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    for name, (size, job) in JOBS.items():
        print(
            f"| {name} | {size:,} | {measure(job(size))} | {measure(job(10 * size))} |", flush=True
        )
    for window in [80_000, 320_000, 1_000_000]:
        print(f"| {window:,} | {mixing(window)} |")


if __name__ == "__main__":
    main()
