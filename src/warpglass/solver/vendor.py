"""Finds NVIDIA's reference tools, for the solver, tests and benchmarks. The product never runs them."""

import os
import shutil
import sys
from pathlib import Path

from warpglass.errors import Error


def find_tool(name: str) -> Path:
    """The tool from the `dev` extra, whose version is pinned, or else the one on PATH."""
    folders = [str(folder) for entry in sys.path for folder in sorted(Path(entry).glob("nvidia/cu*/bin"))]
    found = shutil.which(name, path=os.pathsep.join(folders)) or shutil.which(name)
    if not found:
        raise Error(f"{name} was not found; install Warpglass with its dev extra, or put {name} on PATH")
    return Path(found)
