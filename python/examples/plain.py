"""A plain training loop.

python plain.py FOLDER native
"""

import torch
import toy
from batchwell.torch import DataLoader

if __name__ == "__main__":
    folder, kind = toy.arguments()
    loader = DataLoader(toy.dataset(folder, kind), batch_size=8, shuffle=True, num_workers=2)
    model = toy.Model(folder)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    for epoch in range(3):
        for batch in loader:
            loss = model(**batch)["loss"]
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")
