"""Sources, and how they are split and joined."""

from __future__ import annotations

import functools
import json
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._fields import as_json
from ._in_memory import InMemory
from ._transform import refuse_two_sides

# The formats that open as a dataset or as a stream, so that a loader's settings may choose.
_DATASET_OR_STREAM = {"parquet", "arrow", "csv", "jsonl", "text"}

# A path, a spec or a table.
Origin = str | dict[str, Any] | InMemory
MapFunction = Callable[[dict[str, Any]], Any]


class Field(NamedTuple):
    """A field of a sample. If it is ragged, the first axis of its shape is its greatest length.

    Its `dtype` is one such as "f32" or "bool", or else "text", "bytes" or "json".
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    is_ragged: bool


class Source:
    """Samples that a loader can read: what `open`, `from_spec`, `concat` and `mix` give.

    A *dataset* is read by index. A *stream* is read from front to back, and may not know its
    length. A source is pickled as the way to open it again.

    >>> import batchwell as bw
    >>> train, valid = bw.open("synthetic", samples=100, size=8).split(0.2, seed=7)
    >>> len(train), len(valid), len(valid.subset([0, 5]))
    (80, 20, 2)
    """

    #: The names of the classes, by label, if the labels have names.
    classes: list[str]

    def __init__(
        self,
        native: _native.Source,
        recipe: tuple[Callable[..., Source], tuple[Any, ...]],
        like: Source | None = None,
    ) -> None:
        """Not for users: call `open`. `like` is the source that this one was made of."""
        self._native = native
        # The function and the arguments that make this source again.
        self._recipe = recipe
        self.classes = like.classes if like is not None else native.classes
        # Whether each row holds several texts.
        self._is_packed: bool = like._is_packed if like is not None else False
        # Fields that are bytes to the engine, and `bool` to the user.
        self._booleans: frozenset[str] = like._booleans if like is not None else frozenset()
        # Whether `DataLoader` gives a list of the fields, as it does of a sample that is a tuple.
        self._is_tuple: bool = like._is_tuple if like is not None else False
        self._has_shape_buckets: bool = like._has_shape_buckets if like is not None else False
        self._classes_by_field: dict[str, list[str]] = (
            like._classes_by_field if like is not None else {}
        )
        # The functions of `map`, in order.
        self._steps: tuple[MapFunction, ...] = like._steps if like is not None else ()
        # These two are only for what `open` gives.
        self._format: str | None = None
        self._notes: list[str] = []
        # The engine that reads single samples, once one was asked for.
        self._for_one: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return *self._recipe, {"_is_tuple": self._is_tuple}

    def __repr__(self) -> str:
        kind = "stream" if self.is_stream else "dataset"
        count = "" if self._native.samples is None else f" of {self._native.samples} samples"
        fields = ", ".join(f"{name}: {dtype}{list(shape)}" for name, dtype, shape, _ in self.fields)
        return f"<batchwell {kind}{count}; {fields}>"

    def __len__(self) -> int:
        samples = self._native.samples
        if samples is None:
            raise TypeError("the length of a mix, or of a stream that does not tell it, is unknown")
        return samples

    def __getitem__(self, index: int) -> Any:
        """One sample of a dataset, as a dict of NumPy arrays without padding.

        So a dataset is also one for PyTorch. Its augmentations draw from torch's generator, or
        without torch from that of `random`.
        """
        from ._sample import engine_for_one, read_one

        if self.is_stream or self._unmapped._recipe[0] is mix:
            raise TypeError(
                "a stream or a mix has no samples by index; give it to batchwell.Loader or to "
                "batchwell.torch.DataLoader"
            )
        self._for_one = self._for_one or engine_for_one(self)
        try:
            position = range(len(self))[operator.index(index)]
        except IndexError:
            raise IndexError(f"there is no sample {index}; the dataset has {len(self)}") from None
        sample = read_one(self, self._for_one, position)
        for step in self._steps:
            sample = step(sample)
        return sample

    @property
    def _has_own_order(self) -> bool:
        """Whether only the engine can order it, so that it takes no sampler of PyTorch's."""
        return self.is_stream or self._has_shape_buckets or self._unmapped._recipe[0] is mix

    @property
    def _unmapped(self) -> Source:
        """This source without the calls of `map` that were the last thing done to it."""
        make, arguments = self._recipe
        return arguments[0]._unmapped if make is Source.map else self  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        return self._native.samples != 0

    @property
    def fields(self) -> list[Field]:
        """The fields of a sample, before any `map`."""
        fields = self._native.fields
        return [Field(name, dtype, tuple(shape), ragged) for name, dtype, shape, ragged in fields]

    @property
    def spec(self) -> dict[str, Any]:
        """All that was chosen, as plain data without credentials. `from_spec` opens it again."""
        if self._steps:
            raise AttributeError("a function has no spec; ask the source that `map` was called on")
        if self._options() is not None and isinstance(self._origin, InMemory):
            raise AttributeError("a table in memory has no spec; save it, and open the files")
        text = self._native.spec()
        if text is None:
            raise AttributeError("only what `open` or `from_spec` gives has a spec; ask its parts")
        return dict(json.loads(text))

    @property
    def is_stream(self) -> bool:
        """Whether it is read from front to back, and not by index."""
        return self._native.is_stream

    def classes_of(self, field: str) -> list[str]:
        """The names of one field's classes, by label. `classes` is that of the first label."""
        if field not in self._classes_by_field:
            raise KeyError(f"there is no field {field!r}; there are {[*self._classes_by_field]}")
        return self._classes_by_field[field]

    def map(self, function: MapFunction) -> Source:
        """A source whose samples have been through a function, which takes a dict and returns one.

        The function gets NumPy arrays without padding. A loader decodes as before, and runs only
        the function in Python, on its workers. The global generators are seeded for each sample.
        Numbers and arrays of one shape are then stacked, and other values come as a list. An
        exception makes the sample a bad one, which `on_error` deals with, unless a read failed.

        >>> import batchwell as bw
        >>> noise = bw.open("synthetic", samples=4, size=8)
        >>> named = noise.map(lambda sample: {"name": f"class {sample['label']}"})
        >>> next(iter(bw.Loader(named, batch_size=2, workers=0)))
        {'name': ['class 0', 'class 1']}
        """
        if not callable(function):
            raise TypeError(f"`map` takes a function of one sample, not {function!r}")
        mapped = Source(self._native, (Source.map, (self, function)), self)
        mapped._steps, mapped._format = (*self._steps, function), self._format
        mapped._is_tuple = False
        return mapped

    def split(
        self, validation: float, seed: int = 0, *, key: str | None = None
    ) -> tuple[Source, Source]:
        """A training set and a validation set that has this share of the samples.

        A dataset is split at random, by `seed`. With `key`, a hash of that column and the seed
        decides, so that rows with one value stay together. A stream can only be split by key.
        """
        if key is not None:
            return self._side(key, validation, seed, False), self._side(key, validation, seed, True)
        self._require_dataset("split", "give a column as `key`, or open it with access='dataset'")
        training, held_out = (
            Source(native, (_half, (self, validation, seed, which)), self)
            for which, native in enumerate(self._native.split(validation, seed))
        )
        return training, held_out

    def subset(self, indices: Iterable[int]) -> Source:
        """The samples with these indices, in this order."""
        self._require_dataset("subset", "filter it with `where`, or open it with access='dataset'")
        chosen = list(indices)
        if chosen and np.asarray(chosen[0]).dtype == bool:
            raise TypeError("`subset` takes indices, not a mask; see numpy.flatnonzero")
        chosen = [operator.index(index) for index in chosen]
        if min(chosen, default=0) < 0:
            raise ValueError(f"there is no sample {min(chosen)}; indices count from 0")
        return Source(self._native.subset(chosen), (Source.subset, (self, chosen)), self)

    def _require_dataset(self, action: str, advice: str) -> None:
        if self.is_stream:
            raise ValueError(f"`{action}` needs a dataset, but this is a stream; {advice}")

    def _options(self) -> Mapping[str, Any] | None:
        """What it was opened with, unless it was made of other sources."""
        make, arguments = self._unmapped._recipe
        return arguments[1] if make is opened else None

    @property
    def _origin(self) -> Origin:
        """What was opened. Ask only if `_options` is not None."""
        return self._unmapped._recipe[1][0]  # type: ignore[no-any-return]

    def _with(self, **changes: Any) -> Source:
        """The same files, opened with other options."""
        options = self._options()
        if options is None or all(options.get(name) == value for name, value in changes.items()):
            return self
        return functools.reduce(
            Source.map, self._steps, opened(self._origin, {**options, **changes})
        )

    def _read_as(self, *, stream: bool, **changes: Any) -> Source:
        """The same as a stream or as a dataset, if its kind can be either."""
        can_change = self.is_stream != stream and self._format in _DATASET_OR_STREAM
        return self._with(**changes) if can_change else self

    def _side(self, key: str, share: float, seed: int, is_validation: bool) -> Source:
        """One side of a split by key."""
        options = self._options()
        if options is None:
            raise ValueError("only what `open` gives can be split by key; split the parts instead")
        # One side may lack a class, and must not number the others anew.
        is_guessed = not isinstance(self._origin, dict) and options.get("fields") is None
        needs_classes = self.classes and is_guessed
        classes = {"classes": self.classes, "classes_from": None} if needs_classes else {}
        splits = [*options.get("splits", []), (key, share, seed, is_validation)]
        return self._with(splits=splits, **classes)


def opened(origin: Origin, options: Mapping[str, Any]) -> Source:
    keywords, chosen = dict(options), None
    refuse_two_sides(keywords.get("size"))
    if keywords.get("fields") is not None:
        keywords["fields"] = as_json(keywords["fields"])
    if isinstance(origin, str):
        native = _native.Source.open(origin, keywords)
    elif isinstance(origin, InMemory):
        native, chosen = origin.open(keywords)
    else:
        native = _native.Source.from_spec(json.dumps(origin), keywords)
        options = {"access": origin.get("reading", {}).get("access"), **options}
    source = Source(
        native if chosen is None else native.subset(chosen), (opened, (origin, options))
    )
    kinds = {kind for _, kind, _ in native.outputs}
    source.classes, source._format, source._notes = native.classes, native.format, native.notes
    source._classes_by_field = {name: classes for name, _, classes in native.outputs}
    source._is_packed = "PackedText" in kinds
    source._has_shape_buckets = "PicturesInBuckets" in kinds
    return source


def _half(whole: Source, validation: float, seed: int, which: int) -> Source:
    return whole.split(validation, seed)[which]


def of_arrays(arrays: Mapping[str, Any]) -> Source:
    columns = {name: np.asarray(array) for name, array in arrays.items()}
    booleans = frozenset(name for name, array in columns.items() if array.dtype == bool)
    plain = []
    for name, array in columns.items():
        array = np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")
        plain.append((name, array.view(np.uint8) if name in booleans else array))
    source = Source(_native.Source.of_arrays(plain), (of_arrays, (columns,)))
    source._booleans = booleans
    return source


SourceLike = Source | Mapping[str, Any]


def as_source(source: SourceLike) -> Source:
    if isinstance(source, Source):
        return source
    if isinstance(source, Mapping):
        return of_arrays(source)
    if isinstance(source, str | os.PathLike):
        raise TypeError(f"open the path first: batchwell.open({os.fspath(source)!r})")
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "features"):
        raise TypeError("open the table first: batchwell.open(table, fields={...})")
    raise TypeError(
        f"a source is what batchwell.open gives, or a dict of arrays, not {type(source).__name__}; "
        "batchwell.torch.DataLoader takes a dataset that is written in Python"
    )


def _alike(parts: Sequence[Source]) -> Source:
    """Checks that the parts can be joined, and gives the one whose attributes the whole takes."""
    if not parts:
        raise ValueError("there are no sources to join")
    if len({part._booleans for part in parts}) > 1:
        raise ValueError("a field holds `bool` in some of the sources, and not in others")
    if any(part._steps != parts[0]._steps for part in parts):
        raise ValueError("the sources differ in their functions; join them first, and then `map`")
    return max(parts, key=lambda part: len(part.classes))


def concat(sources: Iterable[SourceLike]) -> Source:
    """Datasets with the same fields, one after another.

    >>> import batchwell as bw
    >>> len(bw.concat([{"x": [1, 2]}, {"x": [3]}]))
    3
    """
    parts = [as_source(source) for source in sources]
    for part in parts:
        part._require_dataset("concat", "`mix` it, or open all the files at once by a pattern")
    like = _alike(parts)
    return Source(_native.Source.concat([part._native for part in parts]), (concat, (parts,)), like)


def mix(
    sources: Iterable[SourceLike], weights: Iterable[float], samples: int | None = None
) -> Source:
    """Sources with the same fields, each giving its weight's share of the rows.

    An epoch of datasets has `samples` rows, by default as many as they have together, and is always
    shuffled. A stream that runs out begins again, and the epoch ends when each has been through
    once, unless the loader has `batches_per_epoch`.

    >>> import batchwell as bw
    >>> mixed = bw.mix([{"x": [0] * 10}, {"x": [1] * 10}], [0.25, 0.75], samples=8)
    >>> int(next(iter(bw.Loader(mixed)))["x"].sum())
    6
    """
    parts, shares = [as_source(source) for source in sources], list(weights)
    if len(parts) != len(shares):
        raise ValueError(f"there are {len(parts)} sources, but {len(shares)} weights")
    like = _alike(parts)
    if any(part.is_stream for part in parts):
        if samples is not None:
            raise ValueError("`samples` is for datasets; give the loader `batches_per_epoch`")
        streams = [part._read_as(stream=True, elastic=True) for part in parts]
        if not all(part.is_stream for part in streams):
            raise ValueError(
                "a stream mixes only with streams, and with tables or text as `open` gives them; "
                "open it with access='dataset' to mix it with other datasets"
            )
        native = _native.Source.mix_streams(_weighed(streams, shares))
    else:
        total = sum(map(len, parts)) if samples is None else samples
        native = _native.Source.mix(_weighed(parts, shares), total)
    return Source(native, (mix, (parts, shares, samples)), like)


def _weighed(parts: list[Source], shares: list[float]) -> list[tuple[_native.Source, float]]:
    return [(part._native, share) for part, share in zip(parts, shares, strict=True)]
