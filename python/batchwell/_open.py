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

    The keywords are the flags of the `batchwell` program, with underscores. Whatever is guessed or
    left out is told in a `Note` warning. A size is a number of bytes or a text such as "2GB".
    `memory_limit`, `threads` and `timeout` hold for the opening; a loader has its own.

    Small tables are loaded and plain text is indexed, so that they shuffle fully; the rest streams.
    `access` chooses instead, and `elastic` streams even text that is packed.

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
    for name in ("columns", "classes"):
        if isinstance(options[name], str):
            options[name] = options[name].split(",")
    if isinstance(where, str):
        options["where"] = [where]
    if label is not None and not isinstance(label, str):
        options["label"] = ",".join(label)
    if isinstance(transform, Transform):
        options.update(steps=transform, transform=None)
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
