"""Runs the examples, and reads what their models saw."""

import json
import os
import subprocess
import sys

import pytest
from support import CHECKOUT

SAMPLES, BATCH_SIZE = 96, 8
TORCHRUN = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--nproc-per-node", 2]
pytestmark = pytest.mark.parametrize("kind", ["native", "python"])


def run(*arguments):
    command = [CHECKOUT / ".ci" / "on-loopback", sys.executable, *arguments]
    examples = CHECKOUT / "python" / "examples"
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "RAY_USAGE_STATS_ENABLED": "0"}
    done = subprocess.run(
        list(map(str, command)), cwd=examples, env=environment, stdout=subprocess.PIPE, timeout=600
    )
    assert done.returncode == 0, done.stdout
    return done.stdout.decode()


def assert_three_whole_epochs_that_differ(folder, ranks):
    logs = [path.read_text().splitlines() for path in sorted(folder.glob("seen-*.jsonl"))]
    assert len(logs) == ranks
    seen = [n for step in zip(*logs, strict=True) for line in step for n in json.loads(line)]
    epochs = [tuple(seen[first : first + SAMPLES]) for first in range(0, len(seen), SAMPLES)]
    assert [sorted(epoch) for epoch in epochs] == [list(range(SAMPLES))] * 3
    assert len(set(epochs)) == 3


@pytest.mark.trainers
def test_a_plain_loop(tmp_path, kind):
    run("plain.py", tmp_path, kind)
    assert_three_whole_epochs_that_differ(tmp_path, 1)


@pytest.mark.trainers
def test_ddp(tmp_path, kind):
    run(*TORCHRUN, "ddp.py", tmp_path, kind)
    assert_three_whole_epochs_that_differ(tmp_path, 2)


@pytest.mark.parametrize(
    ("ranks", "stops"),
    [
        pytest.param(1, [17], marks=pytest.mark.trainers),
        pytest.param(2, [6, 8], marks=pytest.mark.more_trainers),
    ],
)
def test_lightning_with_resumes(tmp_path, kind, ranks, stops):
    for steps in [*stops, 3 * SAMPLES // (BATCH_SIZE * ranks)]:
        run("with_lightning.py", tmp_path, kind, steps, ranks)
    assert_three_whole_epochs_that_differ(tmp_path, ranks)


@pytest.mark.more_trainers
@pytest.mark.parametrize(("ranks", "stops"), [(1, [6, 8]), (2, [4])])
def test_transformers_with_resumes(tmp_path, kind, ranks, stops):
    launcher = TORCHRUN if ranks > 1 else []
    for steps in [*stops, 3 * SAMPLES // (2 * BATCH_SIZE * ranks)]:
        output = run(*launcher, "with_trainer.py", tmp_path, kind, steps)
    assert_three_whole_epochs_that_differ(tmp_path, ranks)
    labels = [int(number * 37 % SAMPLES > SAMPLES / 2) for number in range(SAMPLES)]
    assert f"{labels}" in output


@pytest.mark.more_trainers
def test_ray(tmp_path, kind):
    run("with_ray.py", tmp_path, kind)
    assert_three_whole_epochs_that_differ(tmp_path, 2)
