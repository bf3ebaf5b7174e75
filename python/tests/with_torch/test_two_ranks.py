"""Under each trainer, two ranks share every epoch, and a resumed run gives the same batches."""

import json
from pathlib import Path

import pytest
from test_trainers import run
from two_ranks import EPOCHS, SAMPLES

KINDS = ["sampler", "iterable", "native", "stream"]


@pytest.mark.trainers
@pytest.mark.parametrize("trainer", ["lightning", "fabric", "accelerate", "trainer"])
def test_ranks_share_each_epoch_and_resume_exactly(tmp_path, trainer):
    assert_shared_and_resumed("two_ranks.py", tmp_path, trainer)


@pytest.mark.more_trainers
def test_on_ray(tmp_path):
    assert_shared_and_resumed("two_ranks_on_ray.py", tmp_path)


def assert_shared_and_resumed(script, *arguments):
    runs = json.loads(run(Path(__file__).with_name(script), *arguments, *KINDS))
    assert list(runs) == KINDS
    for kind, seen in runs.items():
        rows = [row for step in zip(*seen["whole"], strict=True) for batch in step for row in batch]
        epochs = [tuple(rows[first : first + SAMPLES]) for first in range(0, len(rows), SAMPLES)]
        assert [sorted(epoch) for epoch in epochs] == [list(range(SAMPLES))] * EPOCHS, kind
        assert len(set(epochs)) == (1 if kind == "iterable" else EPOCHS), kind
        assert seen["resumed"] == seen["whole"], kind
