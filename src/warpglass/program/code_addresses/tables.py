"""Jump tables and function tables, which lie among ordinary constants in the compiler's constant bank.

`BRX R4 -0x1d0` goes to R4 plus the number plus the next address, so its table holds 32-bit offsets into the
function. Attribute 0x34 lists the same offsets in the same order, and the LDC that feeds R4 says where.

Without -rdc a function pointer is an offset into a table of 64-bit entries at the start of the kernel's bank.
The first entry is 1, for the null pointer, and each of the others is the start of a callee.
"""

import re
import struct
from collections.abc import Iterator
from itertools import takewhile

from warpglass.containers.cubin import Cubin, Function, constant_bank
from warpglass.containers.elf import Section
from warpglass.isa.decoding import decode
from warpglass.isa.instruction import WORD_BYTES, Instruction
from warpglass.program.code_addresses.banks import banks_of
from warpglass.program.code_addresses.code import Code
from warpglass.program.code_addresses.found import Findings, Operand, Slot
from warpglass.program.code_addresses.origins import Origin, Tracer

_COMPILER_BANK = 2
_JUMP_BYTES, _POINTER_BYTES = 4, 8
_NULL_ENTRY = (1).to_bytes(_POINTER_BYTES, "little")
_INDEX_BIAS = 0x8000  # Relocatable code adds this to the index and takes it from the signed offset.
_CONSTANT = re.compile(r"c\[(0x[0-9a-f]+)\] ?\[(U?R\d+|U?RZ)?\+?(-?0x[0-9a-f]+)?\]")


def _own_bank(cubin: Cubin, function: Function, bank: int) -> Section | None:
    return next((s for s in cubin.attached(function.section) if constant_bank(s) == bank), None)


def _constant(origin: Origin) -> tuple[int, int] | None:
    """The bank and the printed offset of the constant that a value was loaded from."""
    if origin.instruction is None or origin.index is None:
        return None
    match = _CONSTANT.fullmatch(origin.instruction.operands[origin.index])
    return (int(match[1], 16), int(match[3] or "0", 16)) if match else None


def _offsets_of(table: bytes, section: Section) -> list[int]:
    matches = re.finditer(b"(?=%s)" % re.escape(table), section.data)
    return [match.start() for match in matches if not match.start() % _JUMP_BYTES]


def _locate(table: bytes, section: Section, expected: int) -> int | None:
    """Part of the index may be folded into the load's offset; the table must then be the only one."""
    if section.data[expected : expected + len(table)] == table:
        return expected
    offsets = _offsets_of(table, section)
    return offsets[0] if len(offsets) == 1 else None


def _linked_copies(
    code: Code, targets: list[int], table: bytes, bank: int, expected: int
) -> list[tuple[Section, int]] | None:
    banks = banks_of(code.cubin)
    kernels = banks.kernels_reaching(code.function.symbol.number)
    copies = []
    for kernel, section in banks.copies(bank).items():
        if kernel in kernels:
            offset = _locate(table, section, expected)
            others = banks.others_with(targets, code.function, kernel)
            if offset is None or (others and len(_offsets_of(table, section)) <= others):
                return None
            copies.append((section, offset))
        elif section.data[expected : expected + len(table)] == table:
            if not banks.others_with(targets, code.function, kernel):
                return None  # It looks like a copy, but the call graph gives no reason for one.
    return copies if len(copies) == len(kernels) else None


def _copies(code: Code, origin: Origin, targets: list[int]) -> list[tuple[Section, int]] | None:
    """Each place of the table that a load reads, or None if that is in doubt."""
    constant = _constant(origin)
    if origin.instruction is None or constant is None:
        return None
    bank, expected = constant[0], constant[1] + _INDEX_BIAS * (constant[1] < 0)
    table = struct.pack(f"<{len(targets)}I", *targets)
    if relocation := code.relocations.get(origin.instruction.address):
        symbol, sections = relocation.symbol, code.cubin.sections
        section = sections[symbol.section] if 0 < symbol.section < len(sections) else None
        expected = symbol.value
    elif code.cubin.header.type == _LINKED and banks_of(code.cubin).copies(bank):
        return _linked_copies(code, targets, table, bank, expected)
    else:
        section = _own_bank(code.cubin, code.function, bank)
    offset = None if section is None else _locate(table, section, expected)
    return None if section is None or offset is None else [(section, offset)]


_LINKED = 2


def find_jump_table(code: Code, tracer: Tracer, branch: Instruction, findings: Findings) -> None:
    index = len(branch.operands) - 1
    number = branch.operands[index].partition(" ")[2]
    targets = code.jump_tables.get(branch.address)
    if not targets or not all(map(code.holds, targets)):
        findings.doubt(branch, "no attribute lists where it may go")
        return
    if branch.address in code.relocations or int(number or "0", 16) + branch.address + WORD_BYTES:
        findings.doubt(branch, "does not count from the start of the function")
        return
    findings.add(branch, Operand("base", index, 0))
    for origin in tracer.operand_origins(branch, index):
        if origin.number in targets and origin.number:
            findings.add_origin(origin, "place")
        elif (copies := _copies(code, origin, targets)) is None:
            findings.doubt(branch, "its jump table was not found, or is shared")
        else:
            findings.slots.update(
                Slot(section.number, offset + _JUMP_BYTES * position, _JUMP_BYTES, target)
                for section, offset in copies
                for position, target in enumerate(targets)
            )


def function_bank(cubin: Cubin, function: Function) -> Section | None:
    """The kernel's bank, if it starts as a function table does and could hold an entry."""
    section = _own_bank(cubin, function, _COMPILER_BANK)
    if section is None or len(section.data) < 2 * _POINTER_BYTES:
        return None
    return section if section.data[:_POINTER_BYTES] == _NULL_ENTRY else None


def _read_as_data(code: Code, loads: set[int]) -> Iterator[int]:
    """The entries that an instruction names by offset, unless it is one of the `loads` that feed a call."""
    for instruction in decode(code.function.code, code.arch):
        for bank, index, offset in _CONSTANT.findall(str(instruction)):
            fixed = index in ("", "RZ", "URZ") and int(bank, 16) == _COMPILER_BANK
            if fixed and instruction.address not in loads:
                start = int(offset or "0", 16) & -_POINTER_BYTES
                yield from (start, start + _POINTER_BYTES) if "128" in instruction.modifiers else (start,)


def find_function_table(code: Code, tracer: Tracer, calls: list[Instruction], findings: Findings) -> None:
    """`calls` are the relative calls through a register. The jump tables must have been found already."""
    section, loads = function_bank(code.cubin, code.function), set()
    for call in calls:
        index = len(call.operands) - 1
        if not call.operands[index].endswith(" 0x0"):
            findings.doubt(call, "does not count from the start of the function")
        for origin in tracer.operand_origins(call, index):
            maker, constant = origin.instruction, _constant(origin)
            if maker is None or maker.address in code.relocations:
                findings.doubt(call, "its target is not from the function table")
            elif origin.number and origin.number in code.callees:
                findings.add_origin(origin, "place")
            elif constant and constant[0] == _COMPILER_BANK and _has_null_entry(code):
                loads.add(maker.address)
            else:
                findings.doubt(call, "its target is not from the function table")
    if section is None:
        return
    entries = struct.unpack_from(f"<{len(section.data) // _POINTER_BYTES}Q", section.data)
    candidates = {
        _POINTER_BYTES * position: entry
        for position, entry in enumerate(entries)
        if entry and code.holds(entry)
    }
    for offset in _read_as_data(code, loads) if candidates else ():
        candidates.pop(offset, None)
    for slot in findings.slots:
        if slot.section == section.number:
            candidates.pop(slot.offset & -_POINTER_BYTES, None)
    for position, (offset, entry) in enumerate(candidates.items(), 1):
        if offset == _POINTER_BYTES * position and entry in code.callees:
            findings.slots.add(Slot(section.number, offset, _POINTER_BYTES, entry))
        else:
            findings.doubts[f"{entry:#x} at c[0x2][{offset:#x}] may be an entry of the function table"] = None


def _has_null_entry(code: Code) -> bool:
    section = _own_bank(code.cubin, code.function, _COMPILER_BANK)
    return section is not None and section.data[:_POINTER_BYTES] == _NULL_ENTRY


def pointed_at(code: Code) -> list[int]:
    """The callees that the function table seems to name."""
    section = function_bank(code.cubin, code.function)
    data = section.data[_POINTER_BYTES : len(section.data) & -_POINTER_BYTES] if section else b""
    return list(takewhile(code.callees.__contains__, (entry for (entry,) in struct.iter_unpack("<Q", data))))
