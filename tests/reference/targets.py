"""Writes each picture's boxes and masks after some steps of torchvision, each after its length.

Usage: targets.py coco|voc|yolo|polygons|masks resize|eval|crop PICTURES SOURCE
"""

import json
import struct
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as f

kind, chain, pictures, source = *sys.argv[1:3], *map(Path, sys.argv[3:])


def moved(item, fill=0):
    nearest = InterpolationMode.NEAREST
    if chain == "resize":
        return f.resize(item, [201, 333], nearest)
    if chain == "eval":
        return f.horizontal_flip(f.center_crop(f.resize(item, [256], nearest), [224, 224]))
    scaled = f.resize(f.crop(item, 21, 37, 190, 250), [300, 320], nearest)
    return f.vertical_flip(f.pad(scaled, [5], fill))


def objects(picture, width, height):
    """Each object's box, and its mask if it has one."""
    if kind == "coco":
        coco = json.loads(source.read_text())
        [own] = [image["id"] for image in coco["images"] if image["file_name"] == picture.name]
        for entry in coco["annotations"]:
            if entry["image_id"] == own:
                x, y, w, h = entry["bbox"]
                yield [x, y, x + w, y + h], coco_mask.decode(entry["segmentation"])
    elif kind == "voc":
        for box in ElementTree.parse(source / f"{picture.stem}.xml").findall("object/bndbox"):
            yield [float(box.findtext(tag)) for tag in ("xmin", "ymin", "xmax", "ymax")], None
    elif (path := source / f"{picture.stem}.txt").exists():
        for line in path.read_text().splitlines():
            points = np.array(line.split()[1:], float).reshape(-1, 2) * [width, height]
            if kind == "yolo":
                yield [*(points[0] - points[1] / 2), *(points[0] + points[1] / 2)], None
            else:
                [runs] = coco_mask.frPyObjects([points.ravel().tolist()], height, width)
                yield [*points.min(0), *points.max(0)], coco_mask.decode(runs)


def write(values, dtype):
    values = np.asarray(values, dtype)
    sys.stdout.buffer.write(struct.pack("<I", values.size) + values.tobytes())


for picture in sorted(pictures.iterdir()):
    if kind == "masks":
        write(
            moved(Image.fromarray(np.array(Image.open(source / f"{picture.stem}.png"))), 255), "u1"
        )
        continue
    width, height = Image.open(picture).size
    found = list(objects(picture, width, height))
    corners = torch.tensor([box for box, _ in found], dtype=torch.float32).reshape(-1, 4)
    boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=(height, width))
    boxes = moved(f.clamp_bounding_boxes(boxes)).numpy()
    stays = (boxes[:, 2:] - boxes[:, :2]).min(1) > 0.9995
    write(boxes[stays], "<f4")
    if kind in ("coco", "polygons"):
        masks = [mask for (_, mask), kept in zip(found, stays, strict=True) if kept]
        write([np.array(moved(Image.fromarray(mask))) for mask in masks], "u1")
