"""Runs the tests of `batchwell.ray` in a network of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import CHECKOUT


@pytest.mark.ray
def test_the_loader_on_two_nodes():
    tests = Path(__file__).with_name("on_two_nodes.py")
    command = [CHECKOUT / ".ci" / "on-loopback", sys.executable, "-m", "pytest", "-q", tests]
    environment = {**os.environ, "RAY_USAGE_STATS_ENABLED": "0", "IS_ON_LOOPBACK": "1"}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, timeout=900)
    assert done.returncode == 0, done.stdout
