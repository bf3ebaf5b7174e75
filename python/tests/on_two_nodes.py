"""`batchwell.ray.Loader` on a cluster of two nodes. test_ray.py runs these."""

import itertools
import os
import pickle
import re
import shutil
import signal

import batchwell as bw
import batchwell.ray
import numpy as np
import pytest
import ray
from ray.cluster_utils import Cluster
from support import CHECKOUT, numbers, stored

SPREAD = {"scheduling_strategy": "SPREAD"}
STORE = {"object_store_memory": 100 << 20}


@pytest.fixture(scope="module", autouse=True)
def cluster():
    assert os.environ.get("IS_ON_LOOPBACK"), "Ray must not be started in an open network"
    head = {"num_cpus": 4, "include_dashboard": False, "node_ip_address": "127.0.0.1", **STORE}
    nodes = Cluster(initialize_head=True, head_node_args=head)
    nodes.add_node(num_cpus=4, node_ip_address="127.0.0.1", **STORE)
    ray.init(address=nodes.address, _node_ip_address="127.0.0.1", log_to_driver=False)
    yield nodes
    ray.shutdown()
    nodes.shutdown()


def remote(source, *arguments, **settings):
    return bw.ray.Loader(source, *arguments, **{"actor_options": SPREAD, **settings})


def contents(batches):
    return [
        ({name: np.asarray(own).tobytes() for name, own in batch.items()}, batch.indices.tolist())
        for batch in batches
    ]


def kill(loader, actor):
    process = ray.get(loader._actors.handles[actor].__ray_call__.remote(lambda _: os.getpid()))
    os.kill(process, signal.SIGKILL)


def first(count, batches):
    return list(itertools.islice(batches, count))


def test_a_dataset_gives_the_local_batches_and_states_through_a_kill(pictures):
    photos = bw.open(pictures, transform="train", size=32)
    local, far = bw.Loader(photos, 2, True, 5), remote(photos, 2, True, 5, workers=3)
    assert len(far) == len(local) == 12
    expected = [contents(local), contents(local)]
    assert contents(far) == expected[0]
    where = lambda _: ray.get_runtime_context().get_node_id()  # noqa: E731
    assert len({ray.get(own.__ray_call__.remote(where)) for own in far._actors.handles}) == 2

    batches = iter(far)
    begun = first(4, batches)
    begun[0]["image"][:] = begun[0]["image"]
    state = stored(far.state_dict())
    kill(far, 1)
    assert contents([*begun, *batches]) == expected[1]
    assert far.stats().batches == 24 and far.stats().threads == 3
    assert far.memory_plan().batch_bytes == local.memory_plan().batch_bytes

    for other in (local, pickle.loads(pickle.dumps(remote(photos, 2, True, 5, workers=2)))):
        other.load_state_dict(state)
        assert contents(other) == expected[1][4:]
    with pytest.raises(bw.CheckpointError, match="seed"):
        far.load_state_dict(state_of_seed(photos, 6))


def state_of_seed(photos, seed):
    loader = bw.Loader(photos, 2, True, seed)
    next(iter(loader))
    return loader.state_dict()


def test_a_stream_gives_each_row_once_through_kills_and_other_numbers_of_actors(tables):
    rows = bw.open(tables, label="label", access="stream")
    far = remote(rows, 16, True, workers=3)
    whole = numbers(far)
    assert sorted(whole) == list(range(1000))

    batches = far.epoch(0)
    begun = numbers(first(7, batches))
    state = stored(far.state_dict())
    kill(far, 0), kill(far, 2)
    assert begun + numbers(batches) == whole
    far.load_state_dict(state)
    assert begun + numbers(far) == whole
    far.close()

    for other in (remote(rows, 16, True, workers=2), bw.Loader(rows, 16, True)):
        other.load_state_dict(state)
        batches = iter(other)
        some = numbers(first(3, batches))
        if isinstance(other, bw.ray.Loader):
            kill(other, 1)
        assert sorted(begun + some + numbers(batches)) == list(range(1000))
        assert sorted(numbers(other)) == list(range(1000))


def test_a_stream_that_is_not_elastic_gives_the_local_batches(tables):
    rows, settings = bw.open(tables, access="stream"), {"shuffle": True, "elastic": False}
    assert contents(remote(rows, workers=2, **settings)) == contents(bw.Loader(rows, **settings))


def test_ranks_of_a_stream_take_equal_steps_and_go_on_from_epoch_to_epoch(tables):
    rows = bw.open(tables, label="label", access="stream")
    ranks = [remote(rows, 30, workers=2, rank=rank, world_size=2) for rank in (0, 1)]
    epochs = [list(loader) for loader in ranks]
    assert len(epochs[0]) == len(epochs[1]) == len(ranks[0])
    valid = [row[0] for own in epochs for batch in own for row in batch["features"][batch.valid]]
    assert sorted(valid) == list(range(1000))
    with pytest.raises(bw.CheckpointError, match="its own state"):
        ranks[1].load_state_dict(ranks[0].state_dict())
    del ranks

    short = remote(rows, 10, True, workers=2, batches_per_epoch=4)
    seen = numbers(short)
    kill(short, 0)
    seen += numbers(short) + numbers(short)
    assert len(seen) == len(set(seen)) == 120
    with pytest.raises(ValueError, match="multiple of workers=2"):
        remote(rows, workers=2, batches_per_epoch=5)


def test_bad_samples_errors_and_functions_are_as_they_are_locally(pictures, tmp_path):
    shutil.copytree(pictures, tmp_path / "all")
    (tmp_path / "all" / "bee" / "3.png").write_bytes(b"\x89PNG")
    photos = bw.open(tmp_path / "all", size=8)
    with pytest.raises(bw.DataError, match="3.png") as raised:
        list(remote(photos, 4, workers=1))
    assert raised.value.sample == 11

    def step(sample):
        return {
            "sum": sample["image"].sum() + np.random.random(),
            "half": 1 // int(sample["label"]),
        }

    settings = {"batch_size": 4, "on_error": "skip"}
    far = remote(photos.map(step), workers=2, **settings)
    assert contents(far) == contents(bw.Loader(photos.map(step), workers=0, **settings))
    assert sorted(type(own).__name__ for own in far.bad_samples()) == [
        "DataError",
        *["ZeroDivisionError"] * 8,
    ]
    with pytest.raises(bw.DataError, match="too many"):
        list(remote(photos, workers=1, error_budget=(0, 0.0), **settings))


def test_tensors_have_their_types(pictures):
    torch = pytest.importorskip("torch")
    photos = bw.open(pictures, size=8, dtype="bf16")
    (far,), (local,) = remote(photos, output="torch", workers=1), bw.Loader(photos, output="torch")
    assert far["image"].dtype == torch.bfloat16 and far["image"].equal(local["image"])


def test_it_waits_for_ever_neither_for_room_nor_for_a_sample_that_kills():
    source = bw.open("synthetic", samples=4, size=8)
    with pytest.raises(bw.LoaderTimeout, match="no room for actor 1"):
        list(remote(source, workers=1, threads=64, placement_timeout=1))
    with pytest.raises(RuntimeError, match="died 3 times"):
        list(remote(source.map(lambda _: os._exit(1)), workers=1))


def test_bad_files_are_told_of_even_if_a_collate_fn_makes_the_batch(pictures, tmp_path):
    (tmp_path / "good.png").write_bytes(next(pictures.glob("*/0.png")).read_bytes())
    (tmp_path / "bad.png").write_bytes(b"no picture")
    source = bw.open(tmp_path, fields={"image": bw.Image(size=8)})
    far = remote(source, 2, workers=1, collate_fn=len, on_error="skip")
    assert list(far) == [1]
    assert ["bad.png" in str(own) for own in far.bad_samples()] == [True]


def test_the_manuals_sample(pictures, capsys):
    page = (CHECKOUT / "docs/large-runs.md").read_text()
    (sample,) = (own for own in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "ray" in own)
    exec(sample.replace("/data/train", str(pictures)), {})
    assert "(24, 3, 224, 224)" in capsys.readouterr().out


def test_the_actors_of_a_lost_node_are_replaced(cluster):
    source = {"x": np.arange(400_000).reshape(20, -1)}
    far = remote(source, 1, True, workers=2)
    batches = iter(far)
    begun = first(3, batches)
    cluster.remove_node(next(iter(cluster.worker_nodes)))
    assert contents([*begun, *batches]) == contents(bw.Loader(source, 1, True))
