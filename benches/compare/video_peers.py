"""Times torchcodec or LeRobot in PyTorch's loader, for video.py.

video_peers.py exact|approximate|lerobot FOLDER
"""

import os
import random
import sys
from pathlib import Path
from typing import Any

import torch
from peers import Epoch, Indexed, report
from torchvision.transforms import v2

SAMPLES, EPOCHS = 160, 3


def clips(folder: Path, seek_mode: str) -> Indexed:
    from torchcodec.decoders import VideoDecoder

    paths, crop = sorted(folder.glob("*/*.mp4")), v2.RandomResizedCrop(224)

    def load(index: int) -> Any:
        decoder = VideoDecoder(paths[index], seek_mode=seek_mode, num_ffmpeg_threads=1)
        first = random.randrange(len(decoder) - 60)
        # With the channels last, as they are decoded, stacking is a plain copy.
        return crop(decoder.get_frames_in_range(first, first + 61, 4).data).permute(0, 2, 3, 1)

    return Indexed(len(paths), load)


def episodes(folder: Path) -> Any:
    os.environ["HF_HUB_OFFLINE"] = "1"
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset(
        "local/episodes",
        root=folder,
        delta_timestamps={"action": [step / 30 for step in range(50)]},
        image_transforms=v2.RandomResizedCrop(224),
        video_backend="torchcodec",
        return_uint8=True,
    )


def prepare(peer: str, folder: Path) -> Epoch:
    torch.set_num_threads(1)
    data = episodes(folder) if peer == "lerobot" else clips(folder, peer)
    sampler = torch.utils.data.RandomSampler(data, num_samples=SAMPLES)
    loader = torch.utils.data.DataLoader(
        data, 8, sampler=sampler, num_workers=2, persistent_workers=True
    )
    return lambda: (8 for _ in loader)


if __name__ == "__main__":
    report(lambda: prepare(sys.argv[1], Path(sys.argv[2])), EPOCHS)
