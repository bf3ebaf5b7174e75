"""Made-up data about coloured things, and a tokenizer for it, so that no example downloads."""

import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

# Each with its German.
COLOURS = {"red": "rot", "green": "grün", "blue": "blau", "yellow": "gelb"}
THINGS = {"hat": "der hut", "cup": "die tasse", "car": "das auto", "toy car": "das spielzeugauto"}
OTHER_WORDS = "a the it is ist not what colour ? i do know"

CHAT_TEMPLATE = """
{%- for message in messages -%}
    <{{ message.role }}>
    {%- if message.content is string -%}
        {{ message.content }}
    {%- else -%}
        {%- for part in message.content -%}
            {{ "<image>" if part.type == "image" else part.text }}
        {%- endfor -%}
    {%- endif -%}
    <end>
{%- endfor -%}
{%- if add_generation_prompt -%}<assistant>{%- endif -%}
"""


def tokenizer() -> PreTrainedTokenizerFast:
    """It has a token for each word. A real job would call `AutoTokenizer.from_pretrained`."""
    special = "<pad> <end> <start> <unknown> <mask> <user> <assistant> <image>".split()
    words = " ".join([OTHER_WORDS, *COLOURS, *COLOURS.values(), *THINGS, *THINGS.values()]).split()
    ids = {word: number for number, word in enumerate([*special, *sorted(set(words))])}
    by_word = Tokenizer(models.WordLevel(ids, unk_token="<unknown>"))
    by_word.add_special_tokens(special)
    by_word.pre_tokenizer = pre_tokenizers.Whitespace()
    by_word.post_processor = processors.TemplateProcessing(
        single="<start> $A <end>",
        pair="<start> $A <end> $B:1 <end>:1",
        special_tokens=[(token, ids[token]) for token in ("<start>", "<end>")],
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=by_word,
        model_input_names=["input_ids", "token_type_ids", "attention_mask"],
        pad_token="<pad>",
        bos_token="<start>",
        eos_token="<end>",
        unk_token="<unknown>",
        mask_token="<mask>",
        chat_template=CHAT_TEMPLATE,
    )


def preferences(folder: Path) -> Path:
    """Questions, each with a helpful answer and a useless one."""
    records = (
        {
            "prompt": f"what colour is the {colour} {thing} ?",
            "chosen": f"it is {colour}",
            "rejected": "i do not know",
        }
        for colour, thing in _coloured_things(160)
    )
    return _write_lines(folder / "preferences.jsonl", records)


def translations() -> list[dict[str, Any]]:
    """English and German, nested as in the WMT datasets."""
    return [
        {
            "translation": {
                "en": f"the {thing} is {colour}",
                "de": f"{THINGS[thing]} ist {COLOURS[colour]}",
            }
        }
        for colour, thing in _coloured_things(160)
    ]


def triplets(folder: Path) -> Path:
    """Queries, each with a passage that fits and one that nearly does."""
    records = (
        {
            "query": f"a {colour} {thing}",
            "positive": f"the {thing} is {colour}",
            "negative": f"the {thing} is not {colour}",
        }
        for colour, thing in _coloured_things(160)
    )
    return _write_lines(folder / "triplets.jsonl", records)


def sentence_pairs(folder: Path) -> Path:
    """Whether one sentence follows from another, as in GLUE."""
    records = (
        {
            "sentence1": f"it is a {colour} {thing}",
            "sentence2": f"it {verb} {colour}",
            "label": label,
        }
        for colour, thing in _coloured_things(80)
        for verb, label in [("is", "entailment"), ("is not", "contradiction")]
    )
    return _write_lines(folder / "pairs.jsonl", records)


def sentences(folder: Path) -> Path:
    """A text file with a sentence on each line."""
    path = folder / "sentences.txt"
    path.write_text(
        "".join(f"the {thing} is {colour}\n" for colour, thing in _coloured_things(160))
    )
    return path


def visits(folder: Path) -> Path:
    """What each visitor of a shop looked at, and then bought. Each keeps to one colour."""
    draw = random.Random(0)
    records = (
        {
            "history": [f"{colour} {own}" for own in draw.choices([*THINGS], k=draw.randint(1, 9))],
            "bought": f"{colour} {thing}",
        }
        for colour, thing in _coloured_things(320)
    )
    return _write_lines(folder / "visits.jsonl", records)


def pictures(folder: Path, count: int, *, captions: bool = False) -> Path:
    """Wide, square and tall pictures, as in `red/7.jpg`. A caption is then `red/7.txt`."""
    root = folder / "pictures"
    for number, (colour, thing) in enumerate(_coloured_things(count)):
        path = root / colour / f"{number}.jpg"
        _draw(path, colour, number)
        if captions:
            path.with_suffix(".txt").write_text(f"a {colour} {thing}")
    return root


def picture_chats(folder: Path) -> Path:
    """Chats about a picture each, which they name by its path from their own folder."""
    records = []
    for number, (colour, thing) in enumerate(_coloured_things(64)):
        picture = f"pictures/{number}.jpg"
        _draw(folder / picture, colour, number)
        question = [{"type": "image"}, {"type": "text", "text": f"what colour is the {thing} ?"}]
        messages = [
            {"role": "user", "content": question},
            {"role": "assistant", "content": [{"type": "text", "text": f"it is {colour}"}]},
        ]
        records.append({"image": picture, "messages": messages})
    return _write_lines(folder / "chats.jsonl", records)


def _coloured_things(count: int) -> Iterator[tuple[str, str]]:
    draw = random.Random(0)
    for _ in range(count):
        yield draw.choice([*COLOURS]), draw.choice([*THINGS])


def _draw(path: Path, colour: str, number: int) -> None:
    width, height = [(80, 44), (60, 56), (48, 84)][number % 3]
    picture = Image.new("RGB", (width, height), "white")
    margin = number % 10
    ImageDraw.Draw(picture).ellipse((margin, margin, width - margin, height - margin), colour)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def _write_lines(path: Path, records: Iterable[dict[str, Any]]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
