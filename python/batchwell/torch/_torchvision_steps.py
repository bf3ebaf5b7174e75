"""torchvision's transforms, of either version, as batchwell's steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .._transform import Transform

_ELEMENT_TYPES = {
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.uint8: "u8",
}
_ONLY_CHANGE_THE_CONTAINER = {"ToImage", "PILToTensor", "ToPureTensor", "ToPILImage"}
_MAKING_A_TENSOR = {"ToTensor", "ToImage", "PILToTensor"}
_RESIZING = {"Resize", "RandomResizedCrop"}
_WARPING = {"RandomRotation", "RandomAffine", "RandAugment", "TrivialAugmentWide"}
_PADDING = {"Pad", "RandomCrop", *_WARPING}


class _Lacking(Exception):
    """A setting of a step has no twin."""


def translate(compose: Any) -> tuple[Transform, str]:
    """The native transform for a torchvision one, and the element type that it gives."""
    steps = list(_flattened(compose))
    names = [_name(step) for step in steps]
    if not _MAKING_A_TENSOR & set(names):
        raise ValueError("the transform must make a tensor, as with ToTensor")
    filters = {_filter(step) for step in steps if _name(step) in _RESIZING}
    if len(filters) > 1:
        raise ValueError(f"all the resizes must have one interpolation, not {sorted(filters)}")
    transform, dtype = Transform(), "u8"
    # The output is normalised and erased last, so nothing that edits pixels can follow those.
    last, is_tensor = None, False
    for step, name in zip(steps, names, strict=True):
        is_tensor = name in _MAKING_A_TENSOR or (is_tensor and name != "ToPILImage")
        try:
            if name == "ToPILImage":
                dtype = "u8"
            if name in _ONLY_CHANGE_THE_CONTAINER:
                continue
            if name in ("ToTensor", "ToDtype", "ConvertImageDtype"):
                dtype = _element_type(step, dtype)
                continue
            if last is not None and name != "RandomErasing":
                raise _Lacking(f"after {last}")
            if name in ("Normalize", "RandomErasing"):
                last = name
            for one in getattr(step, "transforms", [step]):
                _require(not is_tensor or getattr(one, "antialias", True), "antialias=False")
            transform = _add(transform, step, 1 if dtype == "u8" else 255)
        except _Lacking as lacking:
            raise ValueError(f"batchwell has no step {name} {lacking}".strip()) from None
    for name in filters:
        # It is set last, so that it holds for the resizes and not for the warps.
        transform = transform.interpolation(name)
    if not filters and any(name in _WARPING for name in names):
        transform = transform.interpolation("bilinear")
    _ = transform.shape
    return transform, dtype


def _name(step: Any) -> str:
    if type(step).__module__.startswith("torchvision.transforms"):
        return type(step).__name__
    return f"{getattr(step, '__qualname__', type(step).__qualname__)} (your own)"


def _flattened(step: Any) -> Iterator[Any]:
    if _name(step) == "Compose":
        for inner in step.transforms:
            yield from _flattened(inner)
    elif step is not None:
        yield step


def _require(holds: object, lacking: str) -> None:
    if not holds:
        raise _Lacking(f"with {lacking}")


def _filter(step: Any) -> Any:
    return str(getattr(step.interpolation, "value", step.interpolation))


def _element_type(step: Any, before: str) -> str:
    dtype = getattr(step, "dtype", torch.float32)
    _require(isinstance(dtype, torch.dtype) and dtype in _ELEMENT_TYPES, f"dtype={dtype}")
    after = _ELEMENT_TYPES[dtype]
    _require(getattr(step, "scale", True) or (before == "u8") == (after == "u8"), "scale=False")
    return after


def _add(transform: Transform, step: Any, levels: int) -> Transform:
    """`levels` is how many of a byte's levels a fill of 1 stands for at this step."""
    name = _name(step)
    if name == "RandomApply":
        return _sometimes(transform, step, levels)
    if name == "RandomSolarize":
        return transform.random_solarize(step.threshold * levels, step.p)
    if name not in _STEPS:
        raise _Lacking
    if name in _RESIZING | _WARPING:
        _require(_filter(step) in ("nearest", "bilinear", "bicubic"), f"the filter {_filter(step)}")
    if name in _WARPING:
        _require(getattr(step, "center", None) is None, "a center")
        transform = transform.interpolation(_filter(step))
    if name in _PADDING:
        _require(getattr(step, "padding_mode", "constant") == "constant", "that padding_mode")
        fill = step.fill or 0
        _require(not isinstance(fill, dict), "a fill for each type")
        transform = transform.fill_color(_three([round(value * levels) for value in _listed(fill)]))
    return _STEPS[name](transform, step)


def _listed(value: Any) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple) else [value]


def _three(values: list[Any]) -> list[Any]:
    _require(len(values) in (1, 3), f"{len(values)} channels")
    return values * (3 // len(values))


def _reach(bounds: Any, centre: float, name: str) -> float:
    """How far a range reaches either way from its centre."""
    if bounds is None:
        return 0.0
    low, high = bounds
    least = centre - (high - centre)
    _require(math.isclose(low, max(least, 0) if centre else least), f"a lopsided {name}")
    return float(high - centre)


def _resize(transform: Transform, step: Any) -> Transform:
    _require(step.max_size is None, "a max_size")
    size = _listed(step.size)
    return transform.shorter_side(size[0]) if len(size) == 1 else transform.resize(*size)


def _pad(transform: Transform, padding: Any) -> Transform:
    margins = set(_listed(padding))
    _require(len(margins) == 1 and min(margins) >= 0, "margins that differ or are negative")
    return transform.pad(margins.pop())


def _random_crop(transform: Transform, step: Any) -> Transform:
    return (_pad(transform, step.padding) if step.padding else transform).random_crop(*step.size)


def _rotate(transform: Transform, step: Any) -> Transform:
    _require(not step.expand, "expand=True")
    return transform.random_rotation(_reach(step.degrees, 0, "angle"))


def _affine(transform: Transform, step: Any) -> Transform:
    _require(step.shear is None or not any(step.shear[2:]), "a shear along y")
    shear = _reach(step.shear and step.shear[:2], 0, "shear")
    degrees = _reach(step.degrees, 0, "angle")
    return transform.random_affine(degrees, step.translate or (0, 0), step.scale or (1, 1), shear)


def _jitter(transform: Transform, step: Any) -> Transform:
    names = ("brightness", "contrast", "saturation")
    factors = [_reach(getattr(step, name), 1, name) for name in names]
    return transform.color_jitter(*factors, hue=_reach(step.hue, 0, "hue"))  # type: ignore[misc]


def _blur(transform: Transform, step: Any) -> Transform:
    _require(len(set(step.kernel_size)) == 1, "a kernel that is not square")
    return transform.gaussian_blur(step.kernel_size[0], step.sigma)


def _erase(transform: Transform, step: Any) -> Transform:
    # The second version stores "random" as None.
    is_noise = step.value is None or isinstance(step.value, str)
    _require(is_noise or not any(_listed(step.value)), "a value other than 0 or 'random'")
    return transform.random_erasing(step.p, area=step.scale, ratio=step.ratio, noise=is_noise)


def _policy(transform: Transform, step: Any) -> Transform:
    _require(step.num_magnitude_bins == 31, "other than 31 magnitudes")
    if hasattr(step, "num_ops"):
        return transform.rand_augment(step.num_ops, step.magnitude)
    return transform.trivial_augment()


def _sometimes(transform: Transform, step: Any, levels: int) -> Transform:
    inner = Transform()
    for one in step.transforms:
        _require(_name(one) in _STEPS.keys() - {"Normalize", *_RESIZING}, _name(one))
        inner = _add(inner, one, levels)
    return transform.sometimes(step.p, inner)


def _grey(transform: Transform, step: Any) -> Transform:
    grey = transform.random_grayscale(1.0)
    return grey.grayscale() if step.num_output_channels == 1 else grey


_STEPS: dict[str, Callable[[Transform, Any], Transform]] = {
    "Resize": _resize,
    "CenterCrop": lambda transform, step: transform.center_crop(*step.size),
    "Pad": lambda transform, step: _pad(transform, step.padding),
    "RandomCrop": _random_crop,
    "RandomResizedCrop": lambda transform, step: transform.random_resized_crop(
        *step.size, area=step.scale, ratio=step.ratio
    ),
    "RandomHorizontalFlip": lambda transform, step: transform.horizontal_flip(step.p),
    "RandomVerticalFlip": lambda transform, step: transform.vertical_flip(step.p),
    "RandomRotation": _rotate,
    "RandomAffine": _affine,
    "ColorJitter": _jitter,
    "Grayscale": _grey,
    "RandomGrayscale": lambda transform, step: transform.random_grayscale(step.p),
    "RandomPosterize": lambda transform, step: transform.random_posterize(step.bits, step.p),
    "RandomAutocontrast": lambda transform, step: transform.random_autocontrast(step.p),
    "RandomEqualize": lambda transform, step: transform.random_equalize(step.p),
    "RandomAdjustSharpness": lambda transform, step: transform.random_sharpness(
        step.sharpness_factor, step.p
    ),
    "GaussianBlur": _blur,
    "RandomErasing": _erase,
    "RandAugment": _policy,
    "TrivialAugmentWide": _policy,
    "RGB": lambda transform, step: transform.grayscale(False),
    "Normalize": lambda transform, step: transform.normalize(
        _three(_listed(step.mean)), _three(_listed(step.std))
    ),
}
