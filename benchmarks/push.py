"""How long `warpglass push` takes on 10 MB of several kinds of push buffer, and how its memory grows.

    python benchmarks/push.py [REAL.push FAMILY]

A real buffer is repeated to that size. The exit status is 1 if a target was missed.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from warpglass.driver.classes import Classes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from push_buffers import incrementing, pack, upload

WARPGLASS = Path(sys.executable).parent / "warpglass"
SIZE_BYTES, TARGET_SECONDS, MOST_GROWTH = 10_000_000, 10, 1.25


def kinds(rng: random.Random) -> dict[str, Callable[[], bytes]]:
    methods = Classes().get(0xC797).by_name.values()
    state = [each.address for each in methods if 0x200 <= each.address < 0x3400]
    return {
        "uploads of random data": lambda: upload(rng.getrandbits(32) << 8, rng.randbytes(8000)),
        "random methods and values": lambda: incrementing(
            0, rng.choice(state), *(rng.getrandbits(rng.choice((1, 8, 32))) for _ in range(rng.randint(1, 8)))
        ),
        "a packet in each word": lambda: pack(4 << 29 | rng.getrandbits(2) << 16 | rng.choice(state) >> 2),
    }


def measure(*arguments: str | Path) -> tuple[float, float]:
    """Seconds and peak megabytes of the whole process."""
    start = time.perf_counter()
    with subprocess.Popen(
        [WARPGLASS, "push", *arguments, "-o", os.devnull], stderr=subprocess.DEVNULL
    ) as run:
        peak = 0.0
        while run.poll() is None:
            lines = Path(f"/proc/{run.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) / 1000 for line in lines if line.startswith("VmHWM"))])
            time.sleep(0.02)
    if run.returncode:
        raise SystemExit(f"push ended with status {run.returncode}")
    return time.perf_counter() - start, peak


def main(real: str | None = None, family: str = "AMPERE") -> int:
    makers = {name: (make, "AMPERE") for name, make in kinds(random.Random(0)).items()}
    if real:
        makers = {Path(real).name: (Path(real).read_bytes, family), **makers}
    print("| Buffer | Text | JSON | Memory at 10 MB | At 30 MB |\n" + "| --- " * 5 + "|")
    met = True
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small"), Path(folder, "large")
        for name, (make, chosen) in makers.items():
            data = bytearray()
            while len(data) < SIZE_BYTES:
                data += make()
            small.write_bytes(data)
            large.write_bytes(data * 3)
            (seconds, memory), as_json = measure(small, chosen), measure(small, chosen, "--json")[0]
            more = measure(large, chosen)[1]
            print(
                f"| {name} | {seconds:.1f} s | {as_json:.1f} s | {memory:.0f} MB | {more:.0f} MB |",
                flush=True,
            )
            met &= seconds < TARGET_SECONDS and more < MOST_GROWTH * memory
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
