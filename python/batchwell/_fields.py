"""The outputs of `open(..., fields=)`. Each makes a field of some keys of a record."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from . import _tokenizers
from ._paths import Path, anchored
from ._transform import Transform, plain, refuse_two_sides

Keys = str | Sequence[str] | None
Side = Literal["left", "right"]


class Output:
    """What the outputs have in common."""

    _kind: ClassVar[str]

    def __init__(self, **settings: Any) -> None:
        self._settings = {
            name: value
            for name, value in settings.items()
            if value is not None and value is not False
        }

    def _request(self) -> dict[str, Any]:
        """Its settings, as the crate names them."""
        return self._settings

    def __repr__(self) -> str:
        return f"<batchwell.{type(self).__name__} of {self._settings}>"


def as_json(fields: Mapping[str, Output]) -> str:
    if not isinstance(fields, Mapping) or not fields:
        raise TypeError('`fields` takes a dict of outputs by name, such as {"id": bw.Value("id")}')
    for name, output in fields.items():
        if not isinstance(output, Output):
            raise TypeError(f"the field {name!r} is {output!r}, and no output such as bw.Value")
    requests = [{own._kind: {**own._request(), "name": name}} for name, own in fields.items()]
    return json.dumps(requests, default=plain, allow_nan=False)


def _dtype(dtype: Any) -> str | None:
    """The crate's name, such as "f32", for a dtype of NumPy or PyTorch, or for a name of one."""
    if dtype is None:
        return None
    name = np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else str(dtype)
    name = name.removeprefix("torch.")
    return name.replace("uint", "u").replace("int", "i").replace("float", "f")


def _is_one_of(name: str, value: str | None, wanted: str, other: str) -> bool:
    """Whether `value` is `wanted`. It raises unless it is that, `other` or None."""
    if value not in (None, wanted, other):
        raise ValueError(f"{name}={value!r}: choose one of {wanted!r}, {other!r}")
    return value == wanted


def _as_list(values: Any) -> list[Any] | None:
    if values is None:
        return None
    if isinstance(values, set | frozenset):
        raise TypeError("a set has another order in each process; sort it into a list")
    is_many = isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0
    return list(values) if is_many and not isinstance(values, str) else [values]


def _offsets(offsets: Iterable[int] | None) -> list[int] | None:
    listed = _as_list(offsets)
    if listed == []:
        raise ValueError("`offsets` is empty")
    try:
        return listed and [operator.index(offset) for offset in listed]
    except TypeError:
        raise TypeError("`offsets` count rows; for seconds, give `round(seconds * fps)`") from None


def _words(words: Iterable[Any] | None) -> list[str] | None:
    if isinstance(words, str):
        raise TypeError(f"give a list of names, not {words!r}")
    if isinstance(words, Mapping) and list(words.values()) != [*range(len(words))]:
        raise ValueError("give a list of names in the order of their ids, not a dict")
    listed = _as_list(words)
    return None if listed is None else [str(word) for word in listed]


class Image(Output):
    """A picture, as `[B, C, H, W]`. Outputs of one key share a decode, and draw independently.

    Args:
        key: The key of the picture or of its path; by default, the record's own file.
        transform: A `Transform`, or a preset at `size`, which is 224 by default. The default
            preset is "eval", or "fit" with annotations or masks.
        dtype: "f32" by default, "f16", "bf16" or "u8".
        views: Draws the transform so many times, and gives `[B, views, C, H, W]`.
        buckets: Heights and widths. Each picture is scaled to cover the one nearest to its shape,
            and cropped as `crop` says. A batch has one bucket. A transform must keep the size.
        crop: Where a picture is cropped to its bucket; by default, in the centre.
        follows: An earlier field whose random draws this one repeats, so that a target is cropped
            and flipped as its input is.
        mask_key: The key of each record's own mask. It needs `mask_fill`.
        offsets: Gives the rows that far from the sample's own, as a new second axis.
        options: Those of `open` for pictures, boxes and masks, and `classes` for the boxes.
    """

    _kind = "image"
    _PATHS = frozenset({"annotations", "yolo_names", "masks"})
    _OF_TARGETS = _PATHS | {"instance_masks", "keypoints", "mask_fill", "before_exif", "classes"}

    def __init__(
        self,
        key: str | None = None,
        transform: Transform | str | None = None,
        dtype: Any = None,
        views: int | None = None,
        *,
        buckets: Sequence[tuple[int, int]] | None = None,
        crop: Literal["center", "random"] | None = None,
        follows: str | None = None,
        mask_key: str | None = None,
        offsets: Iterable[int] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(transform, Transform | str | None):
            raise TypeError(
                "`transform` takes a preset or a `bw.Transform`; for steps that are written in "
                "Python, use `source.map`"
            )
        refuse_two_sides(options.get("size"))
        if buckets is not None and len(buckets) == 0:
            raise ValueError("`buckets` is empty")
        targets = {name: options.pop(name) for name in self._OF_TARGETS & options.keys()}
        for name in self._PATHS & targets.keys():
            targets[name] = targets[name] and anchored(targets[name])
        targets["classes"] = _words(targets.get("classes"))
        super().__init__(
            key=key,
            transform=transform.replace("_", "-") if isinstance(transform, str) else None,
            steps=transform if isinstance(transform, Transform) else None,
            dtype=_dtype(dtype),
            views=views,
            buckets=buckets,
            random_crop=_is_one_of("crop", crop, "random", "center"),
            follows=follows,
            offsets=_offsets(offsets),
            targets=Output(**targets, mask_key=mask_key)._settings or None,
            **options,
        )


class Video(Image):
    """A clip, as `[B, T, C, H, W]`, with one draw of the transform for all its frames.

    A video that is too short repeats its last frame, and `NAME_is_pad` marks those.

    Args:
        frames: 16 by default.
        stride: The frames from each to the next, 1 by default; or "spread", over the whole video.
        fps: In place of a stride, takes the frame that is shown at each tick of this rate.
        start: "random", "center" or a frame's number. By default it is random if the transform is.
        mask: Whether there is a field `NAME_is_pad`.
        between: The keys of the seconds at which a record's part of the video starts and ends.
        time_key: In place of a clip, gives the frame nearest to the second under this key, as
            `[B, C, H, W]`. It may be `tolerance` seconds away; by default, half a frame's time.
        offsets: Gives the frames of the rows that far from the sample's own. Their times are under
            `timestamp` by default.
        options: Those of `Image`, such as `size`, `follows` and `cache_side`.
    """

    def __init__(
        self,
        key: str | None = None,
        frames: int | None = None,
        stride: int | Literal["spread"] | None = None,
        *,
        fps: float | None = None,
        start: int | Literal["random", "center"] | None = None,
        transform: Transform | str | None = None,
        dtype: Any = None,
        mask: bool = True,
        between: tuple[str, str] | None = None,
        time_key: str | None = None,
        tolerance: float | None = None,
        offsets: Iterable[int] | None = None,
        **options: Any,
    ) -> None:
        start_key, end_key = between or (None, None)
        clip = Output(
            frames=frames,
            stride=stride,
            fps=fps,
            start=start,
            no_mask=not mask,
            start_key=start_key,
            end_key=end_key,
            time_key=time_key,
            tolerance=tolerance,
        )
        super().__init__(key, transform, dtype, offsets=offsets, video=clip._settings, **options)


class Audio(Output):
    """A clip or its features, and `NAME_length`.

    Args:
        follows: An earlier field whose random draws this one repeats.
        options: Those of `open` for sound, such as `sample_rate`, `max_seconds` and `features`.
    """

    _kind = "audio"

    def __init__(
        self, key: str | None = None, *, follows: str | None = None, **options: Any
    ) -> None:
        super().__init__(key=key, follows=follows, **options)


class _Tokens(Output):
    _kind = "text"

    def __init__(
        self,
        tokenizer: Any,
        max_length: int | None,
        pad_side: Side | None,
        pad_to: int | None,
        pad_id: int | None,
        mask: bool,
        truncate_side: Side | None,
        **settings: Any,
    ) -> None:
        if tokenizer is None:
            raise TypeError(f"{type(self).__name__} needs a `tokenizer`")
        self._tokenizer = own = _tokenizers.kept(tokenizer)
        pad_side = pad_side or getattr(own, "padding_side", None)
        truncate_side = truncate_side or getattr(own, "truncation_side", None)
        if pad_id is None and settings.get("pad_token") is None:
            pad_id = getattr(own, "pad_token_id", None)
        super().__init__(
            max_length=max_length,
            pad_left=_is_one_of("pad_side", pad_side, "left", "right"),
            pad_to=pad_to,
            pad_value=pad_id,
            no_mask=not mask,
            truncate_left=_is_one_of("truncate_side", truncate_side, "left", "right"),
            **settings,
        )

    def _request(self) -> dict[str, Any]:
        return {**self._settings, "tokenizer": _tokenizers.files_of(self._tokenizer)}


class Text(_Tokens):
    """The ids of a text, or of a pair of them, and an attention mask.

    Args:
        key: The key of the text, or the two keys of a pair.
        tokenizer: A file, a folder, a model's name on the Hub, or a tokenizer of transformers,
            whose added tokens, pad token and sides then count.
        max_length: Cuts longer texts. By default, none is cut.
        pad_side: Where padding goes. By default it is the right, or a tokenizer object's own side.
        pad_to: Makes every batch this wide. Without `max_length`, a longer text is a bad sample.
        pad_id: Any integer. With -100 and `mask=False`, it makes a target for a decoder.
        mask: Whether there is an attention mask.
        pad_multiple: Rounds each batch's width up to a multiple of this.
        pad_token: The token that pads, for a tokenizer that has none.
        truncate_side: Which end `max_length` cuts off. Its default is found as that of `pad_side`.
        special_tokens: Whether the tokenizer adds its own, such as `[CLS]`.
    """

    def __init__(
        self,
        key: Keys = None,
        tokenizer: Any = None,
        max_length: int | None = None,
        pad_side: Side | None = None,
        pad_to: int | None = None,
        pad_id: int | None = None,
        mask: bool = True,
        *,
        pad_multiple: int | None = None,
        pad_token: str | None = None,
        truncate_side: Side | None = None,
        special_tokens: bool = True,
    ) -> None:
        first, *others = _as_list(key) or [None]
        if len(others) > 1:
            raise ValueError(f"a text has one key or a pair of them, not {key!r}")
        super().__init__(
            *(tokenizer, max_length, pad_side, pad_to, pad_id, mask, truncate_side),
            key=first,
            pair_key=others[0] if others else None,
            pad_multiple=pad_multiple,
            pad_token=pad_token,
            no_special_tokens=not special_tokens,
            no_type_ids=bool(others) and not (mask and _tokenizers.gives_type_ids(tokenizer)),
        )


class Chat(_Tokens):
    """As `Text`, by the model's own template, with labels on what the assistant says.

    Args:
        key: The key of the messages. With `prompt` it is that of the answer, by default
            "completion".
        prompt: The key of a text or of messages that come first. Only what follows is learnt.
        add_generation_prompt: Makes prompts to sample from. They end where the assistant would
            begin, and have no labels.
        template: A Jinja file or a `tokenizer_config.json`, in place of the tokenizer's own.
    """

    def __init__(
        self,
        key: str | None = None,
        tokenizer: Any = None,
        prompt: str | None = None,
        *,
        max_length: int | None = None,
        pad_side: Side | None = None,
        pad_to: int | None = None,
        pad_id: int | None = None,
        mask: bool = True,
        pad_multiple: int | None = None,
        pad_token: str | None = None,
        truncate_side: Side | None = None,
        add_generation_prompt: bool = False,
        template: Path | None = None,
    ) -> None:
        if prompt is not None and key is None and not add_generation_prompt:
            key = "completion"
        super().__init__(
            *(tokenizer, max_length, pad_side, pad_to, pad_id, mask, truncate_side),
            key=key if prompt is None else prompt,
            pair_key=None if prompt is None else key,
            pad_multiple=pad_multiple,
            pad_token=pad_token,
            add_generation_prompt=add_generation_prompt,
            chat_template=template and anchored(template),
        )

    def _request(self) -> dict[str, Any]:
        request = super()._request()
        return {"chat_template": request["tokenizer"], **request}


class Label(Output):
    """A class, several classes, or a number to predict, as `open(..., label=)` gives it.

    Args:
        classes: The names of the classes, by label. The default is all that occur, in byte order,
            or for a validation split those of the training split beside it.
        label_type: What the label is, if not what its values suggest.
    """

    _kind = "label"

    def __init__(
        self,
        key: Keys = None,
        classes: Iterable[Any] | None = None,
        *,
        label_type: Literal["class", "float", "multi"] | None = None,
    ) -> None:
        super().__init__(keys=_as_list(key), classes=_words(classes), label_type=label_type)


def _shape(keys: Keys, is_ragged: bool = False) -> str | None:
    return "list" if is_ragged else None if isinstance(keys, str | None) else "vector"


class Numbers(Output):
    """Numbers: `[B]` of one key, and `[B, N]` of a list of keys or of a key that holds lists.

    Args:
        dtype: "f32" by default.
        fill_null: Stands for a null or a NaN, before scaling. Without it, a null is a bad sample.
        log1p: Gives ln(1 + x), which suits counts and prices.
        mean: With `std`, gives (x - mean) / std, after `log1p`. Each has one value for all keys,
            or one for each.
        ragged: Lets one key's lists differ in length, and pads them with 0.
        last: Keeps only so many values from the end of each such list.
        offsets: Gives the rows that far from the sample's own, as a new second axis.
    """

    _kind = "numbers"

    def __init__(
        self,
        keys: Keys = None,
        dtype: Any = None,
        *,
        fill_null: float | None = None,
        log1p: bool = False,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        ragged: bool = False,
        last: int | None = None,
        pad_side: Side | None = None,
        offsets: Iterable[int] | None = None,
    ) -> None:
        super().__init__(
            keys=_as_list(keys),
            offsets=_offsets(offsets),
            shape=_shape(keys, ragged),
            dtype=_dtype(dtype),
            fill_null=fill_null,
            log1p=log1p,
            mean=_as_list(mean),
            std=_as_list(std),
            last=last,
            pad_left=_is_one_of("pad_side", pad_side, "left", "right"),
        )


class Ids(Output):
    """Ids of categories, shaped as `Numbers` are. The lists under one key may differ in length.

    Args:
        hash_ids: Hashes each word or whole number to an id below this.
        vocabulary: A word's id is its position in this list. A word that is not in it gets the
            list's length. See `batchwell.vocabulary`.
        fill_null: The id of a null. A null list is then empty.
        last: Keeps only so many values from the end of each list.
        pad_id: Pads lists with this; -1 by default, since any other is the id of something.
        offsets: Gives the rows that far from the sample's own, as a new second axis.
    """

    _kind = "ids"

    def __init__(
        self,
        keys: Keys = None,
        dtype: Any = None,
        *,
        hash_ids: int | None = None,
        vocabulary: Iterable[Any] | None = None,
        fill_null: int | None = None,
        last: int | None = None,
        pad_id: int | None = None,
        pad_side: Side | None = None,
        offsets: Iterable[int] | None = None,
    ) -> None:
        super().__init__(
            keys=_as_list(keys),
            offsets=_offsets(offsets),
            shape=_shape(keys),
            dtype=_dtype(dtype),
            hash_ids=hash_ids,
            vocabulary=_words(vocabulary),
            fill_null=fill_null,
            last=last,
            pad_value=pad_id,
            pad_left=_is_one_of("pad_side", pad_side, "left", "right"),
        )


class Value(Output):
    """A value as it is stored: an array for numbers, and a list for strings, bytes or JSON.

    `"__key__"` is the sample's path, its key in a shard, or its file and its row.

    Args:
        content: What it is, if not what the first records suggest.
        offsets: Gives the rows that far from the sample's own, as a new second axis.
    """

    _kind = "value"

    def __init__(
        self,
        key: str | None = None,
        *,
        content: Literal["text", "bytes", "json"] | None = None,
        offsets: Iterable[int] | None = None,
    ) -> None:
        super().__init__(key=key, content=content, offsets=_offsets(offsets))
