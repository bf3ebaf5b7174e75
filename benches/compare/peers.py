"""Times one loader in Python on one workload, and prints what the `workload` benchmark would.

    peers.py WORKLOAD PEER THREADS EPOCHS [PATH...]

With BATCHWELL_MEMORY set, it also adds up its workers' memory as it runs, which slows it.
"""

import importlib
import json
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

Epoch = Callable[[], Iterable[int]]
"""Runs one epoch, giving the length of each batch."""

MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
TINY_ROWS = 1_000_000


class Indexed:
    def __init__(self, count: int, load: Callable[[int], Any]) -> None:
        self.count, self.load = count, load

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        return self.load(index)


def torch_loader(
    data: Any, batch: int, workers: int, collate: Any = None, module: str = "torch.utils.data"
) -> Epoch:
    loader = importlib.import_module(module).DataLoader(
        data, batch, True, num_workers=workers, persistent_workers=workers > 0, collate_fn=collate
    )
    return lambda: (len(fields[0]) for fields in loader)


def pictures(folder: str) -> list[str]:
    found = (path for path in Path(folder).rglob("*") if not path.name.startswith("."))
    return sorted(str(p) for p in found if p.suffix.lower() in (".jpeg", ".jpg", ".png"))


def torch_pillow(threads: int, folder: str, module: str = "torch.utils.data") -> Epoch:
    from PIL import Image
    from torchvision import transforms

    files = pictures(folder)
    crop, flip = transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()
    convert, normalize = transforms.ToTensor(), transforms.Normalize(MEAN, DEVIATION, inplace=True)

    def load(index: int) -> Any:
        return normalize(convert(flip(crop(Image.open(files[index]).convert("RGB"))))), 0

    return torch_loader(Indexed(len(files), load), 32, threads, module=module)


def python_pictures(threads: int, folder: str) -> Epoch:
    import batchwell as bw

    # The loader would import it in its first epoch.
    importlib.import_module("torch")
    photos = bw.open(folder, transform="train", size=224)
    loader = bw.Loader(photos, 32, shuffle=True, threads=threads, output="torch")
    return lambda: (len(batch["image"]) for batch in loader)


def python_parquet(threads: int, path: str) -> Epoch:
    import batchwell as bw

    loader = bw.Loader(bw.open(path), 8192, threads=threads)
    return lambda: (len(batch["features"]) for batch in loader)


def torch_native(threads: int, folder: str) -> Epoch:
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    files, crop, flip = pictures(folder), v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()
    normalize = v2.Normalize([255 * m for m in MEAN], [255 * d for d in DEVIATION], inplace=True)

    def load(index: int) -> Any:
        return normalize(flip(crop(decode_image(files[index], mode="RGB"))).float()), 0

    return torch_loader(Indexed(len(files), load), 32, threads)


def torch_targets(threads: int, folder: str, labels: str, masks: str) -> Epoch:
    """YOLO boxes and a mask. The masks stay bytes, where ours are widened to 64 bits."""
    import torch
    from PIL import Image
    from torchvision import tv_tensors
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    files = [Path(path) for path in pictures(folder)]
    transform = v2.Compose([v2.RandomResizedCrop(512), v2.RandomHorizontalFlip()])
    normalize = v2.Normalize([255 * m for m in MEAN], [255 * d for d in DEVIATION], inplace=True)
    texts = [Path(labels, f"{path.stem}.txt") for path in files]
    numbers = [text.read_text().split() if text.exists() else [] for text in texts]
    objects = [torch.tensor(list(map(float, own))).view(-1, 5) for own in numbers]

    def load(index: int) -> Any:
        image, own = decode_image(str(files[index]), mode="RGB"), objects[index]
        height, width = image.shape[1:]
        centres = own[:, 1:] * torch.tensor([width, height, width, height])
        boxes = tv_tensors.BoundingBoxes(centres, format="CXCYWH", canvas_size=(height, width))
        mask = tv_tensors.Mask(Image.open(Path(masks, f"{files[index].stem}.png")))
        image, mask, boxes = transform(tv_tensors.Image(image), mask, boxes)
        boxes, stays = v2.functional.sanitize_bounding_boxes(boxes)
        return normalize(image.float()), mask, (boxes.tolist(), own[stays, 0].tolist())

    def collate(rows: list[Any]) -> Any:
        images, class_masks, boxes = zip(*rows, strict=True)
        return *torch.utils.data.default_collate(list(zip(images, class_masks, strict=True))), boxes

    return torch_loader(Indexed(len(files), load), 16, threads, collate)


def torch_speech(threads: int, folder: str) -> Epoch:
    import soundfile
    import soxr
    from transformers import WhisperFeatureExtractor

    files, extract = sorted(Path(folder).glob("*.flac")), WhisperFeatureExtractor()

    def load(index: int) -> Any:
        samples, rate = soundfile.read(files[index], dtype="float32")
        if rate != 16_000:
            samples = soxr.resample(samples, rate, 16_000)
        return extract(samples, sampling_rate=16_000, return_tensors="pt").input_features[0], 0

    return torch_loader(Indexed(len(files), load), 16, threads)


def dali(threads: int, folder: str) -> Epoch:
    from nvidia.dali import Pipeline, fn

    files = pictures(folder)
    with Pipeline(batch_size=32, num_threads=threads, device_id=None) as pipeline:
        data, labels = fn.readers.file(files=files, shuffle_after_epoch=True)
        crops = fn.decoders.image_random_crop(
            data, random_area=[0.08, 1], random_aspect_ratio=[0.75, 4 / 3]
        )
        images = fn.crop_mirror_normalize(
            fn.resize(crops, resize_x=224, resize_y=224),
            mean=[255 * m for m in MEAN],
            std=[255 * d for d in DEVIATION],
            mirror=fn.random.coin_flip(),
        )
        pipeline.set_outputs(images, labels)
    pipeline.build()
    return lambda: (len(pipeline.run()[0]) for _ in range(max(1, len(files) // 32)))


def spdl(threads: int, folder: str) -> Epoch:
    import numpy as np
    import spdl.io
    import torch
    from spdl.pipeline import PipelineBuilder

    files, random = pictures(folder), np.random.default_rng(0)
    gain = 1 / (255 * torch.tensor(DEVIATION).view(3, 1, 1))
    offset = -255 * torch.tensor(MEAN).view(3, 1, 1) * gain
    torch.set_num_threads(1)

    def filters(packets: Any) -> str:
        width, height = packets.codec.width, packets.codec.height
        area = width * height * random.uniform(0.08, 1)
        ratio = (4 / 3) ** random.uniform(-1, 1)
        crop = min(width, int((area * ratio) ** 0.5)), min(height, int((area / ratio) ** 0.5))
        left, top = random.integers([width - crop[0] + 1, height - crop[1] + 1])
        flip = "hflip," if random.random() < 0.5 else ""
        scale = "scale=224:224:flags=bilinear"
        return f"crop={crop[0]}:{crop[1]}:{left}:{top},{scale},{flip}format=rgb24"

    # A thread makes a whole batch, which spares a hand-over for each picture.
    def load(paths: list[str]) -> Any:
        all_packets = (spdl.io.demux_image(path) for path in paths)
        frames = [spdl.io.decode_packets(one, filter_desc=filters(one)) for one in all_packets]
        pixels = spdl.io.to_torch(spdl.io.convert_frames(frames)).permute(0, 3, 1, 2)
        return (
            pixels.to(torch.float32, memory_format=torch.contiguous_format).mul_(gain).add_(offset)
        )

    def epoch() -> Iterable[int]:
        order = random.permutation(files).tolist()
        batches = [order[first : first + 32] for first in range(0, len(order), 32)]
        builder = PipelineBuilder().add_source(batches).pipe(load, concurrency=threads).add_sink(2)
        pipeline = builder.build(num_threads=threads)
        with pipeline.auto_stop():
            yield from map(len, pipeline)

    return epoch


def torch_synthetic(threads: int) -> Epoch:
    import torch

    return torch_loader(Indexed(2048, lambda n: (torch.rand(3, 224, 224), n % 1000)), 256, threads)


def torch_tiny(threads: int) -> Epoch:
    import torch

    rows = torch.rand(TINY_ROWS // 2, 64)
    return torch_loader(Indexed(len(rows), lambda n: (rows[n], n % 10)), 256, workers=0)


def numpy_tiny(threads: int) -> Epoch:
    import numpy as np

    random = np.random.default_rng(0)
    rows, labels = random.random((TINY_ROWS, 64), np.float32), np.arange(TINY_ROWS) % 10

    def epoch() -> Iterable[int]:
        order = random.permutation(TINY_ROWS)
        for first in range(0, TINY_ROWS, 256):
            labels.take(order[first : first + 256])
            yield len(rows.take(order[first : first + 256], 0))

    return epoch


def arrow_rows(batches: Iterable[Any]) -> Iterable[int]:
    return (len(b.to_tensor(row_major=True).to_numpy().astype("float32")) for b in batches)


def pyarrow_parquet(threads: int, path: str) -> Epoch:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    pyarrow.set_cpu_count(threads)
    # Without these two settings it holds the whole row group.
    return lambda: arrow_rows(
        ParquetFile(path, pre_buffer=False, buffer_size=2**20).iter_batches(8192)
    )


def pyarrow_csv(threads: int, path: str) -> Epoch:
    import pyarrow.csv

    pyarrow.set_cpu_count(threads)
    # Reading it whole is parallel, and so faster than streaming it.
    return lambda: arrow_rows(pyarrow.csv.read_csv(path).to_batches())


def polars_rows(scan: str, threads: int, path: str) -> Epoch:
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import polars

    def epoch() -> Iterable[int]:
        batches = getattr(polars, scan)(path).cast(polars.Float32).collect_batches(chunk_size=8192)
        return (len(batch.to_numpy(order="c")) for batch in batches)

    return epoch


def petastorm(threads: int, path: str) -> Epoch:
    import numpy as np
    from petastorm import make_batch_reader

    def epoch() -> Iterable[int]:
        url = Path(path).resolve().as_uri()
        with make_batch_reader(url, workers_count=threads, shuffle_row_groups=False) as reader:
            for group in reader:
                for first in range(0, len(group[0]), 8192):
                    columns = [column[first : first + 8192] for column in group]
                    yield len(np.stack(columns, axis=1).astype("float32"))

    return epoch


def torch_text(threads: int, path: str, tokenizer_file: str) -> Epoch:
    import numpy as np
    import tokenizers
    import torch

    tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file)
    tokenizer.padding, tokenizer.truncation = tokenizers.Padding(), tokenizers.Truncation(128)
    encode = tokenizer.compile().encode_batch

    def collate(lines: list[str]) -> Any:
        rows = encode(lines)
        fields = [row.ids for row in rows], [row.attention_mask for row in rows]
        return [torch.from_numpy(np.array(field)) for field in fields]

    lines = [line for line in Path(path).read_text().split("\n") if line.strip()]
    return torch_loader(lines, 256, workers=0, collate=collate)


PEERS: dict[tuple[str, str], Callable[..., Epoch]] = {
    ("synthetic", "torch"): torch_synthetic,
    ("tiny", "torch"): torch_tiny,
    ("tiny", "numpy"): numpy_tiny,
    ("images", "torch-pillow"): torch_pillow,
    ("images", "torchvision"): torch_native,
    ("images", "dali"): dali,
    ("images", "spdl"): spdl,
    ("images", "python"): python_pictures,
    ("images", "python-pillow"): partial(torch_pillow, module="batchwell.torch"),
    ("targets", "torchvision"): torch_targets,
    ("speech", "torch"): torch_speech,
    ("parquet", "python"): python_parquet,
    ("parquet", "pyarrow"): pyarrow_parquet,
    ("parquet", "petastorm"): petastorm,
    ("parquet", "polars"): partial(polars_rows, "scan_parquet"),
    ("csv", "pyarrow"): pyarrow_csv,
    ("csv", "polars"): partial(polars_rows, "scan_csv"),
    ("text", "torch"): torch_text,
}


def family_bytes() -> int:
    """The proportional set size, in which pages that workers share count once."""
    import psutil

    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        try:
            total += process.memory_full_info().pss
        except psutil.NoSuchProcess:
            continue
    return total


def report(prepare: Callable[[], Epoch], count: int) -> None:
    """Runs some epochs, and prints their times and the peak of memory as JSON."""
    warnings.simplefilter("ignore")
    samples = [0]

    def watch() -> None:
        while True:
            samples.append(family_bytes())
            time.sleep(0.2)

    if "BATCHWELL_MEMORY" in os.environ:
        threading.Thread(target=watch, daemon=True).start()
    epoch, epochs = prepare(), []
    for _ in range(count):
        start = time.perf_counter()
        loaded = sum(epoch())
        seconds = time.perf_counter() - start
        epochs.append({"samples": loaded, "seconds": seconds, "bytes": samples[-1]})
    print(json.dumps({"epochs": epochs, "peak_bytes": max(samples)}))


def main() -> None:
    workload, peer, threads, count, *paths = sys.argv[1:]
    kind = "images" if workload in ("photos", "large") else workload
    report(lambda: PEERS[kind, peer](int(threads), *paths), int(count))


if __name__ == "__main__":
    main()
