"""The states that release 0.2.0 stored still resume exactly. If one of these fails, fix the code.

`stored/0.2.0.json` was written by `python test_stored_states.py`, with that release.
"""

import json
import pathlib
import tempfile

import batchwell as bw
import pytest

torch = pytest.importorskip("torch")
from batchwell.torch import DataLoader  # noqa: E402

STORED = pathlib.Path(__file__).parent / "stored" / "0.2.0.json"


class Counting(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(range(30))


def table(folder, first, count, **options):
    path = folder / f"{first}.csv"
    path.write_text("x\n" + "".join(f"{number}\n" for number in range(first, first + count)))
    return bw.open(path, **options)


def streams(folder):
    parts = [table(folder, 0, 8, access="stream"), table(folder, 100, 40, access="stream")]
    return bw.mix(parts, [0.5, 0.5])


SHUFFLED = {"batch_size": 4, "shuffle": True, "seed": 3}
LOADERS = {
    "dataset": lambda folder: bw.Loader(table(folder, 0, 30), **SHUFFLED),
    "short epochs": lambda folder: bw.Loader(table(folder, 0, 30), batches_per_epoch=4, **SHUFFLED),
    "stream": lambda folder: bw.Loader(table(folder, 0, 30, access="stream"), **SHUFFLED),
    "mix": lambda folder: bw.Loader(streams(folder), **SHUFFLED),
    "mix, not elastic": lambda folder: bw.Loader(streams(folder), elastic=False, **SHUFFLED),
    "mix with steps": lambda folder: bw.Loader(streams(folder), batches_per_epoch=5, **SHUFFLED),
    "DataLoader, native": lambda folder: DataLoader(table(folder, 0, 30), **SHUFFLED),
    "DataLoader, list": lambda _: DataLoader(list(range(30)), **SHUFFLED),
    "DataLoader, torch's seed": lambda _: DataLoader(list(range(30)), batch_size=4, shuffle=True),
    "DataLoader, sampler": lambda _: DataLoader(
        list(range(30)), batch_size=4, sampler=torch.utils.data.RandomSampler(range(30))
    ),
    "DataLoader, iterable": lambda _: DataLoader(Counting(), batch_size=4),
}


def numbers(batches):
    arrays = (batch["features"] if isinstance(batch, dict) else batch for batch in batches)
    return [int(number) for array in arrays for number in array.ravel()]


def make(name, folder):
    torch.manual_seed(11)
    return LOADERS[name](folder)


@pytest.mark.filterwarnings("ignore:this run goes on in the order of release 0.2.0")
@pytest.mark.parametrize("name", LOADERS)
def test_a_stored_state_gives_the_rest_of_its_epoch_and_the_next(tmp_path, name):
    stored = json.loads(STORED.read_text())[name]
    loader = make(name, tmp_path)
    loader.load_state_dict(stored["state"])
    assert [numbers(loader), numbers(loader)] == stored["epochs"]


def test_a_state_of_the_native_loader_resumes_in_a_data_loader(tmp_path):
    """`TrainerMixin` stored those."""
    stored = json.loads(STORED.read_text())["dataset"]
    loader = DataLoader(table(tmp_path, 0, 30), 4, shuffle=True)
    loader.load_state_dict(stored["state"])
    assert [numbers(loader), numbers(loader)] == stored["epochs"]


def record(name, folder):
    loader = make(name, folder)
    numbers(loader)
    batches = iter(loader)
    next(batches), next(batches)
    state = loader.state_dict()
    return {"state": state, "epochs": [numbers(batches), numbers(loader)]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lines = [
            f"{json.dumps(name)}: {json.dumps(record(name, pathlib.Path(folder)))}"
            for name in LOADERS
        ]
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
