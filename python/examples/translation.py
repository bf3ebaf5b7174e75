"""Translation with T5, from a Hugging Face `Dataset`, which is read where it lies.

python translation.py
"""

from pathlib import Path

import batchwell as bw
import toy_data
import toy_training
from datasets import Dataset
from transformers import PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration


def load(dataset: Dataset, tokenizer: PreTrainedTokenizerFast) -> bw.Loader:
    fields = {
        "input_ids": bw.Text("translation.en", tokenizer, max_length=128),
        # The loss leaves out -100, so a target that is padded with it needs no mask.
        "labels": bw.Text("translation.de", tokenizer, max_length=128, pad_id=-100, mask=False),
    }
    return bw.Loader(bw.open(dataset, fields=fields), batch_size=16, shuffle=True, output="torch")


def main(folder: Path) -> list[float]:
    tokenizer = toy_data.tokenizer()
    # These are Arrow files on disk, as `datasets.load_dataset` would leave them.
    Dataset.from_list(toy_data.translations()).save_to_disk(folder)
    loader = load(Dataset.load_from_disk(folder), tokenizer)
    size = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}
    model = T5ForConditionalGeneration(
        T5Config(vocab_size=len(tokenizer), decoder_start_token_id=tokenizer.pad_token_id, **size)
    )
    return toy_training.train(model, loader, lambda batch: model(**batch).loss)


if __name__ == "__main__":
    toy_training.run(main)
