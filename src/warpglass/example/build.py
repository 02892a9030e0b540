"""Compiles the example again: `python -m warpglass.example.build`, with the dev extra installed."""

import re
import subprocess
import tempfile
from pathlib import Path

from warpglass.example import ARCHS, SOURCE, cubin_path
from warpglass.solver.vendor import find_tool

_FOLDER_OF_FILE = re.compile(r'^(\s*\.file\s+\d+\s+").*[/\\]', re.MULTILINE)


def compile_cubin(source: Path, arch: str) -> bytes:
    """A cubin with line information that names its source files without their folders."""
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = Path(folder, "code.ptx"), Path(folder, "code.cubin")
        options = ["-lineinfo", f"-arch={arch}"]
        # Without a density, nvcc turns every switch into a tree of comparisons.
        subprocess.run([find_tool("nvcc"), *options, "-jtd=50", "-ptx", source, "-o", ptx], check=True)
        ptx.write_text(_FOLDER_OF_FILE.sub(r"\1", ptx.read_text(encoding="utf-8")), encoding="utf-8")
        subprocess.run([find_tool("ptxas"), *options, ptx.name, "-o", cubin.name], check=True, cwd=folder)
        return cubin.read_bytes()


if __name__ == "__main__":
    for name in ARCHS:
        cubin_path(name).write_bytes(compile_cubin(SOURCE, name))
