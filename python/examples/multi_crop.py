"""DINO's multi-crop: two large views and eight small ones of each picture, which is decoded once.

python multi_crop.py
"""

import copy
from pathlib import Path

import batchwell as bw
import torch
import torch.nn.functional as F
import toy_data
import toy_training
from transformers import ViTConfig, ViTForImageClassification

# No labels are used. The student learns to spread each view over these as the teacher does.
PROTOTYPES = 64


def view(side: int, area: tuple[float, float], blur: float, solarize: float = 0) -> bw.Transform:
    """DINO's recipe. `blur` and `solarize` are probabilities."""
    steps = bw.Transform().interpolation("bicubic").random_resized_crop(side, area=area)
    steps = steps.horizontal_flip().sometimes(0.8, bw.Transform().color_jitter(0.4, 0.4, 0.2, 0.1))
    steps = steps.random_grayscale(0.2).sometimes(blur, bw.Transform().gaussian_blur(9))
    return steps.random_solarize(128, solarize).normalize(bw.IMAGENET_MEAN, bw.IMAGENET_STD)


def load(pictures: Path) -> bw.Loader:
    # The large views have different recipes, so each is a field. The small ones share theirs.
    fields = {
        "first": bw.Image(transform=view(224, (0.4, 1.0), blur=1.0)),
        "second": bw.Image(transform=view(224, (0.4, 1.0), blur=0.1, solarize=0.2)),
        "small": bw.Image(transform=view(96, (0.05, 0.4), blur=0.5), views=8),
    }
    return bw.Loader(bw.open(pictures, fields=fields), batch_size=4, shuffle=True, output="torch")


def scores(model: ViTForImageClassification, views: torch.Tensor) -> torch.Tensor:
    """Turns `[B, views, C, H, W]` into `[B, views, PROTOTYPES]`."""
    logits = model(views.flatten(0, 1), interpolate_pos_encoding=True).logits
    return logits.unflatten(0, views.shape[:2])


def main(folder: Path) -> list[float]:
    loader = load(toy_data.pictures(folder, 16))
    config = ViTConfig(patch_size=32, num_labels=PROTOTYPES, **toy_training.TINY)
    student = ViTForImageClassification(config)
    teacher = copy.deepcopy(student).requires_grad_(False)
    centre = torch.zeros(PROTOTYPES)

    def loss_of(batch: bw.Batch) -> torch.Tensor:
        # The teacher is a slow average of the student, and sees only the large views.
        for slow, fast in zip(teacher.parameters(), student.parameters(), strict=True):
            slow.lerp_(fast.detach(), 0.004)
        large = torch.stack([batch["first"], batch["second"]], 1)
        taught = scores(teacher, large)
        # Without the centre, one prototype could win for every picture.
        targets = F.softmax((taught - centre) / 0.04, -1)
        centre.lerp_(taught.mean((0, 1)), 0.1)
        guesses = torch.cat([scores(student, large), scores(student, batch["small"])], 1)
        # Each large view teaches the nine others.
        losses = -targets @ F.log_softmax(guesses / 0.1, -1).transpose(1, 2)
        return losses[:, ~torch.eye(2, 10, dtype=torch.bool)].mean()

    return toy_training.train(student, loader, loss_of)


if __name__ == "__main__":
    toy_training.run(main)
