"""CPU time of `diff` on ever longer kernels beside difflib, and on a library beside `cuobjdump -sass`.

python benchmarks/diff_speed.py [LIBRARY]
"""

import difflib
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import warpglass
from warpglass.containers.cubin import Cubin
from warpglass.containers.image import Image, Source, as_file
from warpglass.example import FOLDER
from warpglass.program.diff.code import Code
from warpglass.program.diff.instructions import compare_code
from warpglass.program.kernel import kernels_in
from warpglass.solver.vendor import find_tool

_LONGEST_FOR_DIFFLIB = 25_000


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def long_kernels(count: int) -> None:
    """Copies of a kernel with loops and calls. In the new one, a word in 200 goes or is changed."""
    kernel = warpglass.load(Path(FOLDER) / "example.sm_86.cubin").kernel("interpret")
    body = [
        i for i in kernel.instructions if i.opcode not in ("EXIT", "RET", "NOP") and "BRA 0x8" not in str(i)
    ]
    rng, old, new = random.Random(count), [body[n % len(body)] for n in range(count)], []
    for instruction in old:
        if instruction.opcode in ("BRA", "CALL", "BSSY") or rng.randrange(200):
            new.append(instruction.word)
        elif rng.randrange(2):
            new.append(instruction.word ^ 1 << 20)
    codes = [b"".join(w.to_bytes(16, "little") for w in side) for side in ([i.word for i in old], new)]
    images = [Image("words", kernel._arch, Source("raw"), len(c), memoryview(c).toreadonly) for c in codes]
    ours = seconds(lambda: compare_code(*(Code(kernels_in(image)[0]) for image in images)))
    line = f"{count:>7,} instructions: {ours:6.2f} s"
    if count <= _LONGEST_FOR_DIFFLIB:
        texts = [[str(i) for i in warpglass.decode(code, "sm_86")] for code in codes]
        theirs = seconds(difflib.SequenceMatcher(None, *texts, autojunk=False).get_opcodes)
        line += f"; difflib on the text alone {theirs:.2f} s, {theirs / ours:.1f} times as long"
    print(line, flush=True)


def library(path: str) -> None:
    """Against a copy with one word changed."""
    image = warpglass.load(path, arch="sm_86").kernels[0]._image
    cubin = bytearray(as_file(image))
    cubin[Cubin(bytes(cubin)).functions[0].section.offset + 5] ^= 1
    patched = warpglass.patch(path, cubin, replace=image.number)
    ours = seconds(lambda: str(warpglass.diff(path, patched)))
    subprocess.run([find_tool("cuobjdump"), "-sass", path], stdout=subprocess.DEVNULL, check=True)
    theirs = 2 * (os.times().children_user + os.times().children_system)
    print(f"{Path(path).name}: {ours:.2f} s; two listings by cuobjdump {theirs:.0f} s")


if __name__ == "__main__":
    for count in (6_250, 25_000, 100_000):
        long_kernels(count)
    for path in sys.argv[1:2]:
        library(path)
