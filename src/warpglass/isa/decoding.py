"""Words to instructions, through the compiled core and the packed tables.

Every function raises `Error` for an arch without tables and for code that is not whole 16-byte words.
Printing a listing needs neither dataclasses nor pathlib, which would add a quarter to a short run, so
`Instruction` is imported on first use.
"""

import os
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from warpglass.errors import Error
from warpglass.gpus.archs import Arch, parse_arch
from warpglass.isa import _core
from warpglass.isa._core import WORD_BYTES

if TYPE_CHECKING:
    from warpglass.isa.instruction import Instruction

_PACKED = os.path.join(os.path.dirname(__file__), "packed", "volta.bin")  # noqa: PTH118, PTH120


class Packed:
    """Loaded tables: the opcodes in the order of their numbers, and a decoder for each arch."""

    def __init__(self, blob: bytes) -> None:
        tables = _core.Tables(blob)
        opcodes, archs = tables.catalog.split("\n")
        self.opcodes = opcodes.split()
        self.decoders = {
            parse_arch(name): _core.Decoder(tables, int(number))
            for name, number in (item.split("=") for item in archs.split())
        }


@cache
def _packed() -> Packed:
    try:
        with open(_PACKED, "rb") as file:  # noqa: PTH123
            return Packed(file.read())
    except (OSError, ValueError) as error:
        raise Error(f"cannot load the instruction tables ({error}); reinstall warpglass") from error


def supported_archs() -> list[Arch]:
    """The archs that have tables, in order."""
    return list(_packed().decoders)


def check_arch(arch: Arch | str) -> Arch:
    """The arch, or an `Error` that lists the supported ones."""
    parsed = arch if isinstance(arch, Arch) else parse_arch(arch)
    if parsed not in _packed().decoders:
        raise Error(
            f"{parsed} is not supported; there are tables for {', '.join(map(str, supported_archs()))}"
        )
    return parsed


def decoder(arch: Arch | str) -> _core.Decoder:
    return _packed().decoders[check_arch(arch)]


def check_code(code: bytes | bytearray | memoryview, address: int) -> None:
    size = memoryview(code).nbytes
    if size % WORD_BYTES:
        raise Error(f"{size} bytes of code are not a whole number of {WORD_BYTES}-byte instructions")
    if not 0 <= address < (1 << 64) - size:
        raise Error(f"code at address {address:#x} does not lie within 64-bit addresses")


@cache
def _instruction() -> "type[Instruction]":
    from warpglass.isa.instruction import Instruction

    return Instruction


@lru_cache(64)
def _wanted(packed: Packed, opcodes: frozenset[str] | None) -> bytes:
    return bytes(opcodes is None or opcode in opcodes for opcode in packed.opcodes)


def decode(code: bytes | bytearray | memoryview, arch: Arch | str, address: int = 0) -> "list[Instruction]":
    """The instructions in `code`, whose first word is at `address`."""
    check_code(code, address)
    return decoder(arch).instructions(code, address, _instruction(), _wanted(_packed(), None), True)


def find(
    code: bytes | bytearray | memoryview, arch: Arch | str, opcodes: Iterable[str], address: int = 0
) -> "list[Instruction]":
    """Only the instructions with these opcodes, such as ("CALL", "RET"). "" finds the unknown words."""
    check_code(code, address)
    names = frozenset(opcodes)
    return decoder(arch).instructions(code, address, _instruction(), _wanted(_packed(), names), "" in names)


def texts(code: bytes | bytearray | memoryview, arch: Arch | str, address: int = 0) -> list[str]:
    """Each instruction's text up to its semicolon; empty for a word that is not known."""
    check_code(code, address)
    return decoder(arch).texts(code, address)


def targets(code: bytes | bytearray | memoryview, arch: Arch | str, address: int = 0) -> dict[int, int]:
    """For each instruction that prints a pc-relative field, by its address: the address that it names."""
    check_code(code, address)
    return decoder(arch).targets(code, address)
