from pathlib import Path

import pytest

import warpglass
from warpglass.gpus.archs import parse_arch

KERNELS = Path(__file__).parents[1] / "data" / "hazards" / "kernels.fatbin"


@pytest.fixture(scope="session", params=["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"])
def compiled(request):
    """The name, arch and instructions of each of our kernels, as ptxas scheduled them for one arch."""
    kernels = warpglass.load(KERNELS, arch=request.param).kernels
    return [(kernel.name, parse_arch(kernel.arch), list(kernel.instructions)) for kernel in kernels]
