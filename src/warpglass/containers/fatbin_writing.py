"""Writes a fatbin again with other cubins in it. An entry that need not change keeps its bytes.

Headers are filled in as `fatbinary` 13.5 fills them in for the same cubin.
"""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import NamedTuple

from warpglass.containers import fatbin
from warpglass.containers.compression import EFFORTS, pack_lz4, pack_zstd
from warpglass.containers.cubin import Cubin
from warpglass.containers.fatbin import ENTRY, PAIR, Entry
from warpglass.errors import Error

_ALIGNMENT_BYTES = 8
_KNOWN_KINDS = (fatbin.KIND_PTX, fatbin.KIND_CUBIN, fatbin.KIND_LTO, fatbin.KIND_CONCAT)
_RESERVED = slice(48, 56)


class TooLarge(Error):
    def __init__(self, excess_bytes: int) -> None:
        super().__init__(f"{excess_bytes:,} bytes too large")
        self.excess_bytes = excess_bytes


class _Slot(NamedTuple):
    """An entry as it is to be written. The sizes in `entry` are settled only by `_stored`."""

    entry: Entry
    plain: bytes | None = None
    """What an edited entry is to unpack to."""

    @property
    def stored_bytes(self) -> int:
        return len(self.entry.header) + len(self.entry.payload)


def _padded(data: bytes | memoryview) -> bytes:
    return bytes(data) + bytes(-len(data) % _ALIGNMENT_BYTES)


def _header(entry: Entry) -> bytes:
    header = bytearray(entry.header)
    ENTRY.pack_into(header, 0, *entry[:-3])
    header[_RESERVED] = entry.header[_RESERVED]
    return bytes(header)


def _stored(entry: Entry, spare_bytes: int = 0) -> bytes:
    sized = entry._replace(payload_offset=len(entry.header), padded_bytes=len(entry.payload) + spare_bytes)
    return b"".join((_header(sized), entry.payload, bytes(spare_bytes)))


def _holding(entry: Entry, plain: bytes | memoryview, effort: int) -> Entry:
    """The entry with this content, in its own codec."""
    if not entry.compressed:
        return entry._replace(payload=memoryview(_padded(plain)))
    packed = (pack_zstd if entry.flags & fatbin.FLAG_ZSTD else pack_lz4)(plain, effort)
    return entry._replace(
        payload=memoryview(_padded(packed)), packed_bytes=len(packed), plain_bytes=len(plain)
    )


def _repeated_compat(cubin: Cubin) -> bytes | None:
    compat = cubin.section(".nv.compat")
    return (bytes(compat.data) if compat else b"") if cubin.has_second_copy else None


def _describing(entry: Entry, old: Cubin, new: Cubin) -> Entry:
    """The entry with what its header says of `old` said of `new`."""
    if old.abi != new.abi:
        entry = entry._replace(minor=new.abi)
    compat = _repeated_compat(new)
    if compat == _repeated_compat(old):
        return entry
    header = bytes(entry.header[: ENTRY.size])
    if entry.name_offset:
        header += _padded(bytes(entry.header[entry.name_offset :][: entry.name_bytes]) + b"\0")
        entry = entry._replace(name_offset=ENTRY.size)
    if compat is None:
        flags, options_offset = entry.flags & ~fatbin.FLAG_SECOND_COPY, 0
    else:
        flags, options_offset = entry.flags | fatbin.FLAG_SECOND_COPY, len(header)
        # The size is that of the copy, but the offset is that of a NUL before it.
        header += PAIR.pack(len(header) + PAIR.size, len(compat)) + _padded(b"\0" + compat)
    return entry._replace(flags=flags, options_offset=options_offset, header=memoryview(header))


class Rewriter:
    """The fatbin at the start of `data`, with the `cubins` in place of the entries of those numbers.

    Entries count from 0 as `read_entries` gives them. `on_work` hears before each compression.
    """

    def __init__(
        self, data: memoryview, cubins: Mapping[int, bytes], drop_ptx: bool, on_work: Callable[[str], None]
    ) -> None:
        self._front, self._on_work, self._unpacker = bytes(data[:8]), on_work, fatbin.Unpacker()
        self._slots: list[_Slot] = []
        self._rooms: list[int] = []
        self._room_bytes = fatbin.declared_end(data, 0) - fatbin.HEADER_BYTES
        numbered = enumerate(fatbin.read_entries(data, 0))
        for _, group in groupby(numbered, key=lambda item: item[1][1]):
            entries = [(entry, cubins.get(number)) for number, (entry, _) in group]
            outer = entries[0][0].parent or entries[0][0]
            kept = [pair for pair in entries if not (drop_ptx and pair[0].kind == fatbin.KIND_PTX)]
            if not kept:
                continue
            self._rooms.append(_Slot(outer).stored_bytes)
            if len(kept) == len(entries) and all(cubin is None for _, cubin in kept):
                self._slots.append(_Slot(outer))
            else:
                self._slots.append(self._concat(outer, kept) if kept[0][0].parent else self._edited(*kept[0]))
        # An entry of another kind may be an index, which knows where the others are.
        self.pinned = any(slot.entry.kind not in _KNOWN_KINDS for slot in self._slots)
        if self.pinned and drop_ptx:
            raise Error("its fatbin holds an entry of an unknown kind, so the PTX cannot be dropped")

    def _edited(self, entry: Entry, cubin: bytes | None) -> _Slot:
        assert cubin is not None
        return _Slot(_describing(entry, Cubin(self._unpacker.read(entry)), Cubin(cubin)), cubin)

    def _concat(self, parent: Entry, members: list[tuple[Entry, bytes | None]]) -> _Slot:
        old, stream, table = self._unpacker.read(parent), bytearray(), b""
        for member, cubin in members:
            written = member._replace(
                header=member.header[: fatbin.member_header_bytes(member)],
                payload=old[member.payload_offset :][: member.padded_bytes],
            )
            if cubin is not None:
                described = _describing(written, Cubin(self._unpacker.read(member)), Cubin(cubin))
                written = _holding(described, cubin, EFFORTS[-1])
            table += _header(written._replace(payload_offset=len(stream), padded_bytes=len(written.payload)))
            stream += written.payload
        front = bytes(parent.header[: parent.options_offset]) + PAIR.pack(
            len(members), PAIR.size + len(table)
        )
        return _Slot(parent._replace(header=memoryview(front + table)), bytes(stream))

    def _packed(self, slot: _Slot, effort: int) -> _Slot:
        plain = self._unpacker.read(slot.entry) if slot.plain is None else slot.plain
        self._on_work(f"compressing {len(plain):,} bytes")
        return slot._replace(entry=_holding(slot.entry, plain, effort))

    def _trimmed(self, slot: _Slot) -> _Slot:
        """Without the padding that an earlier patch left."""
        entry = slot.entry
        if entry.compressed:
            used = entry.packed_bytes
        elif entry.kind == fatbin.KIND_CUBIN:
            used = max(Cubin(entry.payload).size_bytes, len(bytes(entry.payload).rstrip(b"\0")))
        else:
            return slot
        return _Slot(entry._replace(payload=entry.payload[: used + -used % _ALIGNMENT_BYTES]))

    def _fitted(self, slots: list[_Slot], room_bytes: int) -> bytes:
        """Exactly `room_bytes`, changing as few entries as will do."""
        edited = [index for index, slot in enumerate(slots) if slot.plain is not None]
        others = [index for index, slot in enumerate(slots) if slot.plain is None]
        others.sort(key=lambda index: -slots[index].stored_bytes)
        slots = [self._packed(slot, 0) if slot.plain is not None else slot for slot in slots]
        # Each step is an entry and an effort; None only takes its padding.
        steps: list[tuple[int, int | None]] = [(i, effort) for effort in EFFORTS[1:] for i in edited]
        steps += [(i, effort) for effort in (None, *EFFORTS[1:]) for i in others]
        spare_bytes = room_bytes - sum(slot.stored_bytes for slot in slots)
        for index, effort in steps:
            slot = slots[index]
            if spare_bytes < 0 and (effort is None or slot.entry.compressed):
                smaller = self._trimmed(slot) if effort is None else self._packed(slot, effort)
                if smaller.stored_bytes < slot.stored_bytes:
                    spare_bytes += slot.stored_bytes - smaller.stored_bytes
                    slots[index] = smaller
        if spare_bytes < 0:
            raise TooLarge(-spare_bytes)
        roomy = edited[0] if edited else 0
        return b"".join(_stored(slot.entry, spare_bytes * (i == roomy)) for i, slot in enumerate(slots))

    def _whole(self, entries: bytes) -> bytes:
        return self._front + len(entries).to_bytes(8, "little") + entries

    def resized(self) -> bytes:
        """The fatbin at whatever size it comes to."""
        assert not self.pinned
        slots = (slot if slot.plain is None else self._packed(slot, EFFORTS[1]) for slot in self._slots)
        return self._whole(b"".join(_stored(slot.entry) for slot in slots))

    def in_place(self, *, compress: bool = False) -> bytes:
        """The fatbin at its old size, or `TooLarge`. `compress` turns plain edited entries into LZ4."""
        slots = [
            slot._replace(entry=slot.entry._replace(flags=slot.entry.flags | fatbin.FLAG_LZ4))
            if compress and slot.plain is not None and not slot.entry.compressed
            else slot
            for slot in self._slots
        ]
        if not self.pinned:
            return self._whole(self._fitted(slots, self._room_bytes))
        pairs = zip(slots, self._rooms, strict=True)
        return self._whole(b"".join(self._fitted([slot], room_bytes) for slot, room_bytes in pairs))
