"""Where a host file (ELF, or Windows PE and COFF) keeps its fatbins by convention."""

import struct
from typing import NamedTuple

from warpglass.containers import elf
from warpglass.containers.image import Place
from warpglass.errors import Error

# Windows keeps only the first eight characters of a section's name.
_PLACES: dict[str, Place] = {
    ".nv_fatbin": "linked",
    ".nv_fatb": "linked",
    "__nv_relfatbin": "relocatable",
    "__nv_rel": "relocatable",
}
_COFF_HEADER = struct.Struct("<2xH12xH2x")
_COFF_SECTION = struct.Struct("<8sI4xII16x")
_COFF_MACHINES = (b"\x64\x86", b"\x64\xaa")  # x86-64 and ARM64
_CERTIFICATES_AT = 144


class Region(NamedTuple):
    start: int
    end: int
    place: Place


def is_host(data: memoryview) -> bool:
    return data[:4] == elf.MAGIC or _coff_header(data) is not None


def fatbin_regions(data: memoryview) -> list[Region]:
    """The sections that hold nothing but fatbins, linked code first. Raises if the file is cut short."""
    header = _coff_header(data)
    if header is not None:
        sections = _coff_sections(data, header)
    elif elf.is_elf64(data):
        found = elf.read_sections(data, elf.read_header(data), frozenset({elf.SHT_NOBITS}))
        sections = [(section.name, section.offset, len(section.data)) for section in found]
    else:
        sections = []
    regions, end = [], 0
    for start, size, name in sorted((start, size, name) for name, start, size in sections if name in _PLACES):
        if start < end and size:
            raise Error("damaged: its fatbin sections overlap")
        regions.append(Region(start, end := start + size, _PLACES[name]))
    return sorted(regions, key=lambda region: region.place != "linked")


def _coff_header(data: memoryview) -> int | None:
    """Its offset. Microsoft's "PE Format": an object starts with it, and an image points to it from 0x3c."""
    head = bytes(data[:0x40])
    if head.startswith(b"MZ"):
        signature = int.from_bytes(head[0x3C:], "little")
        return signature + 4 if bytes(data[signature : signature + 4]) == b"PE\0\0" else None
    return 0 if head.startswith(_COFF_MACHINES) and head[16:18] == b"\0\0" else None


def _coff_sections(data: memoryview, header: int) -> list[tuple[str, int, int]]:
    count, optional_bytes = _COFF_HEADER.unpack(elf.within(data, header, _COFF_HEADER.size, "its header"))
    start = header + _COFF_HEADER.size + optional_bytes
    table = elf.within(data, start, count * _COFF_SECTION.size, "the section table")
    sections = []
    for number, (name, used_bytes, size, offset) in enumerate(_COFF_SECTION.iter_unpack(table), 1):
        if offset:
            elf.within(data, offset, size, f"section {number}")
            sections.append((name.rstrip(b"\0").decode("latin-1"), offset, min(size, used_bytes or size)))
    return sections


def is_linked(data: memoryview) -> bool:
    """Whether this is a library or a program, which no linker will read again."""
    return bytes(data[:2]) == b"MZ" or (elf.is_elf64(data) and elf.read_header(data).type != elf.ET_REL)


def is_signed(data: memoryview) -> bool:
    """Whether a 64-bit Windows image has a certificate table, the fifth of its data directories."""
    header = _coff_header(data)
    return bool(header and any(data[header + _COFF_HEADER.size + _CERTIFICATES_AT :][:8]))
