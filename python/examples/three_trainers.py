"""Three stock models under transformers' `Trainer`. Each field has the name that its model takes.

python three_trainers.py
"""

from pathlib import Path
from typing import Any

import batchwell as bw
import toy_data
import toy_training
from batchwell.transformers import TrainerMixin
from transformers import (
    BertConfig,
    BertForMaskedLM,
    BertForSequenceClassification,
    DataCollatorForLanguageModeling,
    PreTrainedModel,
    Trainer,
    TrainingArguments,
    ViTConfig,
    ViTForImageClassification,
)


class BatchwellTrainer(TrainerMixin, Trainer):
    pass


def train(
    folder: Path, model: PreTrainedModel, source: bw.Source, collate_fn: Any = None
) -> list[float]:
    settings = TrainingArguments(
        str(folder),
        max_steps=60,
        per_device_train_batch_size=16,
        learning_rate=toy_training.LEARNING_RATE,
        lr_scheduler_type="constant",
        logging_steps=10,
        save_strategy="no",
        use_cpu=True,
        report_to="none",
    )
    trainer = BatchwellTrainer(model, settings, data_collator=collate_fn, train_dataset=source)
    trainer.train()
    return [line["loss"] for line in trainer.state.log_history if "loss" in line]


def classify_pictures(folder: Path) -> list[float]:
    fields = {"pixel_values": bw.Image(transform="train", size=32), "labels": bw.Label("folder")}
    source = bw.open(toy_data.pictures(folder, 160), fields=fields)
    classes = len(source.classes)
    config = ViTConfig(image_size=32, patch_size=8, num_labels=classes, **toy_training.TINY)
    return train(folder, ViTForImageClassification(config), source)


def classify_pairs(folder: Path) -> list[float]:
    tokenizer = toy_data.tokenizer()
    # Batches come padded, so this needs no collator.
    pair = bw.Text(("sentence1", "sentence2"), tokenizer, max_length=128)
    fields = {"input_ids": pair, "labels": bw.Label("label")}
    source = bw.open(toy_data.sentence_pairs(folder), fields=fields)
    classes = len(source.classes)
    config = BertConfig(vocab_size=len(tokenizer), num_labels=classes, **toy_training.TINY)
    return train(folder, BertForSequenceClassification(config), source)


def fill_in_masks(folder: Path) -> list[float]:
    tokenizer = toy_data.tokenizer()
    fields = {"input_ids": bw.Text("text", tokenizer, max_length=128)}
    source = bw.open(toy_data.sentences(folder), fields=fields)
    # The collator gets samples without padding. It pads them, hides some tokens, and adds labels.
    collate_fn = DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.3)
    config = BertConfig(vocab_size=len(tokenizer), **toy_training.TINY)
    return train(folder, BertForMaskedLM(config), source, collate_fn)


def main(folder: Path) -> list[list[float]]:
    return [classify_pictures(folder), classify_pairs(folder), fill_in_masks(folder)]


if __name__ == "__main__":
    toy_training.run(main)
