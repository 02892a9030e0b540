"""Cubins of our own kernels with what nvdisasm 13.5 printed for them, and ways to alter a cubin.

`python benchmarks/nvdisasm_compare.py --old-ptxas PATH --record` writes the archive.
"""

import struct
import tarfile
from functools import cache
from pathlib import Path

from warpglass.containers.cubin import Cubin


@cache
def _members() -> dict[str, bytes]:
    with tarfile.open(Path(__file__).parent / "data" / "nvdisasm" / "recorded.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def cases() -> list[tuple[str, str]]:
    """The name of a cubin and the arguments that nvdisasm was given."""
    return [tuple(name.split("/")[:2]) for name in _members() if name.endswith("/input")]


def recorded(name: str, arguments: str = "") -> tuple[bytes, str]:
    """The input and nvdisasm's output."""
    return _members()[f"{name}/{arguments}/input"], _members()[f"{name}/{arguments}/output"].decode()


def code_section(listing: str, function: str) -> str:
    return listing.split(f"\t.section\t.text.{function},")[1].split("\n//-----")[0]


def with_section(data: bytes, name: str, body: bytes) -> bytes:
    """The cubin with other contents in one section."""
    cubin = Cubin(data)
    changed = bytearray(data) + bytes(-len(data) % 128)
    header = cubin.header.sections_offset + 64 * cubin.section(name).number
    struct.pack_into("<QQ", changed, header + 24, len(changed), len(body))
    return bytes(changed) + body
