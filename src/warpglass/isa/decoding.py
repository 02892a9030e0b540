"""Words to instructions, through the compiled core and the packed tables.

Every function raises `Error` for an arch without tables and for code that is not whole 16-byte words.
"""

from collections.abc import Iterable

from warpglass.gpus.archs import Arch
from warpglass.isa.instruction import Instruction


def supported_archs() -> list[Arch]:
    """The archs that have tables, in order."""
    raise NotImplementedError


def check_arch(arch: Arch | str) -> Arch:
    """The arch, or an `Error` that lists the supported ones."""
    raise NotImplementedError


def decode(code: bytes | bytearray | memoryview, arch: Arch | str, address: int = 0) -> list[Instruction]:
    """The instructions in `code`, whose first word is at `address`."""
    raise NotImplementedError


def find(
    code: bytes | bytearray | memoryview, arch: Arch | str, opcodes: Iterable[str], address: int = 0
) -> list[Instruction]:
    """Only the instructions with these opcodes, such as ("CALL", "RET"). "" finds the unknown words."""
    raise NotImplementedError


def targets(code: bytes | bytearray | memoryview, arch: Arch | str, address: int = 0) -> dict[int, int]:
    """For each instruction that prints a pc-relative field, by its address: the address that it names."""
    raise NotImplementedError
