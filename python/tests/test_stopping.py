"""Ctrl-C, exits and forks, for native sources."""

import os
import signal
import time

from support import PATIENCE, run, started


def test_ctrl_c_ends_a_wait_and_the_pass_goes_on():
    script = """
        import batchwell as bw
        loader = bw.Loader(bw.open("synthetic", samples=4, size=4, delay_ms=1000), 2, threads=1)
        batches = iter(loader)
        try:
            print("waiting")
            next(batches)
        except KeyboardInterrupt:
            print("heard after", loader.stats().batches)
        print([batch.indices.tolist() for batch in batches])
    """
    with started(script) as process:
        process.stdout.readline()
        time.sleep(0.2)
        os.killpg(process.pid, signal.SIGINT)
        output, _ = process.communicate(timeout=PATIENCE)
    assert output == "heard after 0\n[[0, 1], [2, 3]]\n"


def test_the_process_exits_with_passes_live_and_stuck():
    script = """
        import threading, time, batchwell as bw
        stuck = bw.Loader(bw.open("synthetic", size=4, delay_ms=1e6))
        busy = bw.Loader(bw.open("synthetic", samples=10**9, size=4))
        for loader in (stuck, busy):
            threading.Thread(target=lambda loader=loader: all(loader), daemon=True).start()
        live = iter(bw.Loader(bw.open("synthetic", size=64)))
        kept = next(live)
        time.sleep(0.2)
        print("leaving")
    """
    assert run(script) == "leaving"


def test_a_loader_works_after_a_fork_and_a_live_pass_says_why_not():
    script = """
        import os, sys, batchwell as bw
        loader = bw.Loader({"x": list(range(1000))}, 10, shuffle=True)
        expected = [batch["x"].tolist() for batch in loader.epoch(3)]
        live = iter(loader)
        next(live)
        if os.fork() == 0:
            try:
                next(live)
            except ValueError as error:
                print("forked" in str(error))
            print([batch["x"].tolist() for batch in loader.epoch(3)] == expected)
            sys.exit()
        print(os.wait()[1], len(list(live)))
    """
    assert run(script) == "True\nTrue\n0 99"
