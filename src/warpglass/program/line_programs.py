"""Runs DWARF line programs (versions 2 to 4) with NVIDIA's extension.

The extension, as `cuobjdump -elf` explains it: extended opcode 0x90 sets a "context", the number of the
earlier row that stands for the call site of an inlined function, or 0 outside any inlined function, and a
"function offset", where that function's name lies in `.debug_str`.
pyelftools skips that opcode and takes seconds on a large program, so the program is run here.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from warpglass.containers.dwarf import signed, string, unsigned
from warpglass.errors import Error

COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, SET_COLUMN, NEGATE_STATEMENT, SET_BASIC_BLOCK = range(1, 8)
CONST_ADD_PC, FIXED_ADVANCE_PC, SET_PROLOGUE_END, SET_EPILOGUE_BEGIN = range(8, 12)
END_SEQUENCE, SET_ADDRESS, SET_CONTEXT = 1, 2, 0x90


class Unit(NamedTuple):
    """The header at `offset`, and the program from `start` to `end`."""

    offset: int
    start: int
    end: int
    step_bytes: int
    line_base: int
    line_range: int
    argument_counts: bytes
    files: dict[int, str]


class Row(NamedTuple):
    """`address` counts from the operand of the last "set address", which lies at the offset `anchor`.

    `context` counts the rows of the sequence from 1. `negated` says that is_stmt is not the unit's default.
    `marks` are the opcodes that hold for this row alone, such as "set prologue end".
    """

    anchor: int | None
    address: int
    file: int
    line: int
    column: int = 0
    context: int = 0
    function: int = 0
    negated: bool = False
    marks: bytes = b""


class Sequence(NamedTuple):
    """The program from `start` to `end`. `last` is the row that ends it, or None if the unit ends first.

    `skipped` names the first opcode whose effect the rows do not record.
    """

    start: int
    end: int
    rows: list[Row]
    last: Row | None
    skipped: str | None


def read_unit(data: bytes, offset: int) -> Unit:
    length, version, header_length, step_bytes = struct.unpack_from("<IHIB", data, offset)
    if not 2 <= version <= 4:
        raise Error(f"its line table is DWARF version {version}; versions 2 to 4 are supported")
    start, end = offset + 10 + header_length, offset + 4 + length
    at = offset + (13 if version == 4 else 12)
    line_base, line_range, opcode_base = struct.unpack_from("<bBB", data, at)
    if not (line_range and opcode_base and start <= end <= len(data)):
        raise ValueError
    argument_counts = b"\0" + data[at + 3 : at + 2 + opcode_base]
    at += 2 + opcode_base
    folders = [""]
    while at < start and data[at]:
        folder, at = string(data, at)
        folders.append(f"{folder}/")
    files: dict[int, str] = {}
    at += 1
    while at < start and data[at]:
        name, at = string(data, at)
        number, at = unsigned(data, at)
        at = unsigned(data, unsigned(data, at)[1])[1]  # Its time and its size.
        files[len(files) + 1] = folders[number] + name
    return Unit(offset, start, end, step_bytes, line_base, line_range, argument_counts, files)


def sequences(data: bytes, unit: Unit) -> Iterator[Sequence]:
    at = unit.start
    while at < unit.end:
        sequence = _run(data, unit, at)
        yield sequence
        at = sequence.end


def _run(data: bytes, unit: Unit, start: int) -> Sequence:
    _, _, end, step, line_base, line_range, argument_counts, _ = unit
    opcode_base = len(argument_counts)
    rows: list[Row] = []
    anchor = skipped = None
    at, address, file, line, column, context, function, negated, marks = start, 0, 1, 1, 0, 0, 0, False, b""
    while at < end:
        opcode = data[at]
        at += 1
        if opcode >= opcode_base or opcode == COPY:
            if opcode >= opcode_base:
                steps, lines = divmod(opcode - opcode_base, line_range)
                address += steps * step
                line += line_base + lines
            rows.append(Row(anchor, address, file, line, column, context, function, negated, marks))
            marks = b""
        elif opcode == ADVANCE_LINE:
            value, at = signed(data, at)
            line += value
        elif opcode == ADVANCE_PC:
            value, at = unsigned(data, at)
            address += value * step
        elif opcode == SET_FILE:
            file, at = unsigned(data, at)
        elif opcode == SET_COLUMN:
            column, at = unsigned(data, at)
        elif opcode == NEGATE_STATEMENT:
            negated = not negated
        elif opcode in (SET_BASIC_BLOCK, SET_PROLOGUE_END, SET_EPILOGUE_BEGIN):
            marks += b"" if opcode in marks else bytes([opcode])
        elif opcode == CONST_ADD_PC:
            address += (255 - opcode_base) // line_range * step
        elif opcode == FIXED_ADVANCE_PC:
            address += data[at] | data[at + 1] << 8
            at += 2
        elif opcode:
            skipped = skipped or f"opcode {opcode}"
            for _ in range(argument_counts[opcode]):
                at = unsigned(data, at)[1]
        else:
            size, body = unsigned(data, at)
            opcode, at = data[body], body + size
            if opcode == SET_CONTEXT:
                context, after = unsigned(data, body + 1)
                function = unsigned(data, after)[0] if after < at else 0
            elif opcode == END_SEQUENCE:
                last = Row(anchor, address, file, line, column, context, function, negated, marks)
                return Sequence(start, at, rows, last, skipped)
            elif opcode == SET_ADDRESS and size == 9:
                anchor, address = body + 1, 0
            else:
                skipped = skipped or f"extended opcode {opcode:#x}"
    return Sequence(start, at, rows, None, skipped)
