"""In place of `torch.utils.data.DataLoader`. This module needs PyTorch."""

from ._accelerate import prepare
from ._data_loader import DataLoader
from ._torchvision import from_torchvision

__all__ = ["DataLoader", "from_torchvision", "prepare"]
