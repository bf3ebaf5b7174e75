"""Writes TIFFs of every mode and compression, each with a PNG of how Pillow reads it.

Usage: write_tiffs.py FOLDER. It prints their names.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

ANY_MODE = ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"]
SOME_MODES = {
    "1": ["group4", "group3", "tiff_ccitt"],
    **{mode: ["jpeg"] for mode in ["L", "RGB", "CMYK", "YCbCr"]},
}
# Plain, turned, in short strips, and with the bits of each byte in reverse.
TAGS = {"plain": {}, "turned": {274: 6}, "strips": {278: 16}, "reversed": {266: 2}}

coarse = np.random.default_rng(1).integers(0, 256, (4, 5, 4), dtype=np.uint8)
scene = Image.fromarray(coarse).resize((43, 37), Image.BILINEAR)
for mode in ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "YCbCr"]:
    picture = scene.convert(mode) if mode in ("LA", "RGBA") else scene.convert("RGB").convert(mode)
    for compression, tags in product(ANY_MODE + SOME_MODES.get(mode, []), TAGS):
        is_lossy, is_raw = compression == "jpeg", compression == "raw"
        if tags == "reversed" and (mode not in ("1", "L", "RGB") or is_lossy):
            continue
        # Pillow cannot read these back itself.
        if is_raw and (mode == "YCbCr" or tags == "turned"):
            continue
        path = Path(sys.argv[1], f"{mode}-{compression}-{tags}.tif")
        picture.save(path, compression=compression, tiffinfo=TAGS[tags])
        ImageOps.exif_transpose(Image.open(path)).convert("RGB").save(path.with_suffix(".png"))
        print(path.stem)
