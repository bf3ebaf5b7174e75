import os
import shutil
import signal
import time
import traceback

import batchwell as bw
import psutil
import pytest
from batchwell.torch import DataLoader
from samples import WORKERS, Made, process_id, stuck_at_five
from support import PATIENCE, is_gone, run, started, wait_until
from torchvision import datasets, transforms


class Picky(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def failing(error):
    def make_sample(index):
        if index == 3:
            raise error()
        return index

    return Made(6, make_sample)


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize(
    ("kind", "arguments"), [(KeyError, ["why"]), (Picky, ["why", "not"]), (OSError, [5, "why"])]
)
def test_an_exception_keeps_its_type_and_traceback_and_the_pass_goes_on(workers, kind, arguments):
    batches = iter(DataLoader(failing(lambda: kind(*arguments)), 2, **workers))
    next(batches)
    with pytest.raises(kind, match="sample 3: why") as caught:
        next(batches)
    assert "in make_sample" in "".join(traceback.format_exception(caught.value))
    assert [batch.tolist() for batch in batches] == [[4, 5]]


@pytest.mark.parametrize("workers", WORKERS)
def test_stop_iteration_in_a_sample_does_not_end_the_epoch_in_silence(workers):
    with pytest.raises(RuntimeError, match="StopIteration.*sample 3"):
        list(DataLoader(failing(StopIteration), **workers))


@pytest.mark.parametrize("workers", WORKERS)
def test_bad_data_is_skipped_or_replaced_within_a_budget(workers):
    dataset = failing(ValueError)
    skipping = DataLoader(dataset, 3, on_error="skip", **workers)
    assert [batch.tolist() for batch in skipping] == [[0, 1, 2], [4, 5]]
    assert [str(error) for error in skipping.bad_samples()] == ["sample 3"]
    (batch,) = DataLoader(dataset, 6, on_error="replace", **workers)
    assert len(batch) == 6 and 3 not in batch
    with pytest.raises(bw.DataError, match="too many bad samples.*sample 3"):
        list(DataLoader(dataset, on_error="skip", error_budget=0, **workers))


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("kind", [KeyboardInterrupt, MemoryError, FileNotFoundError, TimeoutError])
def test_what_is_not_bad_data_is_never_skipped(workers, kind):
    with pytest.raises(kind):
        list(DataLoader(failing(kind), on_error="skip", **workers))


def test_a_bad_file_of_an_image_folder_is_named(pictures, tmp_path):
    root = shutil.copytree(pictures, tmp_path / "copy")
    (root / "bee" / "3.png").write_bytes((root / "bee" / "3.png").read_bytes()[:200])
    with pytest.raises(OSError, match=r"sample 11 \(.*bee/3.png\).*truncated"):
        list(DataLoader(datasets.ImageFolder(root, transforms.ToTensor()), num_workers=1))


def test_failures_around_the_samples_say_where():
    with pytest.raises(ZeroDivisionError, match="worker_init_fn"):
        list(DataLoader([0], num_workers=1, worker_init_fn=lambda worker: 1 / worker))
    with pytest.raises(RuntimeError, match="samples 0, 1: each element"):
        list(DataLoader([[0], [0, 1]], 2, num_workers=1))
    with pytest.raises(Exception, match="sending a batch"):
        list(DataLoader([0], num_workers=1, collate_fn=lambda _: lambda: 0))


def test_a_timeout_names_the_sample_and_ends_the_helpers():
    before = set(psutil.Process().children())
    with pytest.raises(bw.LoaderTimeout, match="sample 5 is stuck"):
        list(DataLoader(Made(9, stuck_at_five), num_workers=2, timeout=2))
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_helper_that_dies_is_an_error_while_another_is_stuck(number):
    def make(index):
        return os.kill(os.getpid(), number) if index == 6 else stuck_at_five(index)

    with pytest.raises(RuntimeError, match=f"{number.name}.*sample 6"):
        list(DataLoader(Made(9, make), num_workers=2))


def test_a_persistent_helper_that_died_is_an_error_once():
    loader = DataLoader(Made(2, process_id), num_workers=1, persistent_workers=True)
    helper = psutil.Process(int(list(loader)[0]))
    helper.kill()
    wait_until(lambda: is_gone(helper))
    with pytest.raises(RuntimeError, match="SIGKILL.*idle"):
        list(loader)
    assert len(list(loader)) == 2


def test_dropping_a_pass_leaves_no_process_thread_or_descriptor():
    def count():
        process = psutil.Process()
        return len(process.children()), process.num_fds()

    loader = DataLoader(Made(50, process_id), num_workers=2)
    list(loader)
    before, threads = count(), psutil.Process().num_threads()
    for _ in range(5):
        next(iter(loader))
    assert count() == before
    wait_until(lambda: psutil.Process().num_threads() <= threads)


def test_kill_9_of_the_trainer_leaves_no_process_or_shared_memory():
    script = """
        import re, time, torch
        from batchwell.torch import DataLoader
        from samples import Made

        def make(index):
            if index > 1:
                re.match("(a*)*b", "a" * 99)  # It never lets go of the GIL.
            return torch.ones(1 << 20)

        batches = iter(DataLoader(Made(9, make), num_workers=3))
        kept = next(batches)
        print("running")
        time.sleep(1000)
    """
    before = set(os.listdir("/dev/shm"))
    with started(script) as process:
        process.stdout.readline()
        helpers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert len(helpers) == 3
    wait_until(lambda: all(map(is_gone, helpers)))
    assert set(os.listdir("/dev/shm")) <= before


def test_ctrl_c_ends_a_wait_for_helpers_and_the_pass_goes_on(tmp_path):
    script = """
        import pathlib, sys, time
        from batchwell.torch import DataLoader
        from samples import Made

        heard = pathlib.Path(sys.argv[1])

        def make(index):
            time.sleep(1000 if index == 1 and not heard.exists() else 0)
            return index

        batches = iter(DataLoader(Made(4, make), num_workers=2))
        try:
            print(int(next(batches)))
            next(batches)
        except KeyboardInterrupt:
            heard.touch()
        print([int(batch) for batch in batches])
    """
    with started(script, tmp_path / "heard") as process:
        assert process.stdout.readline() == "0\n"
        time.sleep(0.2)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[0] == "[1, 2, 3]\n"


def test_the_process_forks_and_exits_with_stuck_helpers():
    script = """
        import os, sys
        from batchwell.torch import DataLoader
        from samples import Made, stuck_at_five

        live = [
            iter(DataLoader(Made(9, stuck_at_five), 2, num_workers=2, worker_type=kind))
            for kind in ("process", "thread")
        ]
        for batches in live:
            next(batches)
        if os.fork() == 0:
            print(len(list(DataLoader(range(4), num_workers=1))))
            sys.exit()
        print(os.wait()[1], [next(batches).tolist() for batches in live])
    """
    assert run(script) == "4\n0 [[2, 3], [2, 3]]"


def test_skipping_a_whole_batch_leaves_the_ranks_in_step():
    shards = [{"rank": 0, "world_size": 2}, {"rank": 1, "world_size": 2}, {}]
    loaders = [DataLoader(failing(ValueError), on_error="skip", **shard) for shard in shards]
    assert [len(list(loader)) for loader in loaders] == [3, 3, 5]


def test_a_failure_of_many_keys_at_once_is_not_lost():
    class Bulk(Made):
        def __getitems__(self, keys):
            raise ValueError("only in bulk")

    with pytest.raises(ValueError, match="samples 0, 1: only in bulk"):
        list(DataLoader(Bulk(2, int), 2, on_error="skip"))
