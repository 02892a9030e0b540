"""Compiles kernels.cu into the cubins beside it: python tests/data/diff/record.py"""

import subprocess
from pathlib import Path

from warpglass.solver.vendor import find_tool

BUILDS = {"sm_86": ["-arch=sm_86"], "sm_120": ["-arch=sm_120"], "rdc": ["-arch=sm_90", "-rdc=true"]}

if __name__ == "__main__":
    for name, flags in BUILDS.items():
        for age in ("old", "new"):
            command = [find_tool("nvcc"), "-cubin", f"-D{age.upper()}", *flags, "kernels.cu"]
            subprocess.run([*command, "-o", f"{age}.{name}.cubin"], cwd=Path(__file__).parent, check=True)
