"""A path and plain options become a source."""

import os
from collections.abc import Sequence
from typing import Literal

from ._errors import note
from ._source import Source, opened
from ._transform import Transform

Path = str | os.PathLike[str]
Size = int | str
Preset = Literal["eval", "train", "resize", "fit", "jitter", "iou-crop", "varying"]

_PATHS = "classes_from annotations masks tokenizer chat_template labels cache_dir".split()


def open(
    source: Path,
    *,
    format: str | None = None,
    split: str | None = None,
    where: str | Sequence[str] | None = None,
    access: Literal["dataset", "stream"] | None = None,
    elastic: bool = False,
    column: str | None = None,
    label: str | Sequence[str] | None = None,
    label_type: Literal["class", "float", "multi"] | None = None,
    classes: str | Sequence[str] | None = None,
    classes_from: Path | None = None,
    size: int | None = None,
    transform: Preset | Transform | None = None,
    dtype: str | None = None,
    grayscale: bool = False,
    ignore_exif: bool = False,
    reduced_decode: bool = False,
    max_pixels: int | None = None,
    path_pattern: str | None = None,
    jpeg_index: bool = False,
    max_size: int | None = None,
    pad_multiple: int | None = None,
    annotations: Path | None = None,
    instance_masks: bool = False,
    keypoints: bool = False,
    masks: Path | None = None,
    mask_fill: int | None = None,
    before_exif: bool = False,
    sample_rate: int | None = None,
    max_seconds: float | None = None,
    crop: Literal["start", "center", "random"] | None = None,
    gain: tuple[float, float] | None = None,
    noise: tuple[float, float] | None = None,
    features: Literal["none", "whisper", "fbank"] | None = None,
    mels: int | None = None,
    spec_augment: bool = False,
    columns: str | Sequence[str] | None = None,
    id_columns: str | Sequence[str] | None = None,
    hash_ids: int | None = None,
    fill_null: float | None = None,
    separator: str | None = None,
    decimal_mark: str | None = None,
    header_line: int | None = None,
    quoting: bool | None = None,
    tokenizer: Path | None = None,
    chat_template: Path | None = None,
    caption: str | None = None,
    pair_column: str | None = None,
    max_length: int | None = None,
    pad_token: str | None = None,
    pad_id: int | None = None,
    pack: bool | Literal["best-fit", "concatenate"] = False,
    end_token: str | None = None,
    labels: Path | None = None,
    array: str | None = None,
    samples: int | None = None,
    delay_ms: float | None = None,
    cache: Size | None = None,
    cache_side: int | None = None,
    cache_dir: Path | None = None,
    cache_dir_limit: Size | None = None,
    memory_limit: Size | None = None,
    threads: int | None = None,
    timeout: float | None = None,
) -> Source:
    """Opens a file, a folder, a glob, a URL, or "synthetic".

    The keywords are the flags of the `batchwell` program, with underscores. A source that could
    be meant in two ways is refused. Harmless facts, such as a README that was left out, are told in
    a `Note` warning. A size is a number of bytes or a text such as "2GB".

    Any source:
        format: its kind, if not the one detected.
        split: one split of a folder that holds several, such as "train".
        where: keeps the rows that pass, as in "score > 0.5".
        column: where the text, the pictures, the sound or their paths are.
        label, label_type: where the label is, and what it is.
        classes, classes_from: the names of the classes, or the source to number them as.
        access: a "dataset" is read by index and shuffles fully; a "stream" has no limit on its
            size. By default, small tables, plain text and files of pictures or sound are datasets.
        elastic: reads every table and text as a stream. With `pack`, rows are then packed as they
            are read, and not all at the start.
        cache: keeps this much of decoded pictures, sound or tokens.
        cache_dir, cache_dir_limit: a store on disk for that cache, the index and remote files.
        memory_limit, threads, timeout: hold for the opening; a loader has its own.

    Pictures:
        size, transform: their side (224), and a preset ("eval") or a `Transform`. Presets
            normalise floats as for ImageNet.
        dtype, grayscale, ignore_exif: "f32", "f16", "bf16" or "u8"; one channel; no turning.
        jpeg_index, cache_side, reduced_decode: ways to decode less.
        path_pattern: makes a path of each value in a list, as in "train/{}.png".
        annotations, instance_masks, keypoints: COCO, VOC or YOLO objects, and what else to give.
        masks, mask_fill: a folder with a mask for each picture, and the class of padding.
        max_size, pad_multiple: the longest side and the padding of the preset "varying".

    Sound:
        features, mels: "none" for samples, "whisper" or "fbank"; the features of a frame (80).
        sample_rate, max_seconds, crop: the rate (16000), the most that is kept (all), which part.
        gain, noise, spec_augment: augmentations; the first two are ranges of decibels.

    Tables:
        columns: those of the field `features`; by default, every other numeric one.
        id_columns, hash_ids: those of the field `ids`, and a number to hash their values below.
        fill_null: the value of a null, which is otherwise bad data. It is never a label.
        separator, decimal_mark, header_line, quoting: how a CSV file is written, if not detected.

    Text:
        tokenizer, chat_template: a tokenizer.json, and a tokenizer_config.json or Jinja file.
        max_length: the most tokens in a row; longer texts are cut. Without it, they stay whole.
        caption, pair_column: where the text beside a picture or clip is; where a second text is.
        pad_token, pad_id: what pads, for a tokenizer that does not say.
        pack, end_token: puts several texts in each row of `max_length`, each with this end.

    Arrays:
        array, labels: the array to read from a .npz file; the array or file of labels.

    >>> import batchwell as bw, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table = pathlib.Path(folder, "insects.csv")
    ...     _ = table.write_text("width,kind\\n0.5,ant\\n0.7,bee\\n0.9,bee\\n")
    ...     wide = bw.open(table, label="kind", where="width > 0.6", classes=["ant", "bee"])
    >>> next(iter(bw.Loader(wide)))["label"].tolist()
    [1, 1]
    """
    options = dict(locals())
    del options["source"]
    for name in ("columns", "id_columns", "classes"):
        if isinstance(options[name], str):
            options[name] = options[name].split(",")
    if isinstance(where, str):
        options["where"] = [where]
    if label is not None and not isinstance(label, str):
        options["label"] = ",".join(label)
    if isinstance(transform, Transform):
        options.update(steps=transform, transform=None)
    elif callable(transform):
        raise TypeError(
            "`transform` takes a preset or a `bw.Transform`, since no Python runs in a native "
            "source; for steps written in Python, use `batchwell.torch.DataLoader`"
        )
    if isinstance(pack, bool):
        options["pack"] = "best-fit" if pack else None
    # It may be opened again later, from another folder or by another process.
    for name in _PATHS:
        options[name] = options[name] and _anchored(options[name])
    result = opened(_anchored(source), options)
    for message in result._native.notes:
        note(message)
    return result


def _anchored(path: Path) -> str:
    text = os.fspath(path)
    return os.path.join(os.getcwd(), text) if text != "synthetic" and os.path.exists(text) else text
