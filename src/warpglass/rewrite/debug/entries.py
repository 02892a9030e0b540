"""`.debug_info` (DWARF 2 to 4): the ranges of functions and scopes, labels, and offsets into other tables.

Every field keeps its size, so offsets into this section, as in `.debug_pubnames`, stay right.
"""

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from warpglass.containers.dwarf import fixed, unsigned
from warpglass.errors import Error
from warpglass.rewrite.debug.tables import ADDRESS_BYTES, Table

_UNIT = struct.Struct("<IHIB")
_ADDRESS, _STRING, _REFERENCE, _INDIRECT, _SECTION_OFFSET = 0x01, 0x08, 0x10, 0x16, 0x17
_CONSTANT_BYTES = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8}
_FIXED_BYTES = _CONSTANT_BYTES | {_ADDRESS: ADDRESS_BYTES, _SECTION_OFFSET: 4, 0x0C: 1, 0x0E: 4, 0x19: 0}
_FIXED_BYTES |= {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x20: 8}
_BLOCK_LENGTH_BYTES = {0x0A: 1, 0x03: 2, 0x04: 4}
_NUMBERS, _NUMBERED_BLOCKS = (0x0D, 0x0F, 0x15), (0x09, 0x18)

_LOW_PC, _HIGH_PC, _START_SCOPE, _ENTRY_PC = 0x11, 0x12, 0x2C, 0x52
_LINES = ".debug_line"
_POINTS_INTO = {
    0x10: _LINES,  # DW_AT_stmt_list
    0x55: ".debug_ranges",
    # DW_AT_location, and the other attributes that may be location lists
    **dict.fromkeys((0x02, 0x19, 0x2A, 0x40, 0x46, 0x48, 0x4A, 0x4D), ".debug_loc"),
}

Abbreviations = dict[int, list[tuple[int, int]]]
"""By code, the name and the form of each attribute."""


class _Field(NamedTuple):
    form: int
    offset: int
    size_bytes: int


def move_entries(table: Table, tables: Mapping[str, Table]) -> None:
    if ".debug_abbrev" not in tables:
        raise Error("it cannot be read without .debug_abbrev")
    known: dict[int, Abbreviations] = {}
    at = 0
    while at < len(table.data):
        length, version, _, address_bytes = _UNIT.unpack_from(table.data, at)
        if not 2 <= version <= 4 or address_bytes != ADDRESS_BYTES:
            raise Error(
                f"the unit at byte {at:,} is not DWARF 2 to 4 with 32-bit offsets and 64-bit addresses"
            )
        start = table.value(at + 6, 4)
        if start not in known:
            known[start] = _abbreviations(tables[".debug_abbrev"].data, start)
        end = at + 4 + length
        base_moved = None
        for fields in _entries(table.data, at + _UNIT.size, end, version, known[start]):
            moved = _move_addresses(table, fields)
            base_moved = moved if base_moved is None else base_moved
            _follow_offsets(table, fields, version, tables, base_moved)
        at = end


def _abbreviations(data: bytes, at: int) -> Abbreviations:
    found: Abbreviations = {}
    while at < len(data):
        code, at = unsigned(data, at)
        if not code:
            break
        at = unsigned(data, at)[1] + 1  # Its tag, and whether it has children.
        found[code] = attributes = []
        while True:
            name, at = unsigned(data, at)
            form, at = unsigned(data, at)
            if not name:
                break
            attributes.append((name, form))
    return found


def _entries(
    data: bytes, at: int, end: int, version: int, known: Abbreviations
) -> Iterator[dict[int, _Field]]:
    """The fields of each entry, by attribute."""
    while at < end:
        code, at = unsigned(data, at)
        if not code:
            continue
        if code not in known:
            raise ValueError
        fields = {}
        for name, form in known[code]:
            if form == _INDIRECT:
                form, at = unsigned(data, at)
            start, at = at, _skip(data, at, form, version)
            fields[name] = _Field(form, start, at - start)
        if at > end:
            raise ValueError
        yield fields


def _skip(data: bytes, at: int, form: int, version: int) -> int:
    if form in _FIXED_BYTES:
        return at + _FIXED_BYTES[form]
    if form == _STRING:
        return data.index(0, at) + 1
    if form in _BLOCK_LENGTH_BYTES:
        return sum(fixed(data, at, _BLOCK_LENGTH_BYTES[form]))
    if form in _NUMBERED_BLOCKS:
        return sum(unsigned(data, at))
    if form in _NUMBERS:
        return unsigned(data, at)[1]
    if form == _REFERENCE:
        return at + (ADDRESS_BYTES if version == 2 else 4)
    raise Error(f"form {form:#x} at byte {at:,} is not known")


def _move_addresses(table: Table, fields: dict[int, _Field]) -> bool:
    """Returns whether the entry starts in code that moved."""
    places = {
        name: place
        for name, field in fields.items()
        if field.form == _ADDRESS and (place := table.place(field.offset))
    }
    new = {name: place.spans.point(place.address) for name, place in places.items()}
    low, high, length = places.get(_LOW_PC), places.get(_HIGH_PC), fields.get(_HIGH_PC)
    if low and high and low.section == high.section:
        new[_LOW_PC], new[_HIGH_PC] = low.spans.extent(low.address, high.address)
    elif low and length and length.form in _CONSTANT_BYTES:
        size = table.value(length.offset, length.size_bytes)
        new[_LOW_PC], stop = low.spans.extent(low.address, low.address + size)
        table.set_number(length.offset, length.size_bytes, stop - new[_LOW_PC])
    for name in (_HIGH_PC, _ENTRY_PC, _START_SCOPE) if low else ():
        field = fields.get(name)
        if field and field.form != _ADDRESS and not (name == _HIGH_PC and field.form in _CONSTANT_BYTES):
            raise Error(f"attribute {name:#x} at byte {field.offset:,} has a form that is not supported")
    for name, address in new.items():
        table.set_address(fields[name].offset, address)
    return low is not None


def _follow_offsets(
    table: Table, fields: dict[int, _Field], version: int, tables: Mapping[str, Table], base_moved: bool
) -> None:
    for name, (form, offset, size_bytes) in fields.items():
        # Before DWARF 4, a constant of four or eight bytes stands for an offset.
        is_offset = form == _SECTION_OFFSET or (version < 4 and _CONSTANT_BYTES.get(form, 0) >= 4)
        if not is_offset or not (target := tables.get(_POINTS_INTO.get(name, ""))):
            continue
        table.refer(offset, size_bytes, target)
        first = table.value(offset, size_bytes)
        relative = not target.is_relocated(first) and any(target.data[first : first + 2 * ADDRESS_BYTES])
        if base_moved and relative and target.section.name != _LINES:
            raise Error(f"the list named at byte {offset:,} counts from its unit, which is not supported")
