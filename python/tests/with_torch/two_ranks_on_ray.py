"""Reads each kind of dataset on two of Ray's workers, with a resume. Prints what each saw, as JSON.

python two_ranks_on_ray.py FOLDER KIND...
"""

import json
import os
import sys
from pathlib import Path

import ray
import ray.train.torch
import torch
import two_ranks
from batchwell.torch import DataLoader


def loader_of(kind, rank):
    data, size = two_ranks.dataset(kind, (rank, 2)), two_ranks.BATCH_SIZE
    order = {"shuffle": True, "shard": True} if kind != "iterable" else {}
    if kind == "sampler":
        order = {"sampler": torch.utils.data.DistributedSampler(data)}
    return DataLoader(data, size, num_workers=1, **order)


def work(config):
    os.chdir(config["folder"])
    rank, seen = ray.train.get_context().get_world_rank(), {}
    for kind in config["kinds"]:
        for name, stop in {"whole": None, "resumed": 6}.items():
            loader, model, epoch = loader_of(kind, rank), two_ranks.Model(), 0
            while epoch < two_ranks.EPOCHS:
                loader.set_epoch(epoch)
                for batch in ray.train.torch.prepare_data_loader(loader):
                    model(**batch)
                    if len(model.seen) == stop:
                        state, loader = loader.state_dict(), loader_of(kind, rank)
                        loader.load_state_dict(state)
                        break
                else:
                    epoch += 1
            seen.setdefault(kind, {})[name] = model.seen
    Path(f"seen-{rank}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    root, kinds = Path(sys.argv[1]), sys.argv[2:]
    two_ranks.write_rows(root)
    (folder := root / "work").mkdir()
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    ray.init(num_cpus=3, include_dashboard=False, runtime_env={"env_vars": {"PYTHONPATH": paths}})
    ray.train.torch.TorchTrainer(
        work,
        train_loop_config={"folder": folder, "kinds": kinds},
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(storage_path=str(root / "ray")),
    ).fit()
    ranks = [json.loads((folder / f"seen-{rank}.json").read_text()) for rank in (0, 1)]
    runs = {
        kind: {name: [own[kind][name] for own in ranks] for name in ranks[0][kind]}
        for kind in kinds
    }
    print(json.dumps(runs), file=output, flush=True)
