import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TINY = {
    "inputs": [{"shape": [1, 8, 16, 16], "dtype": "int8"}],
    "nodes": [{"op": "conv", "channels": 24, "kernel": 3, "activation": "relu"}, {"op": "global_average_pool"}],
}


@pytest.fixture(scope="session")
def command():
    """Runs the `npusim` that was installed with the package."""
    program = shutil.which("npusim", path=Path(sys.executable).parent)
    assert program, "installing the package gives the command"
    return lambda *words: subprocess.run([program, *map(str, words)], capture_output=True, text=True, check=False)


@pytest.fixture(scope="session")
def command_json(command):
    return lambda *words: json.loads(command(*words, "--format", "json").stdout)


@pytest.fixture
def tiny():
    return TINY
