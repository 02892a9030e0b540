"""Our own small CUDA source with its cubins, for `warpglass demo`, the docs and the tests."""

from pathlib import Path

FOLDER = Path(__file__).parent
SOURCE = FOLDER / "example.cu"
ARCHS = ("sm_75", "sm_86", "sm_90", "sm_120")


def cubin_path(arch: str) -> Path:
    return FOLDER / f"example.{arch}.cubin"
