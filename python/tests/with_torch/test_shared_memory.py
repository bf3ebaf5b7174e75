"""A batch that came through shared memory stays as it is, and holds no more than its own bytes."""

import os
from pathlib import Path

import torch
from batchwell.torch import DataLoader
from samples import Made
from support import run

MB = 10**6


def shared_bytes():
    links = [link for link in Path("/proc/self/fd").iterdir() if link.exists()]
    files = [link.stat() for link in links if "memfd:batchwell" in os.readlink(link)]
    return sum({file.st_ino: 512 * file.st_blocks for file in files}.values())


def test_memory_follows_the_batches_down():
    sizes = [5 * MB] * 4 + [50_000] * 60
    loader = DataLoader(
        Made(64, lambda n: torch.ones(sizes[n])), num_workers=2, persistent_workers=True
    )
    before = shared_bytes()
    kept = [batch for number, batch in enumerate(loader) if 4 <= number < 8]
    assert shared_bytes() - before < 5 * MB
    assert all(batch.sum() == 50_000 for batch in kept)


def test_views_take_the_memory_of_what_they_look_at():
    row = torch.arange(50_000.0)
    views = [row.expand(400, -1), row.unfold(0, 1000, 1), *(row[n:] for n in range(200))]
    (came,) = DataLoader([views], None, num_workers=1)
    assert shared_bytes() < MB
    assert all(map(torch.equal, came, views))


def test_a_child_keeps_its_batch_and_limits_do_no_harm():
    script = """
        import os, resource, torch
        from batchwell.torch import DataLoader
        from samples import Made

        for limit in (resource.RLIMIT_AS, resource.RLIMIT_FSIZE):
            resource.setrlimit(limit, (32 << 30, 32 << 30))
        torch.set_num_threads(1)
        heard, told = os.pipe()
        for batch in DataLoader(Made(60, lambda n: torch.full((50_000,), n)), num_workers=2):
            if batch[0, 0] == 5 and os.fork() == 0:
                os.read(heard, 1)
                print(batch.unique().tolist(), flush=True)
                os._exit(0)
        os.write(told, b"x")
        os.wait()
    """
    assert run(script) == "[5]"
