"""The size of model and the training loop that the examples of `fields` share."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import batchwell as bw
import torch

# For a config of transformers, so that a step takes milliseconds on a CPU.
TINY = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
LEARNING_RATE = 3e-3


def train(
    model: torch.nn.Module, loader: bw.Loader, loss_of: Callable[[bw.Batch], torch.Tensor]
) -> list[float]:
    """Trains for one epoch, and gives the loss of each step."""
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE)
    losses = []
    for step, batch in enumerate(loader):
        loss = loss_of(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        print(f"step {step}: loss {losses[-1]:.3f}")
    return losses


def run(main: Callable[[Path], object]) -> None:
    """Gives an example a temporary folder for its data."""
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
