"""A robot policy that sees two frames and predicts a chunk of actions, from a LeRobot dataset.

python robot_policy.py
"""

from pathlib import Path

import batchwell as bw
import torch
import toy_motion
import toy_training

CHUNK = 8


def load(dataset: Path) -> bw.Loader:
    # Offsets count rows, and stay within the episode.
    fields = {
        "frames": bw.Video(
            toy_motion.CAMERA, offsets=[-1, 0], transform=bw.Transform().resize(8, 8)
        ),
        "state": bw.Value("observation.state"),
        "action": bw.Value("action", offsets=range(CHUNK)),
    }
    return bw.Loader(bw.open(dataset, fields=fields), batch_size=8, shuffle=True, output="torch")


def main(folder: Path) -> list[float]:
    loader = load(toy_motion.robot(folder))
    policy = torch.nn.Linear(2 * 3 * 8 * 8 + 2, CHUNK * 2)

    def loss_of(batch: bw.Batch) -> torch.Tensor:
        seen = torch.cat([batch["frames"].flatten(1), batch["state"]], 1)
        errors = (policy(seen).unflatten(1, (CHUNK, 2)) - batch["action"]).abs()
        # Past the episode's end, the last action is only repeated.
        return errors[~batch["action_is_pad"]].mean()

    return toy_training.train(policy, loader, loss_of)


if __name__ == "__main__":
    toy_training.run(main)
