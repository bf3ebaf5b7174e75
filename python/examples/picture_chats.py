"""Chats with pictures for LLaVA. Only its processor knows how many tokens stand for a picture.

So batchwell reads the chats and decodes the pictures, and `map` has workers run the processor.

python picture_chats.py
"""

from functools import partial
from pathlib import Path
from typing import Any

import batchwell as bw
import torch
import toy_data
import toy_training
from transformers import (
    CLIPImageProcessor,
    LlavaConfig,
    LlavaForConditionalGeneration,
    LlavaProcessor,
)

SIDE, PATCH = 32, 8


def encode(processor: LlavaProcessor, sample: dict[str, Any]) -> dict[str, Any]:
    # The template has written the special tokens already.
    text = processor.apply_chat_template(sample["messages"])
    encoded = processor(images=sample["image"], text=text, add_special_tokens=False)
    return {name: rows[0] for name, rows in encoded.items()}


def pad(processor: LlavaProcessor, samples: list[dict[str, Any]]) -> dict[str, Any]:
    pixels = torch.stack([sample.pop("pixel_values") for sample in samples])
    batch = processor.tokenizer.pad(samples, return_tensors="pt")
    # Neither the padding nor the picture's tokens are to be learnt.
    is_text = batch.attention_mask.bool() & (batch.input_ids != processor.image_token_id)
    return {**batch, "pixel_values": pixels, "labels": batch.input_ids.where(is_text, -100)}


def load(chats: Path, processor: LlavaProcessor) -> bw.Loader:
    # The pixels stay bytes, since the processor normalises them.
    picture = bw.Image("image", bw.Transform().fit(SIDE), dtype="u8")
    source = bw.open(chats, fields={"image": picture, "messages": bw.Value("messages")})
    encoded = source.map(partial(encode, processor))
    return bw.Loader(encoded, batch_size=8, shuffle=True, collate_fn=partial(pad, processor))


def main(folder: Path) -> list[float]:
    tokenizer = toy_data.tokenizer()
    # A real job would call `AutoProcessor.from_pretrained`.
    processor = LlavaProcessor(
        CLIPImageProcessor(size={"shortest_edge": SIDE}, crop_size=SIDE),
        tokenizer,
        patch_size=PATCH,
        chat_template=tokenizer.chat_template,
    )
    loader = load(toy_data.picture_chats(folder), processor)
    config = LlavaConfig(
        vision_config={"image_size": SIDE, "patch_size": PATCH, **toy_training.TINY},
        text_config={"vocab_size": len(tokenizer), **toy_training.TINY},
        image_token_index=processor.image_token_id,
        vision_feature_layer=-1,
    )
    model = LlavaForConditionalGeneration(config)
    return toy_training.train(model, loader, lambda batch: model(**batch).loss)


if __name__ == "__main__":
    toy_training.run(main)
