import multiprocessing
import os
import tempfile

import numpy as np
import pytest
from PIL import Image
from records import write_words
from support import CLASSES


def pytest_configure(config):
    # The tests' datasets are closures, which Python 3.14's default cannot pickle.
    multiprocessing.set_start_method("fork", force=True)
    # Hugging Face's libraries read these when they are imported.
    home = tempfile.TemporaryDirectory()
    config.add_cleanup(home.cleanup)
    os.environ.update(HF_HOME=home.name, HF_ASSETS_CACHE=home.name, HF_HUB_OFFLINE="1")


def pytest_collection_modifyitems(config, items):
    """A test that needs more than the package runs only if `-m` asks for it."""
    if config.option.markexpr:
        return
    for item in items:
        for name in ("program", "templates", "ray", "trainers", "more_trainers"):
            if item.get_closest_marker(name):
                item.add_marker(pytest.mark.skip(reason=f"ask for it with -m {name}"))


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Three class folders of eight smooth pictures, of many sizes."""
    root, random = tmp_path_factory.mktemp("pictures"), np.random.default_rng(1)
    for name in CLASSES:
        (root / name).mkdir()
        for number in range(8):
            coarse = Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8))
            size = tuple(random.integers(40, 90, 2).tolist())
            coarse.resize(size, Image.Resampling.BICUBIC).save(root / name / f"{number}.png")
    return root


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """CSV files of uneven size, whose first column counts from 0 to 999."""
    root, first = tmp_path_factory.mktemp("tables"), 0
    for part, rows in enumerate([1, 600, 99, 300]):
        lines = (f"{number},{number % 50},{number % 2}\n" for number in range(first, first + rows))
        (root / f"{part}.csv").write_text("number,user,label\n" + "".join(lines))
        first += rows
    return root


@pytest.fixture(scope="session")
def words(tmp_path_factory):
    """The file of a tokenizer that has an id for each word of `records`."""
    return write_words(tmp_path_factory.mktemp("words"))
