"""Changes the size of a fatbin within a file, where everything that knows a later position can be told.

That holds for a file of fatbins, for the fatbin sections of an ELF object that is yet to be linked, and for
such members of a GNU archive. A linked file has its addresses in its code, so nothing in it may move.
"""

import re
import struct

from warpglass.containers import elf, fatbin, host
from warpglass.containers.archives import AR_HEADER_BYTES, AR_MAGIC, ar_members
from warpglass.containers.elf import Section

_SECTIONS_OFFSET_AT = 40
_SECTION_BYTES, _SECTION_PLACE_AT = 64, 24
_ROW_BYTES, _SYMBOL_VALUE_AT, _ADDEND_AT = 24, 8, 16  # Symbols and RELA entries are of one size.
_FILE_ALIGNMENT_BYTES = 4096  # The most that we keep. Linkers align sections in memory, not in the object.
_AR_SIZE = slice(48, 58)
_AR_INDEX = re.compile(rb"__\.SYMDEF|(?<!/)/(?:SYM64/| {6}) {9}[ 0-9]{42}`\n")
_AR_INDEX_FORMATS = {b"/": ">I", b"/SYM64/": ">Q"}


def resized(data: memoryview, start: int, end: int, new: bytes) -> bytearray | None:
    """The file with `new` in place of the fatbin from `start` to `end`, or None if its size must stay."""
    if data[:4] == fatbin.MAGIC[:4]:
        return _spliced(data, start, end, new)
    if data[:8] == AR_MAGIC:
        return _in_archive(data, start, end, new)
    if elf.is_elf64(data):
        return _in_object(data, start, end, new)
    return None


def _spliced(data: memoryview, start: int, end: int, new: bytes | bytearray) -> bytearray:
    return bytearray().join((data[:start], new, data[end:]))


def _in_object(data: memoryview, start: int, end: int, new: bytes) -> bytearray | None:
    header = elf.read_header(data)
    usual = any(region.start <= start < region.end for region in host.fatbin_regions(data))
    # In any other section, such as an array made by bin2c, the host code may know the size.
    if header.type != elf.ET_REL or header.segment_count or not usual:
        return None
    sections = elf.read_sections(data, header, frozenset({elf.SHT_NOBITS}))
    home = next(s for s in sections if s.offset <= start < s.offset + len(s.data))
    stop = home.offset + home.size
    growth = len(new) - (end - start)
    if end < stop and growth % max(home.alignment, 1):
        return None
    result = bytearray(data)
    if not _move_references(result, sections, home, range(start - home.offset, end - home.offset), growth):
        return None
    later = [s for s in sections if s.offset >= stop and s is not home]
    alignment = min(max([8, *(s.alignment for s in later)]), _FILE_ALIGNMENT_BYTES)
    shift = growth + -growth % alignment
    for section in (home, *later):
        place = (
            (home.offset, home.size + growth) if section is home else (section.offset + shift, section.size)
        )
        at = header.sections_offset + section.number * _SECTION_BYTES + _SECTION_PLACE_AT
        struct.pack_into("<QQ", result, at, *place)
    if header.sections_offset >= stop:
        struct.pack_into("<Q", result, _SECTIONS_OFFSET_AT, header.sections_offset + shift)
    result[stop:stop] = bytes(shift - growth)
    result[start:end] = new
    return result


def _move_references(
    result: bytearray, sections: list[Section], home: Section, span: range, growth: int
) -> bool:
    """Tell symbols and relocations what moves after `span`. False if one points at no fatbin's start."""

    def moved(position: int) -> int:
        return position + growth * (position >= span.stop)

    def is_start(position: int) -> bool:
        return position >= 0 and home.data[position : position + len(fatbin.MAGIC)] == fatbin.MAGIC

    symbols = elf.read_symbols(sections)
    for table in sections:
        if table.type == elf.SHT_SYMTAB:
            for symbol in (symbol for symbol in symbols if symbol.section == home.number):
                if symbol.value in span[1:]:
                    return False
                value, size = moved(symbol.value), moved(symbol.value + symbol.size) - moved(symbol.value)
                at = table.offset + symbol.number * _ROW_BYTES + _SYMBOL_VALUE_AT
                struct.pack_into("<QQ", result, at, value, size)
        elif table.type in (elf.SHT_REL, elf.SHT_RELA):
            if table.info == home.number and table.size:
                return False
            for row, (_, _, symbol, addend) in enumerate(elf.read_relocations(table, symbols)):
                if symbol.section == home.number:
                    if addend is None or not is_start(symbol.value + addend):
                        return False
                    added = moved(symbol.value + addend) - moved(symbol.value)
                    struct.pack_into("<q", result, table.offset + row * _ROW_BYTES + _ADDEND_AT, added)
    return True


def _in_archive(data: memoryview, start: int, end: int, new: bytes) -> bytearray | None:
    members = [(member.offset or 0, member) for member in ar_members(data)]
    at, member = next(pair for pair in reversed(members) if pair[0] <= start)
    header = at - AR_HEADER_BYTES
    index_at = len(AR_MAGIC) + AR_HEADER_BYTES
    index_format = _AR_INDEX_FORMATS.get(bytes(data[len(AR_MAGIC) :][:16]).rstrip())
    # BSD and Windows archives have indexes of other layouts.
    foreign = len(_AR_INDEX.findall(data[: members[0][0]])) > bool(index_format)
    if foreign or bytes(data[at - 2 : at]) != b"`\n":
        return None
    body = resized(member.read(), start - at, end - at, new)
    if body is None:
        return None
    old_bytes = member.size_bytes + member.size_bytes % 2
    result = _spliced(data, at, at + old_bytes, body + b"\n" * (len(body) % 2))
    result[header + _AR_SIZE.start : header + _AR_SIZE.stop] = b"%-10d" % len(body)
    if index_format:
        number, growth = struct.Struct(index_format), len(result) - len(data)
        (count,) = number.unpack_from(data, index_at)
        if index_at + (count + 1) * number.size > members[0][0]:
            return None
        for place in range(index_at + number.size, index_at + (count + 1) * number.size, number.size):
            (offset,) = number.unpack_from(data, place)
            if offset + growth >> 8 * number.size:
                return None
            number.pack_into(result, place, offset + growth * (offset > header))
    return result
