"""Compare warpglass-cuobjdump with cuobjdump, flag by flag: what each prints, and the files that it writes.

    python benchmarks/cuobjdump_compare.py [--arch sm_90] [FILE...]

Without files, it builds our own kernels in several ways. `--arch` limits -sass, which is slow on a library.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from nvdisasm_compare import DATA, show

import warpglass
from warpglass.solver.vendor import find_tool

OURS = [sys.executable, "-c", "from warpglass.cli.cuobjdump import main; main()"]
TARGETS = ["-gencode=arch=compute_75,code=sm_75", "-gencode=arch=compute_120,code=[sm_120,compute_120]"]
BUILDS = {
    "plain.o": "-c",
    "debug.o": "-c -G",
    "lines.fatbin": "-fatbin -lineinfo --compress-mode=size",
    "rdc.a": "-lib -rdc=true",
}


def build(folder: Path) -> list[Path]:
    for name, flags in BUILDS.items():
        command = [find_tool("nvcc"), "-w", *TARGETS, *flags.split(), DATA / "tour.cu", "-o", folder / name]
        subprocess.run(command, check=True)
    return [folder / name for name in BUILDS]


def commands(path: Path, arch: str | None) -> list[str]:
    kernel = warpglass.load(path, arch=arch).kernels[-1]
    chosen = f"-arch {arch or kernel.arch}"
    return [
        *("", "-lelf", "-lptx", "-ptx", "-res-usage", "-xelf all", "-xptx all"),
        *(
            f"-lelf {chosen}",
            f"-ptx {chosen}",
            f"-xelf {kernel.arch}",
            f"-sass {chosen}" if arch else "-sass",
        ),
        *(f"-sass {chosen} -fun {kernel.name}", f"-res-usage -fun {kernel.name}"),
    ]


def outcome(program: list[str], flags: str, path: Path) -> tuple[str, dict[str, bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([*program, *flags.split(), path], cwd=folder, capture_output=True, check=False)
        return done.stdout.decode(), {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--arch")
    options = parser.parse_args()
    same = runs = lines = 0
    with tempfile.TemporaryDirectory() as folder:
        for path in map(Path.absolute, options.files or build(Path(folder))):
            for flags in commands(path, options.arch):
                expected = outcome([str(find_tool("cuobjdump"))], flags, path)
                got = outcome(OURS, flags, path)
                same, runs, lines = same + (got == expected), runs + 1, lines + expected[0].count("\n")
                if got != expected:
                    show(f"== {path.name} {flags}", expected[0], got[0])
    print(f"{same} of {runs} runs gave identical output and files; cuobjdump printed {lines:,} lines")
    return int(same < runs)


if __name__ == "__main__":
    sys.exit(main())
