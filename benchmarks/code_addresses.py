"""Checks the search for code addresses that have no label, against evidence from the compiler.

    python benchmarks/code_addresses.py [--old-ptxas PATH]   our kernels, built twice with different padding
    python benchmarks/code_addresses.py --record --old-ptxas PATH   write the pairs that the tests replay
    python benchmarks/code_addresses.py libfoo.so ...        doubts and speed in a seeded sample of cubins

From sm_100 on, the second copy of the code has relocations where the first has bare numbers; in libraries
their counts are compared. Ends with status 1 on any disagreement.
"""

import argparse
import io
import random
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

import warpglass
from warpglass.containers import elf
from warpglass.containers.cubin import Cubin, Function
from warpglass.isa.decoding import decode, supported_archs
from warpglass.program.code_addresses import CodeAddresses, find_code_addresses
from warpglass.solver.vendor import find_tool

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from padded_builds import ARCHIVE, SOURCES, compare, pad

NAMES = ("addresses.cu", "calls.cu", "tables.ptx", "twins.ptx")
# The flags for nvcc, and for ptxas. "linked" goes through nvlink, and "old" through CUDA 12.9's ptxas.
BUILDS = {
    "plain": ("", ""),
    "O0": ("", "-O0"),
    "O1": ("", "-O1"),
    "lineinfo": ("-lineinfo", "-lineinfo"),
    "canary": ("", "--device-stack-protector true"),
    "G": ("-G", "-g"),
    "rdc": ("-rdc=true", "-c"),
    "linked": ("-rdc=true", "-c"),
    "old": ("", ""),
    "old-rdc": ("-rdc=true", "-c"),
}
RECORDED = [
    *product(NAMES[:3], ["plain"], [75, 86, 90, 120]),
    *product(NAMES[:3], ["O0"], [86]),
    *product(NAMES[2:], ["G", "rdc", "linked"], [86, 120]),
    ("addresses.cu", "linked", 86),
    ("calls.cu", "old", 80),
    ("tables.ptx", "old-rdc", 75),
]
LINKED, RETURN_ADDRESS = 2, 0x10008  # A type of ELF file, and of the second copy's relocations.
PTX_VERSION = "9.5"
OLD_PTXAS_SMS = {75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121}
ONLY_OLD_SMS = {101}


def run(*command: object) -> None:
    """In the sources' folder, so that assert() puts no path of this machine into a cubin."""
    subprocess.run([str(part) for part in command], check=True, capture_output=True, cwd=SOURCES)


class Builder:
    def __init__(self, folder: Path, old_ptxas: Path | None) -> None:
        self.folder, self.old_ptxas = folder, old_ptxas

    def ptx(self, name: str, flags: str, old: bool) -> str:
        path = SOURCES / name if name.endswith(".ptx") else self.folder / f"{name}{flags}.ptx"
        if not path.exists():
            run(find_tool("nvcc"), "-arch=compute_75", "-ptx", *flags.split(), name, "-o", path)
        # CUDA 12.9 reads PTX up to 8.8, which lacks volatile local memory and the newest archs.
        text = re.sub(r"(?m)^\.version .*", f".version {'8.8' if old else PTX_VERSION}", path.read_text())
        return text.replace(".volatile.local", ".local")

    def build(self, name: str, build: str, sm: int, more: bool) -> bytes:
        nvcc_flags, flags = BUILDS[build]
        source, output = self.folder / "padded.ptx", self.folder / "padded.cubin"
        old = build.startswith("old")
        source.write_text(pad(self.ptx(name, nvcc_flags, old), more))
        ptxas = self.old_ptxas if old else find_tool("ptxas")
        run(ptxas, f"-arch=sm_{sm}", *flags.split(), source, "-o", output)
        if build == "linked":
            unlinked = output.replace(self.folder / "unlinked.cubin")
            run(find_tool("nvlink"), f"-arch=sm_{sm}", unlinked, "-o", output)
        return output.read_bytes()

    def pair(self, name: str, build: str, sm: int) -> tuple[bytes, bytes]:
        return self.build(name, build, sm, False), self.build(name, build, sm, True)


def check_builds(builder: Builder, sms: set[int]) -> bool:
    agreed = True
    for build in BUILDS:
        counts: Counter[str] = Counter()
        old_sms = sms & OLD_PTXAS_SMS if builder.old_ptxas else set()
        for name, sm in product(NAMES, sorted(old_sms if build.startswith("old") else sms - ONLY_OLD_SMS)):
            pair = builder.pair(name, build, sm)
            moved, unaligned, faults = compare(*pair)
            counts.update(functions=len(Cubin(pair[0]).functions), unaligned=unaligned, moved=moved)
            counts.update(faults=len(faults))
            if faults:
                agreed = False
                print(f"  {name} {build} sm_{sm}: {faults[:4]}")
        print(f"{build:<10}", ", ".join(f"{number:,} {what}" for what, number in counts.items()), flush=True)
    return agreed


def record(builder: Builder) -> None:
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for name, build, sm in RECORDED:
            for number, data in enumerate(builder.pair(name, build, sm)):
                member = tarfile.TarInfo(f"{Path(name).stem}-{build}-{sm}/{number}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def second_copy_agrees(cubin: Cubin, function: Function, found: CodeAddresses) -> bool | None:
    """None where there is no second copy, or neither has an address. Its offsets are its own, so we count."""
    if cubin.section(f".nv.capmerc.text.{function.name}") is None or cubin.header.type != LINKED:
        return None

    def types(name: str) -> list[int]:
        table = cubin.section(f".nv.merc.rela.{name}.{function.name}")
        return [row[1] for row in elf.RELA_ROW.iter_unpack(table.data)] if table else []

    theirs = types("text").count(RETURN_ADDRESS), len(types("nv.constant.optimizer"))
    ours = sum(operand.kind == "place" for operand in found.operands.values()), len(found.slots)
    return ours == theirs if any(ours + theirs) else None


def check_library(path: Path, cubins: int) -> bool:
    images = [image for image in warpglass.load(path)._images if image.arch in supported_archs()]
    counts: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    searching = decoding = 0.0
    for image in random.Random(0).sample(images, min(cubins, len(images))):
        cubin = Cubin(image.read())
        for function in cubin.functions:
            start = time.process_time()
            found = find_code_addresses(cubin, function)
            middle = time.process_time()
            counts["instructions"] += len(decode(function.code, cubin.arch))
            searching, decoding = searching + middle - start, decoding + time.process_time() - middle
            counts.update(functions=1, operands=len(found.operands), slots=len(found.slots))
            counts["with doubts"] += bool(found.doubts)
            reasons.update({doubt.rpartition(": ")[2] for doubt in found.doubts})
            if (agrees := second_copy_agrees(cubin, function, found)) is not None:
                counts["agree with the second copy" if agrees else "disagree"] += 1
                if not agrees:
                    print(f"  {image} {function.name} disagrees with its second copy")
    print(f"{path.name}:", ", ".join(f"{number:,} {what}" for what, number in counts.items()))
    rate = counts["instructions"] / searching
    print(f"  {rate:,.0f} instructions a second; {searching / decoding:.1f} times the time to decode them")
    for reason, functions in reasons.most_common():
        print(f"  {functions:,} functions: {reason}", flush=True)
    return not counts["disagree"]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("libraries", nargs="*", type=Path)
    parser.add_argument("--cubins", type=int, default=200, help="how many to sample from each library")
    parser.add_argument("--sm", type=int, action="append", help="build only for these")
    parser.add_argument("--old-ptxas", type=Path, help="ptxas of CUDA 12.9")
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    if arguments.libraries:
        agreed = [check_library(path, arguments.cubins) for path in arguments.libraries]
        return all(agreed)
    if arguments.record and not arguments.old_ptxas:
        parser.error("--record needs --old-ptxas")
    with tempfile.TemporaryDirectory() as folder:
        builder = Builder(Path(folder), arguments.old_ptxas and arguments.old_ptxas.resolve())
        if arguments.record:
            record(builder)
            return True
        return check_builds(builder, set(arguments.sm or (arch.sm for arch in supported_archs())))


if __name__ == "__main__":
    sys.exit(not main())
