"""How a relocated field prints: `32@lo(counter)`, `` `(vprintf) ``, `(report + .L_x_1@srel)`.

Type numbers and bit positions come from the names that `cuobjdump -elf` prints (R_CUDA_ABS32_LO_32 is 32
bits at bit 32), and the spellings from nvdisasm 13.5. Names are returned as the file has them.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from warpglass.containers.cubin import Cubin, Function
from warpglass.containers.elf import Relocation, Section, Symbol
from warpglass.gpus.archs import Arch
from warpglass.isa.decoding import decode
from warpglass.isa.instruction import WORD_BYTES
from warpglass.isa.model import Bits, gather, scatter


class Kind(NamedTuple):
    """The field that a type patches, and its spelling. The field holds the addend shifted right."""

    bits: Bits
    spelling: str = "{}"
    shift: int = 0
    signed: bool = False
    names_bank: bool = False


def _bytewise(first: int, spelling: str) -> dict[int, Kind]:
    """Eight types that each patch one byte of a pointer, which a packed structure needs."""
    kinds = {}
    for index, bit in enumerate(range(0, 64, 8)):
        part = {0: "8@lo", 56: "8@hi"}.get(bit, f"{0xFF << bit:#x}@field")
        kinds[first + index] = Kind(((0, 8),), f"{part}({spelling.replace('<bit>', str(bit))})", shift=bit)
    return kinds


_IMMEDIATE: Bits = ((32, 64),)
_PLAIN = "`({})"
CODE_KINDS = {
    0x37: Kind(_IMMEDIATE, _PLAIN),  # ABS32_32
    0x38: Kind(_IMMEDIATE, "32@lo({})"),
    0x39: Kind(_IMMEDIATE, "32@hi({})", shift=32),
    0x3A: Kind(((34, 81),), _PLAIN, shift=2),  # ABS47_34
    0x3B: Kind(((32, 48),), _PLAIN),  # ABS16_32
    0x3C: Kind(((32, 56),), _PLAIN),  # ABS24_32
    0x3D: Kind(_IMMEDIATE, "fun@fdesc({})"),
    0x3E: Kind(_IMMEDIATE, "32@lo(fun@fdesc({}))"),
    0x3F: Kind(_IMMEDIATE, "32@hi(fun@fdesc({}))", shift=32),
    0x40: Kind(((40, 54),), _PLAIN, shift=2, signed=True, names_bank=True),  # CONST_FIELD19_40
    0x41: Kind(((40, 54),), _PLAIN, shift=2),  # BINDLESSOFF14_40
    0x42: Kind(((38, 54),), _PLAIN, signed=True, names_bank=True),  # CONST_FIELD21_38
    0x4A: Kind(((40, 64),), _PLAIN, signed=True),  # ABS24_40
    0x4B: Kind(((16, 24), (34, 81)), _PLAIN, shift=2),  # ABS55_16_34
    0x64: Kind(((44, 64),), _PLAIN, signed=True),  # ABS20_44
    0x70: Kind(_IMMEDIATE, "32@lo(fun@unified({}))"),
    0x71: Kind(_IMMEDIATE, "32@hi(fun@unified({}))", shift=32),
    0x72: Kind(((16, 24), (34, 82)), _PLAIN, shift=2),  # ABS56_16_34
    0x73: Kind(((37, 54),), _PLAIN, signed=True, names_bank=True),  # CONST_FIELD22_37
}
_WORD: Bits = ((0, 32),)
_DWORD: Bits = ((0, 64),)
DATA_KINDS = {
    0x01: Kind(_WORD),
    0x02: Kind(_DWORD),
    0x03: Kind(_WORD, "fun@R_CUDA_G32({})"),
    0x04: Kind(_DWORD, "fun@R_CUDA_G64({})"),
    0x06: Kind(_WORD, "[20@lo(0x0)={}]"),  # TEX_HEADER_INDEX
    0x07: Kind(_WORD, "[0xfff00000@field(0x0)={}]"),  # SAMP_HEADER_INDEX
    0x22: Kind(_WORD, "fun@R_CUDA_FUNC_DESC_32({})"),
    0x23: Kind(_DWORD, "fun@R_CUDA_FUNC_DESC_64({})"),
    0x34: Kind(_WORD, "[20@lo(0x0)=fun@R_CUDA_SURF_HEADER_INDEX({})]"),
    0x46: Kind(_WORD, "32@lo({})"),
    0x47: Kind(_WORD, "32@hi({})", shift=32),
    0x48: Kind(_WORD, "fun@R_CUDA_UNUSED_CLEAR32({})"),
    0x49: Kind(_DWORD, "fun@R_CUDA_UNUSED_CLEAR64({})"),
    0x65: Kind(((0, 16),), "[12@lo(0x0)={}]"),  # SAMP_HEADER_INDEX_0
    0x66: Kind(_DWORD, "fun@unified({})"),
    0x67: Kind(_WORD, "fun@unified({})"),
    **_bytewise(0x4C, "{}"),
    **_bytewise(0x54, "fun@R_CUDA_G8_<bit>({})"),
    **_bytewise(0x5C, "fun@fdesc({})"),
    **_bytewise(0x68, "fun@unified({})"),
}
YIELD_OPCODE = 0x44
YIELD_TYPES = (YIELD_OPCODE, 0x45)
"""The linker may turn a YIELD into a NOP. These name no symbol, and change no operand."""

_NUMBER = re.compile(r"(-?0x[0-9a-f]+)")
_BANK = re.compile(r"c\[0x[0-9a-f]+\]\[(?=[^\[]*$)")

Label = Callable[[Symbol, int], str | None]
"""The name of the place that lies so many bytes past a symbol, if it is in code."""


def kind_of(relocation: Relocation, in_code: bool) -> Kind | None:
    return (CODE_KINDS if in_code else DATA_KINDS).get(relocation.type)


def addend(section: Section, relocation: Relocation, kind: Kind) -> int:
    """What is added to the symbol: given by a RELA entry, or else already in the field."""
    if relocation.addend is not None:
        return relocation.addend
    held = int.from_bytes(section.data[relocation.offset : relocation.offset + WORD_BYTES], "little")
    return gather(held, kind.bits) << kind.shift


def expression(name: str, added: int, kind: Kind, label: str | None) -> str:
    """The symbol `name` plus a number, or plus the `label` that stands that far into its code."""
    if added and label:
        name = f"({name} + {label}@srel)"
    elif added:
        name = f"({name} + {hex(added if kind.signed else added % (1 << 64))})"
    return kind.spelling.format(name)


def _probes(section: Section, relocation: Relocation, kind: Kind) -> bytes:
    """The word twice, with two ordinary values in the field, for which no alias or omission applies."""
    word = int.from_bytes(section.data[relocation.offset : relocation.offset + WORD_BYTES], "little")
    return b"".join(scatter(word, kind.bits, value).to_bytes(WORD_BYTES, "little") for value in (0x30, 0x50))


def _sides(first: str, second: str) -> tuple[str, str] | None:
    """What stands before and after the number in which two texts differ."""
    pieces = _NUMBER.split(first)
    for index, (one, other) in enumerate(zip(pieces, _NUMBER.split(second), strict=False)):
        if one != other:
            return ("".join(pieces[:index]), "".join(pieces[index + 1 :])) if index & 1 else None
    return None


def operand_sides(section: Section, relocation: Relocation, kind: Kind, arch: Arch) -> tuple[str, str] | None:
    """The instruction's text before and after the number that the relocation fills in."""
    first, second = decode(_probes(section, relocation, kind), arch)
    return _sides(str(first), str(second)) if first.known and second.known else None


def _substitute(first: str, second: str, operand: str, kind: Kind) -> str | None:
    sides = _sides(first, second)
    if sides is None:
        return None
    before, after = sides
    if kind.names_bank or "c[" in before.rpartition(" ")[2]:
        before = _BANK.sub("c[", before)
    return before + operand + after


def relocated(
    cubin: Cubin, function: Function, label: Label, name: Callable[[Symbol], str] = lambda symbol: symbol.name
) -> dict[int, str]:
    """By address, the whole text of each instruction that has a relocation, with the symbol in place.

    `label` is `Labels.past`. A relocation that cannot be placed is shown in a comment after the text.
    """
    section = function.section
    relocations = [
        relocation
        for relocation in cubin.relocations(section)
        if relocation.type not in YIELD_TYPES
        and not relocation.offset % WORD_BYTES
        and relocation.offset + WORD_BYTES <= len(section.data)
    ]
    if not relocations:
        return {}
    kinds = [CODE_KINDS.get(relocation.type, Kind(())) for relocation in relocations]
    probes = b"".join(_probes(section, *pair) for pair in zip(relocations, kinds, strict=True))
    decoded = decode(probes, cubin.arch)
    texts = {}
    for relocation, kind, first, second in zip(relocations, kinds, decoded[::2], decoded[1::2], strict=True):
        at, symbol = relocation.offset, relocation.symbol
        added = addend(section, relocation, kind)
        operand = expression(name(symbol), added, kind, label(symbol, added))
        text = _substitute(str(first), str(second), operand, kind) if kind.bits and first.known else None
        if text is None:
            (plain,) = decode(section.data[at : at + WORD_BYTES], cubin.arch, at)
            if not plain.known:
                continue
            text = f"{plain} /* relocation {relocation.type:#x}: {operand} */"
        texts[at] = text
    return texts
