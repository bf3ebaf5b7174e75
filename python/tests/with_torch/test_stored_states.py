"""What each release stored still resumes exactly. If one of these fails, fix the code.

Each `stored/VERSION.json` was written by `python test_stored_states.py`, with that release.
"""

import json
import pathlib
import tempfile

import batchwell as bw
import pytest

torch = pytest.importorskip("torch")
from batchwell.torch import DataLoader  # noqa: E402
from batchwell.torch._accelerate import save_place  # noqa: E402

STORED = pathlib.Path(__file__).parent / "stored"
RELEASES = ["0.2.0", "0.3.0"]


def stored_by(release):
    return json.loads((STORED / f"{release}.json").read_text())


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
@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_state_gives_the_rest_of_its_epoch_and_the_next(tmp_path, name, release):
    stored = stored_by(release)[name]
    loader = make(name, tmp_path)
    loader.load_state_dict(stored["state"])
    assert [numbers(loader), numbers(loader)] == stored["epochs"]


def test_a_state_of_the_native_loader_resumes_in_a_data_loader(tmp_path):
    """`TrainerMixin` stored those."""
    stored = stored_by("0.2.0")["dataset"]
    loader = DataLoader(table(tmp_path, 0, 30), 4, shuffle=True)
    loader.load_state_dict(stored["state"])
    assert [numbers(loader), numbers(loader)] == stored["epochs"]


def with_fields(folder):
    rows = [{"id": "abc"[n], "x": n, "items": ["p", "q", "r"][: n + 1]} for n in range(3)]
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    fields = {
        "id": bw.Value("id"),
        "kind": bw.Label("id", classes=["c", "b", "a"]),
        "past": bw.Numbers("x", offsets=[-1, 0], mean=1, std=2),
        "items": bw.Ids("items", vocabulary=["q", "p"], last=2),
    }
    return bw.open(folder / "rows.jsonl", fields=fields)


def contents(source):
    (batch,) = bw.Loader(source, 3)
    return {name: own if isinstance(own, list) else own.tolist() for name, own in batch.items()}


@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_stored_spec_with_fields_gives_the_same_batch(tmp_path, monkeypatch, release):
    with_fields(tmp_path)
    monkeypatch.chdir(tmp_path)
    stored = stored_by(release)["fields"]
    assert contents(bw.from_spec(stored["spec"])) == stored["batch"]


def record(name, folder):
    loader = make(name, folder)
    numbers(loader)
    batches = iter(loader)
    next(batches), next(batches)
    state = loader.state_dict()
    return {"state": state, "epochs": [numbers(batches), numbers(loader)]}


def test_a_save_on_fewer_ranks_leaves_no_place_of_the_others(tmp_path):
    loader = DataLoader(range(8), batch_size=2)
    for world_size in (3, 2):
        for rank in range(world_size):
            save_place(loader, tmp_path, "place", rank, world_size)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["place_0.pt", "place_1.pt"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lines = [
            f"{json.dumps(name)}: {json.dumps(record(name, pathlib.Path(folder)))}"
            for name in LOADERS
        ]
        source = with_fields(pathlib.Path(folder))
        sample = json.dumps({"spec": source.spec, "batch": contents(source)})
        lines.append('"fields": ' + sample.replace(f"{folder}/", ""))
    (STORED / f"{bw.__version__}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
