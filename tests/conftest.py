import io
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest

from warpglass.cli.status import status_of
from warpglass.errors import Error
from warpglass.solver.vendor import find_tool

_MODULES = {"warpglass": "main", "warpglass-cuobjdump": "cuobjdump", "warpglass-nvdisasm": "nvdisasm"}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def samples():
    """Real data that others wrote, which is kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the samples are not beside this checkout")
    return folder


@pytest.fixture
def program(monkeypatch):
    """Runs one of the three programs in this process: `program("warpglass", "list", path)`."""

    def run(name, *arguments):
        invoke = import_module(f"warpglass.cli.{_MODULES[name]}").invoke
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", err)
            status = status_of(name, lambda: invoke([str(argument) for argument in arguments]))
        return Outcome(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

    return run


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Runs one of NVIDIA's or the host's tools in a new folder: `tool("nvcc -cubin", path)` is its output."""
    monkeypatch.chdir(tmp_path)

    def run(command, *paths):
        name, *arguments = command.split()
        try:
            path = find_tool(name)
        except Error as error:
            pytest.skip(str(error))
        return subprocess.run([path, *arguments, *paths], check=True, capture_output=True, text=True).stdout

    return run


@pytest.fixture
def nvdisasm():
    """For live comparisons. The recorded cases need none of NVIDIA's tools."""
    try:
        return find_tool("nvdisasm")
    except Error as error:
        pytest.skip(str(error))
