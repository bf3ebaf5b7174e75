"""The native twin of a torchvision `ImageFolder`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from typing import Any

from torch.utils.data import Subset

from .._errors import Note
from .._open import open
from .._source import Source
from ._torchvision_steps import translate


def from_torchvision(dataset: Any) -> Source:
    """A native source with the pictures, labels and steps of an `ImageFolder` or its `Subset`.

    `DataLoader` gives `[images, labels]` of it, as it does of the original. The random draws are
    batchwell's own, and pixels may differ by rounding. A picture of 16 bits is scaled, where
    Pillow clips it.

    It raises `ValueError`, naming the step or the setting, if it has no twin for one.
    """
    from torchvision.datasets import ImageFolder
    from torchvision.datasets.folder import default_loader, pil_loader

    if type(dataset) is Subset:
        return from_torchvision(dataset.dataset).subset(dataset.indices)
    if not isinstance(dataset, ImageFolder):
        raise TypeError(f"this takes a torchvision ImageFolder, not {type(dataset).__name__}")
    if type(dataset).__getitem__ is not ImageFolder.__getitem__:
        raise ValueError(f"{type(dataset).__name__} has a `__getitem__` of its own")
    if dataset.target_transform is not None:
        raise ValueError("there is no native twin of a `target_transform`")
    if dataset.loader not in (default_loader, pil_loader):
        raise ValueError("there is no native twin of a `loader` of your own")
    transform, dtype = translate(dataset.transform)
    with warnings.catch_warnings():
        # What torchvision found is what counts, and that is compared below.
        warnings.simplefilter("ignore", Note)
        # torchvision does not turn pictures upright.
        source = open(
            dataset.root,
            format="images",
            transform=transform,
            dtype=dtype,
            ignore_exif=True,
            classes=_folders_by_label(dataset),
        )
    indices = list(_indices_in(source, dataset))
    source._is_tuple = True
    return source if indices == list(range(len(source))) else source.subset(indices)


def _folders_by_label(dataset: Any) -> list[str]:
    """`classes` may hold other names than the folders', as that of `ImageNet` does."""
    names = {label: f"(no folder {label})" for label in range(max(dataset.targets) + 1)}
    names.update((label, name) for label, name in enumerate(dataset.classes) if type(name) is str)
    for path, label in dataset.samples:
        names[label] = os.path.relpath(path, dataset.root).split(os.sep)[0]
    return [names[label] for label in sorted(names)]


def _indices_in(source: Source, dataset: Any) -> Iterator[int]:
    pictures = source._native.pictures() or []
    found = {os.path.abspath(path): (index, label) for index, (path, label) in enumerate(pictures)}
    for path, label in dataset.samples:
        index, own_label = found.get(os.path.abspath(path), (0, None))
        if own_label != label:
            raise ValueError(f"batchwell does not read {path} as a picture of class {label}")
        yield index
