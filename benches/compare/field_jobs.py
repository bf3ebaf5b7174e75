"""The jobs that fields.py times, each in a process of its own.

field_jobs.py JOB EPOCHS PATH...
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import peers
from peers import DEVIATION, MEAN, Epoch

THREADS = 2
# Each kind of view: how many, its side, and its share of the area.
VIEWS = {"large": (2, 224, (0.32, 1.0)), "small": (8, 96, (0.05, 0.32))}


def epochs_of(source: Any, batch: int, **settings: Any) -> Epoch:
    import batchwell as bw

    loader = bw.Loader(source, batch, shuffle=True, threads=THREADS, **settings)
    return lambda: (len(batch.indices) for batch in loader)


def our_views(folder: str) -> Epoch:
    import batchwell as bw

    def views(count: int, side: int, area: tuple[float, float]) -> bw.Image:
        steps = bw.Transform().random_resized_crop(side, area=area).horizontal_flip()
        steps = steps.sometimes(0.8, bw.Transform().color_jitter(0.4, 0.4, 0.2, 0.1))
        steps = steps.random_grayscale(0.2).sometimes(0.5, bw.Transform().gaussian_blur(9))
        return bw.Image(transform=steps.normalize(MEAN, DEVIATION), views=count)

    return epochs_of(bw.open(folder, fields={name: views(*own) for name, own in VIEWS.items()}), 32)


def torchvision_views(folder: str) -> Epoch:
    import torch
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    after_crop = [
        v2.RandomHorizontalFlip(),
        v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
        v2.RandomGrayscale(0.2),
        v2.RandomApply([v2.GaussianBlur(9)], 0.5),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(MEAN, DEVIATION, inplace=True),
    ]
    files, views = peers.pictures(folder), []
    for count, side, area in VIEWS.values():
        views += count * [v2.Compose([v2.RandomResizedCrop(side, area), *after_crop])]

    def load(index: int) -> Any:
        picture = decode_image(files[index], mode="RGB")
        return [view(picture) for view in views]

    return peers.torch_loader(peers.Indexed(len(files), load), 32, THREADS)


def our_preferences(file: str, model: str, output: str = "numpy") -> Epoch:
    import batchwell as bw

    if output == "torch":
        import torch  # noqa: F401

    def from_the_file() -> Iterator[int]:
        fields = {
            f"{side}_input_ids": bw.Chat(side, prompt="prompt", tokenizer=model)
            for side in ("chosen", "rejected")
        }
        yield from epochs_of(bw.open(file, fields=fields), 16, output=output)()

    return from_the_file


def mapped_preferences(file: str, model: str) -> Epoch:
    """As TRL prepares them, but with a batch of rows in each call, which is faster.

    Only the first epoch tokenises.
    """
    import datasets
    import transformers

    datasets.disable_progress_bars()
    folder = tempfile.TemporaryDirectory()
    load, pad_with = transformers.AutoTokenizer, transformers.DataCollatorForSeq2Seq

    @cache
    def mapped() -> Epoch:
        tokenizer = load.from_pretrained(model)
        apply, pad = partial(tokenizer.apply_chat_template, return_dict=False), pad_with(tokenizer)

        def tokenize(rows: dict[str, Any]) -> dict[str, Any]:
            columns, prompts = {}, apply(rows["prompt"], add_generation_prompt=True)
            for side in ("chosen", "rejected"):
                chats = apply([a + b for a, b in zip(rows["prompt"], rows[side], strict=True)])
                starts = zip(map(len, prompts), chats, strict=True)
                columns[f"{side}_labels"] = [[-100] * at + ids[at:] for at, ids in starts]
                columns[f"{side}_input_ids"] = chats
            return columns

        def collate(rows: list[dict[str, Any]]) -> list[Any]:
            sides = (
                pad(
                    [
                        {name: row[f"{side}_{name}"] for name in ("input_ids", "labels")}
                        for row in rows
                    ]
                )
                for side in ("chosen", "rejected")
            )
            return [field for side in sides for field in side.values()]

        rows = datasets.Dataset.from_parquet(file, cache_dir=folder.name)
        rows = rows.map(tokenize, batched=True, num_proc=THREADS, remove_columns=rows.column_names)
        return peers.torch_loader(rows, 16, THREADS, collate)

    return lambda: mapped()()


def pictures(folder: str, way: str) -> Epoch:
    import batchwell as bw

    # As a trainer has. Otherwise the first epoch of `map` would include importing it.
    import torch  # noqa: F401

    if way == "flags":
        return epochs_of(bw.open(folder, transform="train", size=224), 32)
    source = bw.open(folder, fields={"image": bw.Image(transform="train", size=224)})
    if way == "fields":
        return epochs_of(source, 32)
    return epochs_of(source.map(lambda sample: {**sample, "weight": 1.0}), 32)


def texts(file: str, model: str, way: str) -> Epoch:
    import batchwell as bw

    if way == "flags":
        return epochs_of(bw.open(file, tokenizer=model, max_length=128), 256)
    field = bw.Text(tokenizer=model, max_length=128)
    return epochs_of(bw.open(file, fields={"input_ids": field}), 256)


JOBS: dict[str, Callable[..., Epoch]] = {
    job.__name__: job
    for job in (our_views, torchvision_views, our_preferences, mapped_preferences, pictures, texts)
}

if __name__ == "__main__":
    name, count, *arguments = sys.argv[1:]
    peers.report(lambda: JOBS[name](*arguments), int(count))
