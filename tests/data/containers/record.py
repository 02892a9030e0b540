"""Builds the files in this folder from kernels.cu, and records what cuobjdump prints for them.

    python tests/data/containers/record.py PTXAS_12

PTXAS_12 is the ptxas of CUDA 12.9 (PyPI: nvidia-cuda-nvcc-cu12), which writes the older ABI.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from warpglass.solver.vendor import find_tool

HERE = Path(__file__).parent.absolute()
CASES = (
    *(
        f"-lelf -lptx {name}"
        for name in ("mixed.fatbin", "lz4.fatbin", "concat.fatbin", "old.fatbin", "lib.a")
    ),
    *(f"-ptx -res-usage {name}" for name in ("mixed.fatbin", "lz4.fatbin", "concat.fatbin", "lib.a")),
    *(f"-res-usage {name}" for name in ("sm_86.cubin", "rdc.cubin", "old.fatbin", "old50.cubin")),
    *(f"-lelf -arch {arch} mixed.fatbin" for arch in ("sm_90", "sm_90a", "sm_100f", "sm_103")),
    "--list-elf --gpu-architecture=sm_86 sm_86.cubin",
    "--dump-resource-usage --function saxpy,_Z5twicef rdc.cubin",
    "-arch sm_90 concat.fatbin",
    "-lelf linked.o",
    "-all -ptx -res-usage linked.o",
    "-sass sm_86.cubin",
    "-sass -arch sm_90 sm_86.cubin",
    "--dump-sass rdc.cubin",
    "-sass -fun saxpy,_Z5largec5LargePi sm_86.cubin",
    "-sass -fun $_ZN4demo7reverseIiEEvPT_i$_Z5twicef sm_86.cubin",
    "-sass mixed.fatbin",
    "-sass -fun saxpy mixed.fatbin",
    "-sass -arch=sm_90 concat.fatbin",
    "-sass -arch sm_90 old.fatbin",
    "-sass -arch sm_90 -fun saxpy old.fatbin",
    "-sass -res-usage lib.a",
    "-xelf all -xptx all mixed.fatbin",
    "-xelf all -xptx all lz4.fatbin",
    "-xelf all -xptx all concat.fatbin",
    "--extract-elf=sm_90,.1. -lelf mixed.fatbin",
    "-xelf all -xptx all lib.a",
    "-xelf all sm_86.cubin",
)


def run(command: str, folder: str = ".") -> str:
    return subprocess.run(command.split(), cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def images(*pairs: str) -> str:
    return " ".join("--image3=kind={},sm={},file={}".format(*pair.split(":")) for pair in pairs)


def build(ptxas_12: str) -> None:
    shutil.copy(HERE / "kernels.cu", ".")
    run("nvcc -cubin -arch=sm_86 kernels.cu -o sm_86.cubin")
    run("nvcc -cubin -arch=sm_90 -rdc=true kernels.cu -o rdc.cubin")
    small = "nvcc -DSAXPY_ONLY kernels.cu"
    codes = ("80,code=[sm_86,compute_80]", "90,code=sm_90", "90a,code=sm_90a", "100f,code=[sm_100f,sm_103]")
    run(f"{small} -fatbin -o mixed.fatbin " + " ".join(f"-gencode arch=compute_{code}" for code in codes))
    run(f"{small} -ptx -arch=compute_80 -o small.ptx")
    for arch in ("86", "90a"):
        run(f"ptxas -arch sm_{arch} small.ptx -o {arch}.cubin")
    some = images("elf:86:86.cubin", "elf:90a:90a.cubin", "ptx:80:small.ptx", "ptx:86:small.ptx")
    run(f"fatbinary --create lz4.fatbin --compress-all --compress-mode speed -g --cmdline=-O1 {some}")
    run(f"fatbinary --create concat.fatbin --compress-all --concat --ident kernels.cu {some}")

    old = re.sub(r"\.version .*\n\.target .*", ".version 7.8\n.target sm_50", Path("small.ptx").read_text())
    Path("old.ptx").write_text(old)
    for arch in ("50", "86", "90a"):
        run(f"{ptxas_12} -arch sm_{arch} old.ptx -o old{arch}.cubin")
    run("fatbinary --create old.fatbin " + images("elf:86:old86.cubin", "elf:90a:old90a.cubin"))

    run(f"{small} -c -arch=sm_86 -o plain.o")
    run(f"{small} -c -arch=sm_90 -rdc=true -o relocatable_device_code.o")
    # As a linked program has it, both before and after device linking. `nvcc -dlink` would record its paths.
    run("nvlink -arch sm_90 relocatable_device_code.o -o linked.cubin")
    run(f"fatbinary --create linked.fatbin --link {images('elf:90:linked.cubin')}")
    run("objcopy --add-section .nv_fatbin=linked.fatbin relocatable_device_code.o linked.o")
    Path("host.c").write_text("int host_only;\n")
    run("cc -c host.c")
    run("strip plain.o relocatable_device_code.o linked.o host.o")
    run("ar rcD lib.a plain.o host.o relocatable_device_code.o")
    for name in {case.split()[-1] for case in CASES}:
        shutil.copy(name, HERE)
    (HERE / "nvdisasm-hex.txt").write_text(run("nvdisasm -hex 90a.cubin"))


def record() -> None:
    """Each case is a line that starts with $$, a line on the files that it wrote, and its output."""
    text = ""
    for case in CASES:
        *flags, name = case.split()
        with tempfile.TemporaryDirectory() as folder:
            output = run(f"cuobjdump {' '.join(flags)} {HERE / name}", folder).replace(str(HERE), "FOLDER")
            files = {
                path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in Path(folder).iterdir()
            }
        text += f"$$ {case}\n{json.dumps(files, sort_keys=True)}\n{output}"
    (HERE / "cuobjdump.txt").write_text(text)


if __name__ == "__main__":
    os.environ["PATH"] = f"{find_tool('nvcc').parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        build(sys.argv[1])
        os.chdir(HERE)
    record()
