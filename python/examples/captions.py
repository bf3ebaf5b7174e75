"""CLIP on pictures of many shapes, each with its caption in a `.txt` file beside it.

python captions.py
"""

from pathlib import Path

import batchwell as bw
import torch
import toy_data
import toy_training
from transformers import CLIPConfig, CLIPModel, PreTrainedTokenizerFast


def load(pictures: Path, tokenizer: PreTrainedTokenizerFast) -> bw.Loader:
    fields = {
        # A picture goes to the height and width nearest to its shape, so little is cropped away.
        "pixel_values": bw.Image(buckets=[(24, 40), (32, 32), (40, 24)]),
        "input_ids": bw.Text("txt", tokenizer, max_length=77),
    }
    source = bw.open(pictures, fields=fields)
    # A batch has one bucket. CLIP compares its rows, so a short one would teach little.
    return bw.Loader(source, batch_size=8, shuffle=True, drop_last=True, output="torch")


def main(folder: Path) -> list[float]:
    tokenizer = toy_data.tokenizer()
    loader = load(toy_data.pictures(folder, 150, captions=True), tokenizer)
    ends = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    config = CLIPConfig(
        text_config={"vocab_size": len(tokenizer), **ends, **toy_training.TINY},
        vision_config={"image_size": 32, "patch_size": 8, **toy_training.TINY},
        projection_dim=32,
    )
    model = CLIPModel(config)

    def loss_of(batch: bw.Batch) -> torch.Tensor:
        # The model's positions are for a square, and must be stretched to each bucket.
        return model(**batch, interpolate_pos_encoding=True, return_loss=True).loss

    return toy_training.train(model, loader, loss_of)


if __name__ == "__main__":
    toy_training.run(main)
