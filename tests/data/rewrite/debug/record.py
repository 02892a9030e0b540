"""Builds cubins.tar.xz from the sources in this folder.

    python tests/data/rewrite/debug/record.py PTXAS_12

PTXAS_12 is the ptxas of CUDA 12.9 (PyPI: nvidia-cuda-nvcc-cu12), which writes the older ABI.
"""

import io
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from warpglass.solver.vendor import find_tool

HERE = Path(__file__).parent.absolute()
BUILDS = {"plain": "", "lineinfo": "-lineinfo", "G": "-G"}


def build(folder: Path, old_ptxas: str) -> None:
    def run(tool: str, arguments: str) -> None:
        program = old_ptxas if tool == "old" else find_tool(tool)
        subprocess.run([program, *arguments.split()], cwd=folder, check=True)

    for sm in (86, 90, 120):
        for name, flag in BUILDS.items():
            arch, stem = f"-arch=sm_{sm}", f"{name}.sm_{sm}"
            run("nvcc", f"{arch} {flag} -cubin scopes.cu -o {stem}.cubin")
            if name == "plain":
                continue
            run("nvcc", f"{arch} {flag} -rdc=true -cubin scopes.cu -o rdc.{stem}.cubin")
            run("nvcc", f"{arch} {flag} -rdc=true -cubin outside.cu -o outside.{stem}.cubin")
            run("nvlink", f"{arch} outside.{stem}.cubin rdc.{stem}.cubin -o linked.{stem}.cubin")
            if sm < 100:
                run("nvcc", f"{arch} {flag} -ptx scopes.cu")
                ptx = folder / "scopes.ptx"
                ptx.write_text(re.sub(r"(?m)^\.version .*", ".version 8.8", ptx.read_text()))
                run("old", f"{arch} {flag.lower()} scopes.ptx -o old.{stem}.cubin")
    run("ptxas", "-arch=sm_86 -g lists.ptx -o lists.sm_86.cubin")
    run("ptxas", "-arch=sm_90 -g -c lists.ptx -o rdc.lists.sm_90.cubin")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, tarfile.open(HERE / "cubins.tar.xz", "w:xz") as archive:
        for source in ("scopes.cu", "outside.cu", "lists.ptx"):
            shutil.copy(HERE / source, name)
        build(Path(name), sys.argv[1])
        for path in sorted(Path(name).glob("*.cubin")):
            member = tarfile.TarInfo(path.stem)
            member.size = path.stat().st_size
            archive.addfile(member, io.BytesIO(path.read_bytes()))


if __name__ == "__main__":
    main()
