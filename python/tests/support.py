import contextlib
import itertools
import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

CHECKOUT = Path(__file__).resolve().parents[2]
CLASSES = ["ant", "bee", "cat"]
# Only so that a hang fails.
PATIENCE = 120


def numbers(batches):
    """The first feature of each row."""
    return [int(row[0]) for batch in batches for row in batch["features"]]


def endless(loader):
    return itertools.chain.from_iterable(itertools.repeat(loader))


def stored(state):
    return json.loads(json.dumps(state))


@contextlib.contextmanager
def started(script, *arguments):
    """A Python process in a group of its own, as a shell would start it."""
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-u", "-c", prelude + textwrap.dedent(script), *map(str, arguments)]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        cwd=Path(__file__).parent,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def run(script, *arguments):
    with started(script, *arguments) as process:
        output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0
    return output.strip()


def wait_until(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def family_bytes():
    """The memory of this process and its helpers, in which shared pages count once."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(process.memory_full_info().pss for process in family)
