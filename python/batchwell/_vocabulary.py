"""The words under a key, for `Ids`."""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._fields import Value
from ._loader import Loader
from ._open import open
from ._sample import samples_of


def vocabulary(source: Any, key: str, min_count: int = 1, **options: Any) -> list[str]:
    """The words or whole numbers under a key, or in its lists, with the commonest first.

    `source` and `options` are as for `open`. Make it of the training split, and give it to all.

    >>> import batchwell as bw, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     visits = pathlib.Path(folder, "visits.jsonl")
    ...     _ = visits.write_text('{"seen": ["hat", "cup"]}\\n{"seen": ["hat"]}')
    ...     bw.vocabulary(visits, "seen")
    ['hat', 'cup']
    """
    values = open(source, fields={"words": Value(key)}, **options)
    # A record without the key has no word.
    settings: dict[str, Any] = {"on_error": "skip", "error_budget": (1 << 62, 1.0)}
    counts: collections.Counter[str] = collections.Counter()
    for batch in Loader(values, 4096, world_size=1, **settings):
        counts.update(word for own in samples_of(values, batch) for word in _words(own["words"]))
    common = (word for word, count in counts.items() if count >= min_count)
    return sorted(common, key=lambda word: (-counts[word], word))


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    for own in value if isinstance(value, list) else [value]:
        if isinstance(own, float) and own.is_integer():
            yield str(int(own))
        elif isinstance(own, str | int) and own != "":
            yield own if isinstance(own, str) else str(int(own))
