"""Measures Warpglass's speed and memory beside cuobjdump, and holds each figure against its target.

    python benchmarks/speed.py FOLDER [--only library small rates memory] [--library nvjpeg curand cublas]

FOLDER holds NVIDIA's libraries; `make bench` fetches them. docs/performance.md gives the method.
It needs Linux. The exit status is 1 if a target was missed.
"""

import argparse
import os
import platform
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import warpglass
from warpglass.isa.instruction import WORD_BYTES
from warpglass.isa.layout import Address, Align, Code, Guard, Hex, Layout, Mnemonic, Operands, render
from warpglass.solver.vendor import find_tool

ARCH = "sm_90"
PROGRAMS = Path(sys.executable).parent
SMALL_CUBIN = Path(warpglass.__file__).parent / "example" / f"example.{ARCH}.cubin"
MEGABYTE = 1_000_000

# A command runs this many times, or fewer once its runs have taken this long.
RUNS, RUNS_SECONDS = 9, 10.0

NVIDIA_LAYOUT = Layout(
    *("        /*", Address(), "*/", Guard(19), Mnemonic(), Operands()),
    *(Align(), "/* 0x", Hex(0, 64), " */\n", Align(), "/* 0x", Hex(64, 128), " */\n"),
)
NVIDIA_LINE = re.compile(rb" +/\*[0-9a-f]{4,}\*/")

Command = list[str | Path]


class Figure(NamedTuple):
    name: str
    detail: str
    target: str = ""
    met: bool = True


class Timing(NamedTuple):
    wall_seconds: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.wall_seconds:7.3f} s ({self.cpu_seconds:.3f} s CPU)"


def library(folder: Path, name: str) -> Path:
    found = sorted(folder.glob(f"lib{name}.so*"))
    if not found:
        sys.exit(f"{folder} has no lib{name}.so; `make bench` fetches it")
    return found[0]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(command: Command, output: Path) -> Timing:
    # cuobjdump looks for nvdisasm on PATH.
    path = f"{find_tool('nvdisasm').parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    walls: list[float] = []
    cpus: list[float] = []
    while len(walls) < RUNS and sum(walls) < RUNS_SECONDS:
        with output.open("wb") as file:
            cpu, start = children_cpu_seconds(), time.perf_counter()
            done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, env=environment, check=False)
            walls.append(time.perf_counter() - start)
            cpus.append(children_cpu_seconds() - cpu)
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} gave status {done.returncode}: {done.stderr.decode()}")
    return Timing(statistics.median(walls), statistics.median(cpus))


def count_instructions(listing: Path) -> int:
    with listing.open("rb") as lines:
        return sum(1 for line in lines if NVIDIA_LINE.match(line))


def side_by_side(path: Path, least_ratio: int) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "listing.txt")
        flags: Command = ["-sass", "-arch", ARCH, path]
        vendor = time_command([find_tool("cuobjdump"), *flags], output)
        count = count_instructions(output)
        yield Figure(f"{path.name}: cuobjdump", f"{vendor}  {count:,} instructions")
        commands: dict[str, Command] = {
            "warpglass-cuobjdump": [PROGRAMS / "warpglass-cuobjdump", *flags],
            "warpglass dis": [PROGRAMS / "warpglass", "dis", "--arch", ARCH, path],
        }
        for name, command in commands.items():
            ours = time_command(command, output)
            if name == "warpglass dis":  # It also finds the cubins that cuobjdump passes over.
                printed = sum(map(len, functions(path))) // WORD_BYTES
            elif (printed := count_instructions(output)) != count:
                sys.exit(f"{name} printed {printed:,} instructions of {path.name}, not {count:,}")
            ratio = vendor.wall_seconds / ours.wall_seconds
            detail = f"{ours}  {printed:,} instructions  {ratio:.1f} times as fast"
            if printed != count:
                ratio *= printed / count
                detail += f", or {ratio:.1f} for each instruction"
            yield Figure(f"{path.name}: {name}", detail, f"{least_ratio} times", ratio >= least_ratio)


def functions(path: Path) -> list[bytes]:
    return [kernel.code for kernel in warpglass.load(path, arch=ARCH).kernels]


def rate(name: str, work: Callable[[], object], count: int, least: int) -> Figure:
    seconds = []
    for _ in range(3):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    per_second = count / statistics.median(seconds)
    return Figure(name, f"{per_second:,.0f} instructions a second a core", f"{least:,}", per_second >= least)


def rates(path: Path) -> Iterator[Figure]:
    codes = functions(path)
    count = sum(map(len, codes)) // WORD_BYTES

    def bulk() -> None:
        for code in codes:
            render([Code(code)], ARCH, NVIDIA_LAYOUT, len)

    def objects() -> None:
        for code in codes:
            warpglass.decode(code, ARCH)

    yield rate(f"{path.name}: bulk listing", bulk, count, 2_000_000)
    yield rate(f"{path.name}: Instruction objects", objects, count, 300_000)


def own_memory_bytes(pid: int) -> int:
    """Resident and swapped memory that no file backs; 0 once the process has ended."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", status, re.MULTILINE)))


def whole_library(path: Path) -> Iterator[Figure]:
    with tempfile.TemporaryFile() as messages:
        cpu, start, peak_bytes = children_cpu_seconds(), time.perf_counter(), 0
        command: Command = [PROGRAMS / "warpglass", "dis", path]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages) as process:
            while process.poll() is None:
                peak_bytes = max(peak_bytes, own_memory_bytes(process.pid))
                time.sleep(0.005)
        timing = Timing(time.perf_counter() - start, children_cpu_seconds() - cpu)
        messages.seek(0)
        lines = messages.read().decode().splitlines()
    name = f"{path.name}, every arch: warpglass dis"
    progress = sum(line.endswith("%)") for line in lines)
    # Two sm_75 cubins of cuBLASLt hold words that NVIDIA's tools print no line for, and that we mark.
    complaints = [line.rpartition(": ")[2] for line in lines if not line.endswith("%)")]
    whole = process.returncode in (0, 2) and all(each.endswith("look for .unknown") for each in complaints)
    detail = "  ".join([f"{timing}  {progress} progress lines", *complaints])
    yield Figure(name, detail, "every cubin, with progress", whole and progress > 0)
    detail = f"{peak_bytes / MEGABYTE:.0f} MB beyond the {path.stat().st_size / MEGABYTE:.0f} MB mapped file"
    yield Figure(name, detail, "under 500 MB", 0 < peak_bytes < 500 * MEGABYTE)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{model[1] if model else platform.machine()}, {cores} cores, Python {platform.python_version()}"


def main() -> int:
    groups = ["small", "library", "rates", "memory"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where NVIDIA's libraries are")
    parser.add_argument("--only", nargs="+", choices=groups, default=groups, help="what to measure")
    parser.add_argument("--library", nargs="+", default=["nvjpeg", "curand", "cublas"], metavar="NAME")
    options = parser.parse_args()

    def figures() -> Iterator[Figure]:
        if "small" in options.only:
            yield from side_by_side(SMALL_CUBIN, 2)
        for name in options.library:
            if "library" in options.only:
                yield from side_by_side(library(options.folder, name), 30)
            if "rates" in options.only:
                yield from rates(library(options.folder, name))
        if "memory" in options.only:
            yield from whole_library(library(options.folder, "cublasLt"))

    print(f"{machine()}; {ARCH} unless stated", flush=True)
    missed = 0
    for figure in figures():
        verdict = f"  [{'met' if figure.met else 'MISSED'}: {figure.target}]" if figure.target else ""
        print(f"{figure.name:47} {figure.detail}{verdict}", flush=True)
        missed += not figure.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
