"""A fast, deterministic data loader with flat memory.

>>> import batchwell as bw
>>> noise = bw.open("synthetic", samples=100, size=8)
>>> for batch in bw.Loader(noise, batch_size=60, shuffle=True, seed=7):
...     print(batch["image"].shape, batch["label"].dtype)
(60, 3, 8, 8) int64
(40, 3, 8, 8) int64

`batchwell.torch` has a `DataLoader` for datasets that are written in Python, and
`batchwell.transformers` a mixin for `Trainer`.
"""

from . import _native
from ._batch import Batch
from ._errors import CheckpointError, DataError, LoaderTimeout, Note
from ._fields import Audio, Chat, Ids, Image, Label, Numbers, Text, Value, Video
from ._loader import Loader
from ._open import from_spec, open
from ._passes import Pass
from ._reports import MemoryPlan, Stats
from ._source import Field, Source, concat, mix
from ._transform import IMAGENET_MEAN, IMAGENET_STD, Transform
from ._vocabulary import vocabulary

__version__: str = _native.VERSION
__all__ = [
    "IMAGENET_MEAN",
    "IMAGENET_STD",
    "Audio",
    "Batch",
    "Chat",
    "CheckpointError",
    "DataError",
    "Field",
    "Ids",
    "Image",
    "Label",
    "Loader",
    "LoaderTimeout",
    "MemoryPlan",
    "Note",
    "Numbers",
    "Pass",
    "Source",
    "Stats",
    "Text",
    "Transform",
    "Value",
    "Video",
    "concat",
    "from_spec",
    "mix",
    "open",
    "vocabulary",
]
