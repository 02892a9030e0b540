"""Source lines of instructions, from DWARF line programs (versions 2 to 4) with NVIDIA's extension.

The extension, as `cuobjdump -elf` explains it: extended opcode 0x90 sets a "context", the number of the
earlier row that stands for the call site of an inlined function, or 0 outside any inlined function.
pyelftools skips that opcode and takes seconds on a large program, so the program is run here.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from warpglass.containers.cubin import Cubin, Function
from warpglass.containers.elf import Relocation
from warpglass.errors import Error

_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 1, 2, 3, 4, 8, 9
_END_SEQUENCE, _SET_ADDRESS, _SET_CONTEXT = 1, 2, 0x90
_LONGEST_NUMBER_BYTES = 10
_DEEPEST_INLINING = 1000


class Location(NamedTuple):
    """A source line. Inside an inlined function, `inlined_at` is the line of the call."""

    file: str
    line: int
    inlined_at: "Location | None" = None

    def chain(self) -> Iterator["Location"]:
        """This line, then each call that it was inlined at, from the innermost out."""
        location: Location | None = self
        while location:
            yield location
            location = location.inlined_at


def _unsigned(data: bytes, at: int) -> tuple[int, int]:
    """A LEB128 number and where it ends."""
    value = 0
    for index in range(_LONGEST_NUMBER_BYTES):
        byte = data[at + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError


def _signed(data: bytes, at: int) -> tuple[int, int]:
    value, end = _unsigned(data, at)
    return value - (data[end - 1] >> 6 << 7 * (end - at)), end


def _string(data: bytes, at: int) -> tuple[str, int]:
    end = data.index(0, at)
    return data[at:end].decode(errors="backslashreplace"), end + 1


class _Unit(NamedTuple):
    start: int
    end: int
    step_bytes: int
    line_base: int
    line_range: int
    argument_counts: bytes
    files: dict[int, str]


def _read_unit(data: bytes, at: int) -> _Unit:
    length, version, header_length, step_bytes = struct.unpack_from("<IHIB", data, at)
    if not 2 <= version <= 4:
        raise Error(f"its line table is DWARF version {version}; versions 2 to 4 are supported")
    start, end = at + 10 + header_length, at + 4 + length
    at += 13 if version == 4 else 12
    line_base, line_range, opcode_base = struct.unpack_from("<bBB", data, at)
    if not (line_range and opcode_base and start <= end <= len(data)):
        raise ValueError
    argument_counts = b"\0" + data[at + 3 : at + 2 + opcode_base]
    at += 2 + opcode_base
    folders = [""]
    while at < start and data[at]:
        folder, at = _string(data, at)
        folders.append(f"{folder}/")
    files: dict[int, str] = {}
    at += 1
    while at < start and data[at]:
        name, at = _string(data, at)
        number, at = _unsigned(data, at)
        at = _unsigned(data, _unsigned(data, at)[1])[1]  # Its time and its size.
        files[len(files) + 1] = folders[number] + name
    return _Unit(start, end, step_bytes, line_base, line_range, argument_counts, files)


class Lines:
    """A cubin's line table; empty where it was compiled without `-lineinfo` or `-G`.

    `section` may also be ".nv_debug_line_sass", whose lines are those of the PTX.
    """

    def __init__(self, cubin: Cubin, section: str = ".debug_line") -> None:
        self._rows: dict[int, dict[int, Location]] = defaultdict(dict)
        table = cubin.section(section)
        if table is None:
            return
        data, at = bytes(table.data), 0
        relocations = {relocation.offset: relocation for relocation in cubin.relocations(table)}
        try:
            while at < len(data):
                unit = _read_unit(data, at)
                self._run(data, unit, relocations)
                at = unit.end
        except (IndexError, ValueError, struct.error):
            raise Error(f"damaged: the line table at byte {at:,} of {section} cannot be read") from None

    def of(self, function: Function) -> dict[int, Location]:
        """By address, the source of that instruction and those after it, up to the next address given."""
        return self._rows.get(function.section.number, {})

    def _run(self, data: bytes, unit: _Unit, relocations: dict[int, Relocation]) -> None:
        at, end, step, line_base, line_range, argument_counts, files = unit
        opcode_base = len(argument_counts)
        rows: dict[int, Location] = {}
        sequence: list[tuple[Location | None, int]] = [(None, 0)]  # Each row, and its depth of inlining.
        depth = 0
        address, line, file, caller = 0, 1, files.get(1, ""), None
        while at < end:
            opcode = data[at]
            at += 1
            if opcode >= opcode_base or opcode == _COPY:
                if opcode >= opcode_base:
                    steps, lines = divmod(opcode - opcode_base, line_range)
                    address += steps * step
                    line += line_base + lines
                rows[address] = location = Location(file, line, caller)
                sequence.append((location, depth + 1))
            elif opcode == _ADVANCE_LINE:
                value, at = _signed(data, at)
                line += value
            elif opcode == _ADVANCE_PC:
                value, at = _unsigned(data, at)
                address += value * step
            elif opcode == _SET_FILE:
                value, at = _unsigned(data, at)
                file = files.get(value, "")
            elif opcode == _CONST_ADD_PC:
                address += (255 - opcode_base) // line_range * step
            elif opcode == _FIXED_ADVANCE_PC:
                address += data[at] | data[at + 1] << 8
                at += 2
            elif opcode:
                for _ in range(argument_counts[opcode]):
                    at = _unsigned(data, at)[1]
            else:
                size, start = _unsigned(data, at)
                at = start + size
                if data[start] == _SET_CONTEXT:
                    row = _unsigned(data, start + 1)[0]
                    caller, depth = sequence[row if row < len(sequence) else 0]
                    if depth > _DEEPEST_INLINING:
                        raise Error(
                            f"its line table nests inlined calls past the limit of {_DEEPEST_INLINING:,}"
                        )
                elif data[start] == _END_SEQUENCE:
                    rows, sequence, depth = {}, sequence[:1], 0
                    address, line, file, caller = 0, 1, files.get(1, ""), None
                elif data[start] == _SET_ADDRESS:
                    address = int.from_bytes(data[start + 1 : at], "little")
                    if relocation := relocations.get(start + 1):
                        added = address if relocation.addend is None else relocation.addend
                        address = relocation.symbol.value + added
                        rows = self._rows[relocation.symbol.section]
