"""Lightning's `fit`. Run it again with more steps, and it goes on from the very next batch.

python with_lightning.py FOLDER native STEPS PROCESSES
"""

import sys
from typing import Any

import lightning
import torch
import toy
from batchwell.torch import DataLoader
from lightning.pytorch.callbacks import ModelCheckpoint


class Classifier(lightning.LightningModule):
    def __init__(self, model: toy.Model) -> None:
        super().__init__()
        self.model = model

    def training_step(self, batch: Any) -> Any:
        return self.model(**batch)["loss"]

    def validation_step(self, batch: Any) -> None:
        self.log("loss", self.model(**batch)["loss"], batch_size=8, sync_dist=True)

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD(self.parameters(), lr=1.0)


if __name__ == "__main__":
    folder, kind = toy.arguments()
    data, last = toy.dataset(folder, kind), folder / "last.ckpt"
    trainer = lightning.Trainer(
        max_steps=int(sys.argv[3]),
        devices=int(sys.argv[4]),
        accelerator="cpu",
        callbacks=ModelCheckpoint(
            folder, "last", every_n_train_steps=1, enable_version_counter=False
        ),
        logger=False,
    )
    trainer.fit(
        Classifier(toy.Model(folder)),
        DataLoader(data, batch_size=8, shuffle=True, num_workers=2),
        DataLoader(data, batch_size=8, num_workers=1),
        ckpt_path=last if last.exists() else None,
    )
