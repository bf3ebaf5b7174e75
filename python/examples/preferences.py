"""Preference pairs: DPO teaches a language model to prefer one answer to another.

python preferences.py
"""

import copy
from pathlib import Path

import batchwell as bw
import torch
import torch.nn.functional as F
import toy_data
import toy_training
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

# The higher it is, the closer the model stays to where it began.
BETA = 0.1


def load(pairs: Path, tokenizer: PreTrainedTokenizerFast) -> bw.Loader:
    # Each brings its own mask and labels, such as `chosen_attention_mask` and `chosen_labels`.
    fields = {
        "chosen_input_ids": bw.Chat("chosen", tokenizer, prompt="prompt"),
        "rejected_input_ids": bw.Chat("rejected", tokenizer, prompt="prompt"),
    }
    return bw.Loader(bw.open(pairs, fields=fields), batch_size=16, shuffle=True, output="torch")


def log_probability(model: LlamaForCausalLM, batch: bw.Batch, side: str) -> torch.Tensor:
    """Of each answer alone: the prompt and the padding have the label -100, which adds nothing."""
    logits = model(batch[f"{side}_input_ids"], batch[f"{side}_attention_mask"]).logits
    next_tokens = batch[f"{side}_labels"][:, 1:]
    return -F.cross_entropy(logits[:, :-1].transpose(1, 2), next_tokens, reduction="none").sum(1)


def main(folder: Path) -> list[float]:
    tokenizer = toy_data.tokenizer()
    loader = load(toy_data.preferences(folder), tokenizer)
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **toy_training.TINY))
    reference = copy.deepcopy(model).requires_grad_(False)

    def loss_of(batch: bw.Batch) -> torch.Tensor:
        chosen, rejected = (
            log_probability(model, batch, side) - log_probability(reference, batch, side)
            for side in ("chosen", "rejected")
        )
        return -F.logsigmoid(BETA * (chosen - rejected)).mean()

    return toy_training.train(model, loader, loss_of)


if __name__ == "__main__":
    toy_training.run(main)
