"""The words under a key, for `Ids`."""

import collections
import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from ._fields import Value
from ._loader import Loader
from ._open import open


def vocabulary(
    source: Any, key: str | Sequence[str], min_count: int = 1, **options: Any
) -> list[str]:
    """The words or whole numbers under some keys, or in their lists, with the commonest first.

    `source` and `options` are as for `open`. Words that occur fewer than `min_count` times are left
    out. Make the list of the training split, and give it to the `Ids` of every split.

    >>> import batchwell as bw, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     visits = pathlib.Path(folder, "visits.jsonl")
    ...     _ = visits.write_text('{"seen": ["hat", "cup"]}\\n{"seen": ["hat"]}')
    ...     bw.vocabulary(visits, "seen")
    ['hat', 'cup']
    """
    counts: collections.Counter[str] = collections.Counter()
    for own in [key] if isinstance(key, str) else key:
        counts.update(_all_words(source, own, options))
    common = (word for word, count in counts.items() if count >= min_count)
    return sorted(common, key=lambda word: (-counts[word], word))


def _all_words(source: Any, key: str, options: dict[str, Any]) -> Iterator[str]:
    values = open(source, fields={"words": Value(key)}, **options)
    if values.fields[0].is_ragged or values.fields[0].dtype == "bytes":
        # As numbers, a list with a null in it would be lost whole.
        values = values._with(fields={"words": Value(key, content="json")})
    # A record without the key has no word.
    settings: dict[str, Any] = {"on_error": "skip", "error_budget": (1 << 62, 1.0)}
    loader, has_records = Loader(values, 4096, world_size=1, **settings), False
    for batch in loader:
        found = batch["words"] if isinstance(batch["words"], list) else batch["words"].tolist()
        has_records = has_records or bool(found)
        yield from (word for own in found for word in _words(own))
    if not has_records and loader.bad_samples():
        raise loader.bad_samples()[0]


def _as_list(value: Any) -> list[Any]:
    """A CSV file has its lists as JSON, or as Python prints them."""
    if isinstance(value, str) and value.startswith("["):
        for text in (value, value.replace("'", '"')):
            with contextlib.suppress(ValueError):
                return list(json.loads(text))
    return value if isinstance(value, list) else [value]


def _words(value: Any) -> Iterator[str]:
    """As `Ids` reads them: a blank is no word."""
    for own in _as_list(value):
        if isinstance(own, float) and own.is_integer():
            yield str(int(own))
        elif isinstance(own, str | int) and str(own).strip():
            yield own if isinstance(own, str) else str(int(own))
