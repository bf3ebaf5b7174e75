"""Trains on two ranks with each trainer, stops, and resumes. Prints what each rank saw, as JSON.

python two_ranks.py FOLDER TRAINER KIND...
"""

import json
import multiprocessing
import os
import sys
from pathlib import Path

import batchwell as bw
import torch
from batchwell.torch import DataLoader, prepare

SAMPLES, BATCH_SIZE, EPOCHS = 24, 3, 3
STEPS = EPOCHS * SAMPLES // (2 * BATCH_SIZE)
ROWS = [{"features": torch.tensor([float(number)])} for number in range(SAMPLES)]


class Rows(torch.utils.data.IterableDataset):
    def __init__(self, rank, world_size):
        self.rows, self.place = ROWS[rank::world_size], 0

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        start, self.place = self.place % len(self), self.place % len(self)
        for row in self.rows[start:]:
            self.place += 1
            yield row

    def state_dict(self):
        return {"place": self.place}

    def load_state_dict(self, state):
        self.place = state["place"]


def write_rows(root):
    (root / "rows.csv").write_text("x\n" + "".join(f"{number}\n" for number in range(SAMPLES)))


def dataset(kind, shard=(0, 1)):
    if kind in ("native", "stream"):
        return bw.open("../rows.csv", access="stream" if kind == "stream" else "dataset")
    return Rows(*shard) if kind == "iterable" else ROWS


def loader_of(kind, shard=(0, 1)):
    order = {} if kind == "iterable" else {"shuffle": True}
    if kind == "sampler":
        order = {"sampler": torch.utils.data.WeightedRandomSampler([1] * SAMPLES, SAMPLES, False)}
    return DataLoader(dataset(kind, shard), BATCH_SIZE, num_workers=1, **order)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.zeros(())), []

    def forward(self, features):
        self.seen.append(features.flatten().int().tolist())
        return {"loss": self.weight * features.sum()}


def loop(loader, model, steps, save):
    while len(model.seen) < steps:
        for batch in loader:
            model(**batch)
            if len(model.seen) == steps:
                return save()


def with_lightning(kind, rank, model, done, steps):
    import lightning

    class Module(lightning.LightningModule):
        def training_step(self, batch):
            return self.model(**batch)["loss"]

        def on_train_batch_end(self, *_):
            self.trainer.save_checkpoint("place.ckpt")

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0)

    module = Module()
    module.model = model
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", max_steps=done + steps, **quiet
    )
    trainer.fit(module, loader_of(kind, (rank, 2)), ckpt_path="place.ckpt" if done else None)
    assert isinstance(trainer.train_dataloader, DataLoader)


def with_fabric(kind, rank, model, done, steps):
    import lightning

    fabric = lightning.Fabric(accelerator="cpu", devices=2, strategy="ddp")
    fabric.launch()
    loader, path = fabric.setup_dataloaders(loader_of(kind, (rank, 2))), f"place-{rank}.pt"
    if done:
        loader.load_state_dict(torch.load(path))
    loop(loader, model, steps, lambda: torch.save(loader.state_dict(), path))


def with_accelerate(kind, rank, model, done, steps):
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    loader = prepare(accelerator, loader_of(kind))
    assert isinstance(loader.base_dataloader, DataLoader)
    if done:
        accelerator.load_state("state")
    loop(loader, model, steps, lambda: accelerator.save_state("state"))


def with_trainer(kind, rank, model, done, steps):
    import transformers
    from batchwell.transformers import TrainerMixin

    class Trainer(TrainerMixin, transformers.Trainer):
        def _get_train_sampler(self, own=None):
            return loader_of(kind).sampler if kind == "sampler" else super()._get_train_sampler(own)

    arguments = transformers.TrainingArguments(
        "out",
        max_steps=done + steps,
        per_device_train_batch_size=BATCH_SIZE,
        dataloader_num_workers=1,
        dataloader_pin_memory=False,
        use_cpu=True,
        report_to="none",
        disable_tqdm=True,
    )
    trainer = Trainer(model, arguments, train_dataset=dataset(kind))
    trainer.train(resume_from_checkpoint=bool(done) or None)
    assert isinstance(trainer.callback_handler.train_dataloader.base_dataloader, DataLoader)


def run_rank(trainer, kind, rank, done, steps):
    ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
    launcher = {"GROUP_RANK": 0, "TORCHELASTIC_RUN_ID": "test", "MASTER_ADDR": "127.0.0.1"}
    os.environ.update({name: str(value) for name, value in {**ranks, **launcher}.items()})
    os.dup2(2, 1)
    meeting = Path(f"meeting-{done}").absolute().as_uri()
    torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = Model()
    globals()[f"with_{trainer}"](kind, rank, model, done, steps)
    with open(f"seen-{rank}.jsonl", "a") as log:
        log.writelines(f"{batch}\n" for batch in model.seen)
    torch.distributed.barrier()


def seen(folder, trainer, kind, stops):
    """The batches of each rank, in a run that starts anew after each stop."""
    folder.mkdir()
    os.chdir(folder)
    for done, stop in zip([0, *stops], [*stops, STEPS], strict=True):
        start = multiprocessing.get_context("fork").Process
        ranks = [
            start(target=run_rank, args=(trainer, kind, rank, done, stop - done)) for rank in (0, 1)
        ]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join(120)
            rank.kill()
        assert [rank.exitcode for rank in ranks] == [0, 0], kind
    logs = (Path(f"seen-{rank}.jsonl").read_text().splitlines() for rank in (0, 1))
    return [list(map(json.loads, log)) for log in logs]


if __name__ == "__main__":
    root, trainer = Path(sys.argv[1]), sys.argv[2]
    # Once, and not in each rank.
    __import__("lightning" if trainer in ("lightning", "fabric") else "transformers.trainer")
    write_rows(root)
    runs = {kind: {} for kind in sys.argv[3:]}
    for kind in runs:
        for name, stops in {"whole": [], "resumed": [4, 6]}.items():
            runs[kind][name] = seen(root / f"{kind}-{name}", trainer, kind, stops)
    print(json.dumps(runs))
