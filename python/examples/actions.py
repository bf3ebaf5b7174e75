"""Action recognition with VideoMAE, from class folders of videos.

python actions.py
"""

from pathlib import Path

import batchwell as bw
import toy_motion
import toy_training
from transformers import VideoMAEConfig, VideoMAEForVideoClassification


def load(videos: Path) -> bw.Loader:
    # The transform is random, so each clip also starts at a random frame.
    steps = bw.Transform().random_resized_crop(32, area=(0.9, 1.0)).horizontal_flip()
    fields = {
        "pixel_values": bw.Video(frames=4, stride=5, transform=steps, mask=False),
        "labels": bw.Label("folder"),
    }
    source = bw.open(videos, fields=fields, cache="100MB")
    return bw.Loader(source, batch_size=8, shuffle=True, output="torch")


def main(folder: Path) -> list[float]:
    loader = load(toy_motion.actions(folder))
    config = VideoMAEConfig(image_size=32, num_frames=4, tubelet_size=4, **toy_training.TINY)
    model = VideoMAEForVideoClassification(config)
    return toy_training.train(model, loader, lambda batch: model(**batch).loss)


if __name__ == "__main__":
    toy_training.run(main)
