"""Prints each sample's key, label, width and height as JSON, as `webdataset` reads them.

Usage: read_shards.py SHARD...
"""

import json
import sys

import webdataset

shards = webdataset.WebDataset(sys.argv[1:], shardshuffle=False)
samples = shards.decode("pil").to_tuple("__key__", "cls", "jpg;png")
print(json.dumps([[key, label, *picture.size] for key, label, picture in samples]))
