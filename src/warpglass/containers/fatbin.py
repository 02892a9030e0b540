"""A fatbin: a run of entries, each a cubin, PTX or other code for one arch, plain or compressed.

The layout was read off files from CUDA 11.8, 12.9 and 13.5; NVIDIA does not document it.
"""

import struct
from _thread import allocate_lock
from collections.abc import Iterator
from typing import NamedTuple

from warpglass.containers.compression import unpack_lz4, unpack_zstd
from warpglass.errors import Error
from warpglass.gpus.archs import Arch

MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)  # With the version and the size of the header.
HEADER_BYTES = 16
KIND_PTX, KIND_CUBIN, KIND_LTO, KIND_CONCAT = 1, 2, 8, 0x100
FLAG_64BIT, FLAG_DEBUG, FLAG_LINUX, FLAG_MAC, FLAG_WINDOWS = 0x1, 0x2, 0x10, 0x20, 0x40
FLAG_LZ4, FLAG_ZSTD, FLAG_ARCH_SPECIFIC, FLAG_FAMILY = 0x2000, 0x8000, 0x100000, 0x200000
FLAG_SECOND_COPY = 0x1000000  # The cubin carries its code twice, and the header repeats its `.nv.compat`.
_FLAG_ZLIB = 0x1000

# A member of a --concat entry has the same layout, but gives its offset in the unpacked stream
# where an entry gives the size of its header.
ENTRY = struct.Struct("<HHIQIIHHIIIQ8xQ")
PAIR = struct.Struct("<II")
_ENTRY_VERSION = b"\x01\x01"


class Entry(NamedTuple):
    """`header` runs from the entry's first byte; names and options are found from there."""

    kind: int
    version: int
    payload_offset: int
    padded_bytes: int
    packed_bytes: int
    options_offset: int
    minor: int
    major: int
    sm: int
    name_offset: int
    name_bytes: int
    flags: int
    plain_bytes: int
    header: memoryview
    payload: memoryview
    parent: "Entry | None"
    """The --concat entry that this one is packed in."""

    @property
    def arch(self) -> Arch:
        suffix = "a" if self.flags & FLAG_ARCH_SPECIFIC else "f" if self.flags & FLAG_FAMILY else ""
        return Arch(self.sm, suffix)

    @property
    def compressed(self) -> bool:
        return bool(self.flags & (FLAG_LZ4 | FLAG_ZSTD | _FLAG_ZLIB))

    @property
    def size_bytes(self) -> int:
        return self.plain_bytes if self.compressed else self.padded_bytes

    def _text(self, offset: int, size: int) -> str:
        return str(self.header[offset : offset + size], "utf-8", "backslashreplace").partition("\0")[0]

    @property
    def identifier(self) -> str:
        """The source file, which debug and line-info builds record."""
        return self._text(self.name_offset, self.name_bytes)

    @property
    def options(self) -> str | None:
        """For PTX, what ptxas is to be run with. CUDA 11 leaves it out where it is empty."""
        if not 0 < self.options_offset <= len(self.header) - PAIR.size:
            return None
        offset, size = PAIR.unpack_from(self.header, self.options_offset)
        return self._text(offset, size) if offset else None


def starts_with_entry(data: memoryview, offset: int) -> bool:
    """Whether the magic number at `offset` opens a fatbin, and is not just a constant in host code."""
    start = offset + HEADER_BYTES + 2
    return data[start : start + 2] == _ENTRY_VERSION


def declared_end(data: memoryview, offset: int) -> int:
    return offset + HEADER_BYTES + int.from_bytes(data[offset + 8 : offset + HEADER_BYTES], "little")


def read_entries(data: memoryview, offset: int) -> Iterator[tuple[Entry, int]]:
    """The entries of the fatbin at `offset`, each with its end. Those before any damage are given first."""
    end = declared_end(data, offset)
    position = offset + HEADER_BYTES

    def check(stop: int) -> None:
        if stop > end:
            raise Error(f"damaged: the entry at byte {position:,} runs past the end of its fatbin")
        if stop > len(data):
            raise Error(f"cut short: the fatbin at byte {offset:,} ends at byte {end:,} of {len(data):,}")

    check(position)
    while position < end:
        check(position + ENTRY.size)
        fields = ENTRY.unpack_from(data, position)
        if fields[2] < ENTRY.size:
            raise Error(f"damaged: the entry at byte {position:,} has a header of {fields[2]} bytes")
        start, stop = position + fields[2], position + fields[2] + fields[3]
        check(stop)
        entry = Entry._make((*fields, data[position:start], data[start:stop], None))
        for member in _members(entry) if entry.kind == KIND_CONCAT else (entry,):
            yield member, stop
        position = stop


def _members(parent: Entry) -> Iterator[Entry]:
    table = parent.header[parent.options_offset :]
    count = int.from_bytes(table[:4], "little")
    position = PAIR.size
    if not count:
        raise Error("damaged: a concatenated entry has no members")
    for _ in range(count):
        if position + ENTRY.size > len(table):
            raise Error("damaged: the table of a concatenated entry runs past its end")
        member = Entry._make((*ENTRY.unpack_from(table, position), table[position:], table[:0], parent))
        if member.kind == KIND_CONCAT or member.payload_offset + member.padded_bytes > parent.size_bytes:
            raise Error("damaged: a member of a concatenated entry does not fit in it")
        yield member
        position += member_header_bytes(member)


def member_header_bytes(member: Entry) -> int:
    """No field gives it. The name and then the options follow, each with a NUL and padded to 8 bytes."""
    last = max(member.name_offset + member.name_bytes if member.name_offset else 0, ENTRY.size - 1)
    if member.options is not None:
        last = max(last, sum(PAIR.unpack_from(member.header, member.options_offset)))
    return last // 8 * 8 + 8


def _unpack(entry: Entry, payload: memoryview) -> memoryview:
    if not entry.compressed:
        return payload
    if entry.flags & _FLAG_ZLIB:
        raise Error("compressed by a method other than LZ4 and zstd, which is not supported")
    unpack = unpack_zstd if entry.flags & FLAG_ZSTD else unpack_lz4
    return memoryview(unpack(payload[: entry.packed_bytes], entry.plain_bytes))


class Unpacker:
    """Gives the bytes of entries. It keeps the last --concat stream, whose members are read in a row."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._last: tuple[Entry, memoryview] | None = None

    def read(self, entry: Entry) -> memoryview:
        if entry.parent is None:
            return _unpack(entry, entry.payload)
        with self._lock:
            if self._last is None or self._last[0] is not entry.parent:
                self._last = entry.parent, _unpack(entry.parent, entry.parent.payload)
            stream = self._last[1]
        return _unpack(entry, stream[entry.payload_offset :][: entry.padded_bytes])
