"""Runs the manual's Python samples, in a folder that has `train` in it."""

import re

import pytest
from support import CHECKOUT, run


@pytest.mark.parametrize(("page", "count"), [("README.md", 1), ("docs/python.md", 2)])
def test_the_samples_run(pictures, tmp_path, page, count):
    samples = re.findall(r"```python\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)
    assert len(samples) == count
    if any("import torch" in sample or "torchvision" in sample for sample in samples):
        pytest.importorskip("torchvision")
    (tmp_path / "train").symlink_to(pictures)
    script = "\n".join(["import os, sys; os.chdir(sys.argv[1])", *samples])
    assert re.search(r"\(24, 3, 224, 224\)|samples", run(script, tmp_path))
