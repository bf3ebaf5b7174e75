"""Transformers' `Trainer`. Run it again with more steps, and it goes on from the very next batch.

python with_trainer.py FOLDER native STEPS
"""

import sys

import torch
import toy
from batchwell.transformers import TrainerMixin
from transformers import Trainer, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint


class BatchwellTrainer(TrainerMixin, Trainer):
    pass


if __name__ == "__main__":
    folder, kind = toy.arguments()
    data = toy.dataset(folder, kind)
    settings = TrainingArguments(
        str(folder),
        max_steps=int(sys.argv[3]),
        per_device_train_batch_size=8,
        per_device_eval_batch_size=7,
        gradient_accumulation_steps=2,
        dataloader_num_workers=2,
        label_names=["label"],
        save_steps=1,
        save_total_limit=1,
        use_cpu=True,
        report_to="none",
    )
    trainer = BatchwellTrainer(
        toy.Model(folder), settings, torch.utils.data.default_collate, train_dataset=data
    )
    trainer.train(resume_from_checkpoint=get_last_checkpoint(folder))
    print("predicted", trainer.predict(data).label_ids.tolist())
