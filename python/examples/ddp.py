"""Several processes. With `shard=True`, the loader needs no sampler and no `set_epoch`.

torchrun --master-addr 127.0.0.1 --nproc-per-node 2 ddp.py FOLDER native
"""

import torch
import toy
from batchwell.torch import DataLoader

if __name__ == "__main__":
    folder, kind = toy.arguments()
    torch.distributed.init_process_group("gloo")
    loader = DataLoader(toy.dataset(folder, kind), 8, shuffle=True, num_workers=2, shard=True)
    model = torch.nn.parallel.DistributedDataParallel(toy.Model(folder))
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    for epoch in range(3):
        for batch in loader:
            loss = model(**batch)["loss"]
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")
    torch.distributed.destroy_process_group()
