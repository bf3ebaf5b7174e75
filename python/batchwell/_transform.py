"""The steps that turn a picture into a row of a batch."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, Literal

from . import _native

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

Range = tuple[float, float]
Step = tuple[str, dict[str, Any]]


class Transform:
    """Steps for `open(..., transform=)`. Each method gives a new transform with one step more.

    They do what their namesakes in torchvision do. With none, a picture is RGB from 0 to 1, with
    the channels first. Some step must fix the size. A width that is left out equals the height.

    >>> import batchwell as bw
    >>> steps = bw.Transform().random_resized_crop(176).horizontal_flip().trivial_augment()
    >>> steps.normalize(bw.IMAGENET_MEAN, bw.IMAGENET_STD).shape
    (3, 176, 176)
    """

    def __init__(self) -> None:
        self._steps: tuple[Step, ...] = ()
        # The side that `resize` was given alone, while the picture still has that size.
        self._lone_side: int | None = None

    @property
    def _json(self) -> str:
        """The steps as a spec holds them."""
        return json.dumps(self, default=plain)

    def _then(self, step: str, **arguments: Any) -> Transform:
        longer = Transform()
        longer._steps = (*self._steps, (step, arguments))
        _native.Transform(longer._json)  # It raises if an argument has a wrong type.
        longer._lone_side = None if step.startswith("shorter_side") else self._lone_side
        return longer

    def _sized(self, step: str, height: int, width: int | None, **rest: Any) -> Transform:
        if self._lone_side is not None and step.endswith("crop"):
            side = self._lone_side
            raise ValueError(
                f"resize({side}) before a crop may mean two things: say shorter_side({side}) to "
                f"keep the proportions, as torchvision does, or resize({side}, {side}) to stretch"
            )
        sized = self._then(step, height=height, width=height if width is None else width, **rest)
        sized._lone_side = height if step == "resize" and width is None else None
        return sized

    def __repr__(self) -> str:
        calls = (f".{step}({', '.join(map(repr, own.values()))})" for step, own in self._steps)
        return "Transform()" + "".join(calls)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of one picture. It raises `ValueError` if a step is bad or no size is fixed."""
        return _native.Transform(self._json).shape()

    @staticmethod
    def train(size: int = 224) -> Transform:
        """ImageNet training: a random resized crop, a flip, and ImageNet's normalisation."""
        flipped = Transform().random_resized_crop(size).horizontal_flip()
        return flipped.normalize(IMAGENET_MEAN, IMAGENET_STD)

    @staticmethod
    def eval(size: int = 224) -> Transform:
        """ImageNet evaluation: the shorter side to size × 256/224, the centre, normalisation."""
        centre = Transform().shorter_side(size * 256 // 224).center_crop(size)
        return centre.normalize(IMAGENET_MEAN, IMAGENET_STD)

    def resize(self, height: int, width: int | None = None) -> Transform:
        """Stretches the whole picture to this size. `Resize(256)` is `shorter_side(256)`."""
        return self._sized("resize", height, width)

    def shorter_side(self, side: int) -> Transform:
        """Scales the shorter side to `side`, keeping the proportions."""
        return self._then("shorter_side", side=side)

    def fit(self, height: int, width: int | None = None) -> Transform:
        """Scales the picture to fit this size, keeping the proportions, and pads it."""
        return self._sized("fit", height, width)

    def center_crop(self, height: int, width: int | None = None) -> Transform:
        """Keeps the centre. A smaller picture is padded."""
        return self._sized("center_crop", height, width)

    def pad(self, margin: int) -> Transform:
        """Adds a margin on every side."""
        return self._then("pad", margin=margin)

    def random_crop(self, height: int, width: int | None = None) -> Transform:
        """Keeps a part at a random place. A smaller picture is padded first."""
        return self._sized("random_crop", height, width)

    def random_resized_crop(
        self,
        height: int,
        width: int | None = None,
        *,
        area: Range = (0.08, 1.0),
        ratio: Range = (3 / 4, 4 / 3),
    ) -> Transform:
        """Resizes a random part, which has this share of the area and ratio of width to height."""
        return self._sized("random_resized_crop", height, width, area=area, ratio=ratio)

    def scale_jitter(
        self, height: int, width: int | None = None, *, factor: Range = (0.1, 2.0)
    ) -> Transform:
        """Scales the picture to fit this size, and then by a random factor. A crop may follow."""
        return self._sized("scale_jitter", height, width, factor=factor)

    def shorter_side_within(self, sides: int | Sequence[int], longest: int) -> Transform:
        """Scales the shorter side to one of `sides`, but keeps the longer within `longest`."""
        choices = (sides,) if isinstance(sides, int) else tuple(sides)
        return self._then("shorter_side_within", sides=choices, longest=longest)

    def random_iou_crop(self) -> Transform:
        """SSD's crop, which overlaps some box well. Objects whose centres are outside it go."""
        return self._then("random_iou_crop")

    def pad_batches(self, height: int, width: int | None = None, *, multiple: int = 1) -> Transform:
        """Lets pictures keep their own sizes, up to this, and pads each batch to its largest."""
        return self._sized("pad_batches", height, width, multiple=multiple)

    def horizontal_flip(self, probability: float = 0.5) -> Transform:
        """Mirrors left and right."""
        return self._then("horizontal_flip", probability=probability)

    def vertical_flip(self, probability: float = 0.5) -> Transform:
        """Mirrors top and bottom."""
        return self._then("vertical_flip", probability=probability)

    def random_rotation(self, degrees: float) -> Transform:
        """Rotates by up to `degrees` either way."""
        return self.random_affine(degrees)

    def random_affine(
        self, degrees: float, shift: Range = (0, 0), scale: Range = (1, 1), shear: float = 0
    ) -> Transform:
        """Rotates, shifts by up to shares of the width and height, scales, and shears along x."""
        return self._then(
            "random_affine", degrees=degrees, translate=shift, scale=scale, shear=shear
        )

    def color_jitter(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> Transform:
        """Changes each by up to this amount either way, in a random order."""
        return self._then(
            "color_jitter", brightness=brightness, contrast=contrast, saturation=saturation, hue=hue
        )

    def random_grayscale(self, probability: float = 0.1) -> Transform:
        """Makes all three channels grey."""
        return self._then("random_grayscale", probability=probability)

    def random_solarize(self, threshold: float = 128, probability: float = 0.5) -> Transform:
        """Inverts every level at or above `threshold`, from 0 to 255."""
        return self._then("random_solarize", threshold=threshold, probability=probability)

    def random_posterize(self, bits: int, probability: float = 0.5) -> Transform:
        """Keeps only the highest bits of each level."""
        return self._then("random_posterize", bits=bits, probability=probability)

    def random_autocontrast(self, probability: float = 0.5) -> Transform:
        """Stretches each channel to the full range."""
        return self._then("random_autocontrast", probability=probability)

    def random_equalize(self, probability: float = 0.5) -> Transform:
        """Flattens each channel's histogram."""
        return self._then("random_equalize", probability=probability)

    def random_sharpness(self, factor: float, probability: float = 0.5) -> Transform:
        """Scales the sharpness: 0 is slightly blurred, and 1 changes nothing."""
        return self._then("random_sharpness", factor=factor, probability=probability)

    def gaussian_blur(self, kernel: int, sigma: Range = (0.1, 2.0)) -> Transform:
        """Blurs with a Gaussian of `kernel` taps, an odd number, and a random deviation."""
        return self._then("gaussian_blur", kernel=kernel, sigma=sigma)

    def random_erasing(
        self,
        probability: float = 0.5,
        *,
        area: Range = (0.02, 0.33),
        ratio: Range = (0.3, 3.3),
        noise: bool = False,
    ) -> Transform:
        """Sets a box of the output to 0 or to noise. Add it after every step that moves pixels."""
        return self._then(
            "random_erasing", probability=probability, area=area, ratio=ratio, noise=noise
        )

    def rand_augment(self, operations: int = 2, magnitude: int = 9) -> Transform:
        """RandAugment: some random operations, at a magnitude from 0 to 30."""
        return self._then("rand_augment", operations=operations, magnitude=magnitude)

    def trivial_augment(self) -> Transform:
        """TrivialAugment Wide: one random operation, at a random magnitude."""
        return self._then("trivial_augment")

    def sometimes(self, probability: float, steps: Transform) -> Transform:
        """Runs other steps with some probability. They must keep the size."""
        return self._then("sometimes", probability=probability, steps=steps)

    def normalize(self, mean: Sequence[float], std: Sequence[float]) -> Transform:
        """Gives `(value - mean) / std` for each channel. `u8` is never normalised.

        Each has three values, or one for all channels.
        """
        mean, std = (tuple(own) * 3 if len(own) == 1 else tuple(own) for own in (mean, std))
        return self._then("normalize", mean=mean, std=std)

    def channels_last(self, channels_last: bool = True) -> Transform:
        """Gives height × width × channels."""
        return self._then("channels_last", channels_last=channels_last)

    def grayscale(self, grayscale: bool = True) -> Transform:
        """Gives one grey channel."""
        return self._then("grayscale", grayscale=grayscale)

    def interpolation(self, name: Literal["nearest", "bilinear", "bicubic"]) -> Transform:
        """The filter of every resize, and of the warps that are added after this."""
        return self._then("interpolation", interpolation=name)

    def fill_color(self, color: Sequence[int]) -> Transform:
        """The red, green and blue with which the steps after this pad. The default is black."""
        return self._then("fill_color", color=tuple(color))


def plain(value: Any) -> Any:
    """For `json.dumps`: what it cannot write by itself, as lists."""
    if isinstance(value, Transform):
        return [{step: arguments} for step, arguments in value._steps]
    # NumPy's and PyTorch's numbers and arrays have `tolist`.
    return value.tolist() if hasattr(value, "tolist") else list(value)


def refuse_two_sides(size: object) -> None:
    """Torchvision's `size` may be a pair, but a preset's is the side of a square."""
    if isinstance(size, (tuple, list)):
        raise TypeError(
            f"`size` is the side of a square, not {size!r}; for a height and a width, give a "
            "transform such as `Transform().resize(height, width)`"
        )
