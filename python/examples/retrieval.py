"""Retrieval: an encoder learns to put a query near its positive, and far from other passages.

python retrieval.py
"""

from pathlib import Path

import batchwell as bw
import torch
import torch.nn.functional as F
import toy_data
import toy_training
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

TEMPERATURE = 0.05


def load(triplets: Path, tokenizer: PreTrainedTokenizerFast) -> bw.Loader:
    # Each is padded to its own width, and brings a mask, such as `query_attention_mask`.
    fields = {
        "query": bw.Text("query", tokenizer, max_length=32),
        "positive": bw.Text("positive", tokenizer, max_length=256),
        "negative": bw.Text("negative", tokenizer, max_length=256),
    }
    return bw.Loader(bw.open(triplets, fields=fields), batch_size=8, shuffle=True, output="torch")


def embed(model: BertModel, batch: bw.Batch, name: str) -> torch.Tensor:
    """The direction of each text's tokens together, without its padding."""
    mask = batch[f"{name}_attention_mask"]
    tokens = model(batch[name], mask).last_hidden_state
    return F.normalize((tokens * mask[:, :, None]).sum(1))


def main(folder: Path) -> list[float]:
    tokenizer = toy_data.tokenizer()
    loader = load(toy_data.triplets(folder), tokenizer)
    model = BertModel(BertConfig(vocab_size=len(tokenizer), **toy_training.TINY))

    def loss_of(batch: bw.Batch) -> torch.Tensor:
        queries = embed(model, batch, "query")
        passages = torch.cat([embed(model, batch, "positive"), embed(model, batch, "negative")])
        # Query i must pick passage i, so the other rows' passages serve as negatives too.
        return F.cross_entropy(queries @ passages.T / TEMPERATURE, torch.arange(len(queries)))

    return toy_training.train(model, loader, loss_of)


if __name__ == "__main__":
    toy_training.run(main)
