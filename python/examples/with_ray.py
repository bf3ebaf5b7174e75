"""Ray Train, whose workers may be on many machines. Each reads its own share of the files.

RAY_USAGE_STATS_ENABLED=0 python with_ray.py FOLDER native
"""

from typing import Any

import ray
import ray.train.torch
import torch
import toy
from batchwell.torch import DataLoader


def train(config: dict[str, Any]) -> None:
    folder = config["folder"]
    # `prepare_data_loader` would replace a loader that is not sharded yet by one of PyTorch's.
    loader = DataLoader(
        toy.dataset(folder, config["kind"]), 8, shuffle=True, num_workers=2, shard=True
    )
    loader = ray.train.torch.prepare_data_loader(loader)
    model = ray.train.torch.prepare_model(toy.Model(folder))
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    for _ in range(3):
        for batch in loader:
            loss = model(**batch)["loss"]
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        ray.train.report({"loss": loss.item()})


if __name__ == "__main__":
    folder, kind = toy.arguments()
    ray.init(num_cpus=3, include_dashboard=False)
    ray.train.torch.TorchTrainer(
        train,
        train_loop_config={"folder": folder, "kind": kind},
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(storage_path=str(folder / "ray")),
    ).fit()
