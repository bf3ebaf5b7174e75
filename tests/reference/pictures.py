"""Prints pictures as Pillow and torchvision make them: each one's width, height and RGB bytes.

Usage: pictures.py decode FILE... | eval FILE... | augment FILE NAME... | policy FILE rand|trivial
"""

import struct
import sys

import numpy as np
from PIL import Image, ImageOps


def load(path):
    picture = ImageOps.exif_transpose(Image.open(path))
    if picture.mode.startswith("I"):
        # Pillow would clip 16-bit grey.
        picture = Image.fromarray(np.round(np.asarray(picture) / 257).astype(np.uint8))
    return picture.convert("RGB")


def steps():
    from torchvision.transforms import InterpolationMode as Mode
    from torchvision.transforms import functional as f

    warp = {"angle": 17, "translate": [9, -5], "scale": 1.2, "shear": [8, -6]}
    return {
        "eval": lambda p: f.center_crop(f.resize(p, 256), 224),
        "resize": lambda p: f.resize(p, [333, 97]),
        "bicubic": lambda p: f.resize(p, 111, Mode.BICUBIC),
        "nearest": lambda p: f.resize(p, [133, 97], Mode.NEAREST),
        "resized_crop": lambda p: f.resized_crop(p, 20, 30, 150, 201, [64, 64]),
        "center_crop": lambda p: f.center_crop(p, [311, 224]),
        "fit": lambda p: f.center_crop(f.resize(p, 99, max_size=100), 100),
        "pad": lambda p: f.pad(p, 5, (1, 2, 3)),
        "horizontal_flip": f.hflip,
        "vertical_flip": f.vflip,
        "rotate": lambda p: f.rotate(p, 25),
        "affine": lambda p: f.affine(p, **warp),
        "affine_bilinear": lambda p: f.affine(p, **warp, interpolation=Mode.BILINEAR),
        "corner_shear": lambda p: f.affine(p, 0, [0, 0], 1, [0, 12], center=[0, 0]),
        "brightness": lambda p: f.adjust_brightness(p, 1.4),
        "contrast": lambda p: f.adjust_contrast(p, 0.6),
        "saturation": lambda p: f.adjust_saturation(p, 1.7),
        # On a tensor, because Pillow keeps the hue in 8 bits.
        "hue": lambda p: f.to_pil_image(f.adjust_hue(f.pil_to_tensor(p), -0.2)),
        "grey": lambda p: f.rgb_to_grayscale(p, 3),
        "blur": lambda p: f.gaussian_blur(p, 9, 1.5),
        "sharpness": lambda p: f.adjust_sharpness(p, 1.8),
        "posterize": lambda p: f.posterize(p, 3),
        "solarize": lambda p: f.solarize(p, 120),
        "autocontrast": f.autocontrast,
        "equalize": f.equalize,
    }


def outcomes(path, name):
    """All that one operation of RandAugment at magnitude 9, or of TrivialAugment, can give."""
    from torchvision.transforms import InterpolationMode, autoaugment

    picture = load(path).crop((150, 90, 221, 143))
    if name == "rand":
        space, levels = autoaugment.RandAugment()._augmentation_space(31, (53, 71)), [9]
    else:
        space, levels = (
            autoaugment.TrivialAugmentWide()._augmentation_space(31),
            range(31),
        )
    for operation, (magnitudes, is_signed) in space.items():
        for level in levels if magnitudes.ndim else [None]:
            # Rounded, because in f32 half of 32 pixels is 15.999999, which becomes a shift of 15.
            magnitude = round(float(magnitudes[level]), 5) if magnitudes.ndim else 0.0
            for sign in [1, -1] if is_signed else [1]:
                yield autoaugment._apply_op(
                    picture,
                    operation,
                    sign * magnitude,
                    InterpolationMode.NEAREST,
                    None,
                )


def pictures(command, *arguments):
    if command == "decode":
        return map(load, arguments)
    if command == "policy":
        return outcomes(*arguments)
    if command == "eval":
        return map(steps()["eval"], map(load, arguments))
    return (steps()[name](load(arguments[0])) for name in arguments[1:])


for result in pictures(*sys.argv[1:]):
    sys.stdout.buffer.write(struct.pack("<II", *result.size) + result.tobytes())
