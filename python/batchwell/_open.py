"""A path and plain options, or a spec, become a source."""

import inspect
import json
import os
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from . import _native, _tokenizers
from ._errors import note
from ._in_memory import InMemory
from ._paths import Path, anchored
from ._source import Origin, Source, opened
from ._transform import Transform

_OPENING = {
    "cache_dir": "A store on disk for the cache, the JPEG index and remote files.",
    "cache_dir_limit": "The most that the store may hold; 10GB by default.",
    "memory_limit": "The most memory that opening may take. A loader has a limit of its own.",
    "threads": "The threads that read what must be read before the first batch.",
    "timeout": "The seconds after which opening fails.",
}
_KEYWORDS = [*_native.keywords(), *(("Opening", *own, False) for own in _OPENING.items())]


def open(source: Path | Any, **options: Any) -> Source:
    """Opens a file, a folder, a glob, a URL, "synthetic", or a table that is in memory.

    A table in memory is a Hugging Face `Dataset`, or anything with `__arrow_c_stream__`: a table of
    pyarrow, or a data frame of pandas or polars.

    `fields` says what a batch holds. It is a dict of outputs by name, such as `Image`, `Text` and
    `Value`. Without it, the fields are guessed.

    The other keywords are the flags of the `batchwell` program, with underscores. A source that
    could be meant in two ways is refused. Harmless facts, such as a README that was left out, are
    told in a `Note` warning. A size is a number of bytes or a text such as "2GB". `transform` also
    takes a `Transform`, `tokenizer` one of transformers, and `label` a list.

    >>> import batchwell as bw, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table = pathlib.Path(folder, "insects.csv")
    ...     _ = table.write_text("width,kind\\n0.5,ant\\n0.7,bee\\n0.9,bee\\n")
    ...     wide = bw.open(table, label="kind", where="width > 0.6", classes=["ant", "bee"])
    >>> next(iter(bw.Loader(wide)))["label"].tolist()
    [1, 1]
    """
    is_path = isinstance(source, str | os.PathLike)
    return _open(anchored(source) if is_path else InMemory(source), options)


def from_spec(spec: Mapping[str, Any] | Path, **options: Any) -> Source:
    """Opens the source that a spec describes, and guesses nothing.

    The spec is a `source.spec`, or a JSON file of one. Those keywords of `open` that say how it is
    read or decoded, such as `cache` or `size`, take the place of its own values.

    >>> import batchwell as bw
    >>> spec = bw.open("synthetic", samples=100, size=8).spec
    >>> len(bw.from_spec(spec))
    100
    """
    own = dict(spec) if isinstance(spec, Mapping) else json.loads(_native.Source.read_spec(spec))
    # A copy, so that later changes to the caller's spec do not reach this source.
    return _open(json.loads(json.dumps(own, default=os.fspath)), options)


def _open(origin: Origin, options: dict[str, Any]) -> Source:
    for name in options.keys() - {name for _, name, _, _ in _KEYWORDS}:
        raise TypeError(f"got an unexpected keyword argument {name!r}; see help(batchwell.open)")
    label, transform = options.get("label"), options.get("transform")
    if label is not None and not isinstance(label, str):
        if not isinstance(label, Iterable):
            raise TypeError(f"`label` takes the name of a column or a list of them, not {label!r}")
        options["label"] = ",".join(label)
    if isinstance(transform, Transform):
        options.update(steps=transform._json, transform=None)
    elif callable(transform):
        raise TypeError(
            "`transform` takes a preset or a `bw.Transform`; for steps that are written in Python, "
            "use `source.map`, or `batchwell.torch.DataLoader`"
        )
    if isinstance(options.get("fields"), Mapping):
        options["fields"] = dict(options["fields"])
    if options.get("tokenizer") is not None and not _tokenizers.is_path(options["tokenizer"]):
        own = _tokenizers.Saved(options["tokenizer"])
        options["tokenizer"] = own.folder()
        if options.get("pad_id") is None and options.get("pad_token") is None:
            options["pad_id"] = own.pad_token_id
        if "left" in (own.padding_side, own.truncation_side) and options.get("fields") is None:
            note("the tokenizer pads or cuts on the left, which only `bw.Text` and `bw.Chat` do")
    if options.get("chat_template") and not _tokenizers.is_path(options["chat_template"]):
        options["chat_template"] = _tokenizers.Saved(options["chat_template"]).folder()
    # It may be opened again later, from another folder or by another process.
    for name in options.keys() & {*_native.path_keywords()}:
        options[name] = options[name] and anchored(options[name])
    if options.get("cache_dir"):
        options["cache_dir"] = os.path.abspath(options["cache_dir"])
    source = opened(origin, options)
    for message in source._notes:
        note(message)
    return source


def _show_keywords() -> None:
    """Tells `help` and notebooks of the keywords, which the crate defines."""
    parameters, lines = [inspect.signature(open).parameters["source"]], []
    for heading, name, text, is_switch in _KEYWORDS:
        if f"\n    {heading}:" not in lines:
            lines.append(f"\n    {heading}:")
        lines.append(
            textwrap.fill(
                f"{name}: {text}", 100, initial_indent=" " * 8, subsequent_indent=" " * 12
            )
        )
        default = False if is_switch else None
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
    open.__doc__ = (open.__doc__ or "") + "\n".join(lines)
    vars(open)["__signature__"] = inspect.Signature(parameters, return_annotation=Source)


_show_keywords()
