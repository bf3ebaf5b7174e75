"""Prints torchvision's random resized crops as JSON: left, top, width and height.

Usage: crops.py COUNT '[[WIDTH, HEIGHT], ...]'
"""

import json
import sys

import torch
from torchvision.transforms import RandomResizedCrop


def crops(width, height):
    picture = torch.empty(1, height, width)
    for _ in range(int(sys.argv[1])):
        top, left, h, w = RandomResizedCrop.get_params(picture, (0.08, 1), (3 / 4, 4 / 3))
        yield [left, top, w, h]


torch.manual_seed(0)
print(json.dumps([list(crops(*size)) for size in json.loads(sys.argv[2])]))
