"""Hugging Face's datasets, Arrow tables and data frames as sources."""

import json
import sys
from collections.abc import Mapping
from typing import Any

from . import _native


def _is_of_datasets(data: Any, name: str) -> bool:
    return "datasets" in sys.modules and isinstance(data, getattr(sys.modules["datasets"], name))


class InMemory:
    """A table that is read where it lies. It is pickled as the object that it came from."""

    def __init__(self, data: Any) -> None:
        if _is_of_datasets(data, "DatasetDict"):
            raise ValueError(f"it holds the splits {list(data)}; open one, as in data['train']")
        if _is_of_datasets(data, "Dataset"):
            if data.format["type"] == "custom":
                raise ValueError(
                    "the dataset has a transform, which would not run; open "
                    "`dataset.with_format(None)`, and give the function to `source.map`"
                )
        elif not hasattr(data, "__arrow_c_stream__"):
            raise TypeError(
                "a source is a path, a Hugging Face `Dataset`, or a table that has "
                f"`__arrow_c_stream__`, not {type(data).__name__}"
            )
        self._data = data
        # Kept, since `data` may be a reader that gives its batches only once.
        self._whole: _native.Table | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return InMemory, (self._data,)

    def open(self, options: Mapping[str, Any]) -> tuple[_native.Source, list[int] | None]:
        """The source, and the samples of it that `select`, `filter` or `shuffle` have chosen."""
        table, indices = self._data, None
        if _is_of_datasets(table, "Dataset"):
            indices = None if table._indices is None else table._indices.column(0)
            # The metadata of the features holds the names of the classes.
            table = table.data.table.replace_schema_metadata(table.features.arrow_schema.metadata)
        self._whole = self._whole or _native.Table(table.__arrow_c_stream__())
        if indices is None:
            return _native.Source.of_table(self._whole, dict(options)), None
        if _makes_each_row_a_sample(options):
            return _native.Source.of_table(self._whole, dict(options)), indices.to_pylist()
        chosen = _native.Table(table.take(indices).__arrow_c_stream__())
        source = _native.Source.of_table(chosen, dict(options))
        if any(classes for *_, classes in source.outputs):
            # The chosen rows may lack a class, and a copy must number the others as before.
            whole = _native.Source.of_table(self._whole, dict(options))
            if whole.outputs != source.outputs:
                source = _native.Source.of_table(chosen, _with_classes_of(whole, options))
        return source, None


def _makes_each_row_a_sample(options: Mapping[str, Any]) -> bool:
    """Whether sample `n` is made of row `n` alone, so that rows can be chosen after opening."""
    if any(options.get(name) for name in ("where", "splits", "elastic", "pack", "group")):
        return False
    requests = json.loads(options.get("fields") or "[]")
    outputs = (own for request in requests for own in request.values())
    spans_rows = any(own.get("offsets") or own.get("pack") for own in outputs)
    return not spans_rows and options.get("access") != "stream"


def _with_classes_of(whole: _native.Source, options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("fields") is None:
        return {**options, "classes": whole.classes}
    requests = json.loads(options["fields"])
    classes = {name: own for name, _, own in whole.outputs}
    for label in (request["label"] for request in requests if "label" in request):
        label["classes"] = classes[label["name"]]
    return {**options, "fields": json.dumps(requests)}
