"""A debug section being rewritten, with the relocations that apply to it.

Changes are collected against the old offsets and made at the end, when every section's new size is known.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from warpglass.containers import elf
from warpglass.containers.cubin import Cubin
from warpglass.containers.dwarf import fixed
from warpglass.containers.elf import Relocation, Section
from warpglass.errors import Error
from warpglass.rewrite.debug.spans import Spans

ADDRESS_BYTES = 8
_FIELD_BYTES = {0x01: 4, 0x02: 8, 0x03: 4, 0x04: 8}  # R_CUDA_32, 64, G32 and G64
_UNUSED_CLEAR = (0x48, 0x49)
"""The linker clears the field if it drops the function. The field is no addend."""


class Place(NamedTuple):
    """An old address in a code section that moved."""

    section: int
    spans: Spans
    address: int


class Copy(NamedTuple):
    """Old bytes with their relocations. `addresses` gives, by a field's old offset, its new code address."""

    start: int
    end: int
    addresses: Mapping[int, int]


class _Change(NamedTuple):
    start: int
    end: int
    pieces: list[bytes | Copy]

    @property
    def growth_bytes(self) -> int:
        size = sum(len(p) if isinstance(p, bytes) else p.end - p.start for p in self.pieces)
        return size - (self.end - self.start)


class Table:
    """`code` has the sections that moved. `old_values` has the symbols that moved within them."""

    def __init__(
        self, cubin: Cubin, section: Section, code: Mapping[int, Spans], old_values: Mapping[int, int]
    ) -> None:
        self.cubin, self.section, self.code, self.old_values = cubin, section, code, old_values
        self.data = bytes(section.data)
        self._lists = {
            attached.number: elf.read_relocations(attached, cubin.symbols)
            for attached in cubin.attached(section)
            if attached.type in (elf.SHT_REL, elf.SHT_RELA)
        }
        self._all = [relocation for relocations in self._lists.values() for relocation in relocations]
        self._fields = {r.offset: r for r in self._all if r.type not in _UNUSED_CLEAR}
        self._changes: list[_Change] = []
        self._numbers: dict[int, bytes] = {}
        self._references: list[tuple[int, int, Table]] = []
        self._understood: set[int] = set()

    def is_relocated(self, offset: int) -> bool:
        return offset in self._fields

    def moved_fields(self) -> list[int]:
        """In order, the offsets of the fields that name code that moved."""
        return sorted(offset for offset, field in self._fields.items() if field.symbol.section in self.code)

    def _addend(self, relocation: Relocation) -> int:
        if relocation.type not in _FIELD_BYTES:
            raise Error(f"relocation type {relocation.type:#x} at byte {relocation.offset:,} is not known")
        held, _ = fixed(self.data, relocation.offset, _FIELD_BYTES[relocation.type])
        return held if relocation.addend is None else relocation.addend

    def value(self, offset: int, size_bytes: int) -> int:
        """A field as it was meant before the edit: an offset into some section, if it is relocated."""
        relocation = self._fields.get(offset)
        if relocation is None:
            return fixed(self.data, offset, size_bytes)[0]
        return self.old_values.get(relocation.symbol.number, relocation.symbol.value) + self._addend(
            relocation
        )

    def place(self, offset: int) -> Place | None:
        """What this field names, if that moved. The caller must then bring the field up to date."""
        relocation = self._fields.get(offset)
        if relocation is None or relocation.symbol.section not in self.code:
            return None
        self._understood.add(offset)
        section = relocation.symbol.section
        return Place(section, self.code[section], self.value(offset, ADDRESS_BYTES))

    def replace(self, start: int, end: int, pieces: Iterable[bytes | Copy]) -> None:
        self._changes.append(_Change(start, end, list(pieces)))

    def set_number(self, offset: int, size_bytes: int, value: int) -> None:
        """Any relocation of the field stays."""
        if not 0 <= value < 1 << 8 * size_bytes:
            raise Error(f"{value:,} does not fit the field at byte {offset:,}")
        self._numbers[offset] = value.to_bytes(size_bytes, "little")

    def set_address(self, offset: int, address: int) -> None:
        end = offset + ADDRESS_BYTES
        self.replace(offset, end, [Copy(offset, end, {offset: address})])

    def refer(self, offset: int, size_bytes: int, target: "Table") -> None:
        """This field is an offset into `target`. Relocated ones follow without being named."""
        if offset not in self._fields:
            self._references.append((offset, size_bytes, target))

    @cached_property
    def _growth(self) -> tuple[list[int], list[int]]:
        changes = sorted(self._changes, key=lambda change: change[:2])
        grown = accumulate((change.growth_bytes for change in changes), initial=0)
        return [change.end for change in changes], list(grown)

    def new_offset(self, offset: int) -> int:
        """Ask only once every change is made."""
        ends, grown = self._growth
        return offset + grown[bisect_right(ends, offset)]

    def _pieces(self) -> Iterator[bytes | Copy]:
        """The whole new section."""
        at = 0
        for change in sorted(self._changes, key=lambda change: change[:2]):
            if change.start < at or change.end > len(self.data):
                raise ValueError
            yield Copy(at, change.start, {})
            yield from change.pieces
            at = change.end
        yield Copy(at, len(self.data), {})

    def _new_addend(self, old: Relocation, address: int | None, tables: Mapping[int, "Table"]) -> int | None:
        """None where it needs no thought."""
        symbol = old.symbol
        if old.type in _UNUSED_CLEAR:
            return None
        if address is not None:
            return address - symbol.value
        if target := tables.get(symbol.section):
            return target.new_offset(symbol.value + self._addend(old)) - target.new_offset(symbol.value)
        return None

    def _check_understood(self) -> None:
        for field in self._all:
            moved = field.symbol.section in self.code and field.type not in _UNUSED_CLEAR
            # A bare symbol follows its function unaided.
            if moved and field.offset not in self._understood and self._addend(field):
                raise Error(f"the code address at byte {field.offset:,} is in a construct that is not known")

    def finish(self, tables: Mapping[int, "Table"]) -> dict[int, bytes]:
        """By section number, the new bytes of this section and of its relocation tables."""
        self._check_understood()
        for offset, size_bytes, target in self._references:
            self.set_number(offset, size_bytes, target.new_offset(self.value(offset, size_bytes)))
        source = bytearray(self.data)
        for offset, held in self._numbers.items():
            source[offset : offset + len(held)] = held
        fields = sorted(set(self._all), key=lambda relocation: relocation.offset)
        offsets = [relocation.offset for relocation in fields]
        if offsets and offsets[-1] >= len(source):
            raise ValueError
        out = bytearray()
        heirs: dict[Relocation, list[Relocation]] = defaultdict(list)
        for piece in self._pieces():
            if isinstance(piece, bytes):
                out += piece
                continue
            shift = len(out) - piece.start
            out += source[piece.start : piece.end]
            for old in fields[bisect_left(offsets, piece.start) : bisect_left(offsets, piece.end)]:
                new = old._replace(offset=old.offset + shift)
                addend = self._new_addend(old, piece.addresses.get(old.offset), tables)
                heirs[old].append(new if addend is None else self._with_addend(out, old, new, addend))
        written = {self.section.number: bytes(out)}
        for number, relocations in self._lists.items():
            written[number] = b"".join(_row(new) for old in relocations for new in heirs[old])
        return written

    def _with_addend(self, out: bytearray, old: Relocation, new: Relocation, addend: int) -> Relocation:
        # Beside a RELA entry, ptxas leaves in the field the addend, or zero, or a number that nothing reads.
        before, size = self._addend(old), _FIELD_BYTES[old.type]
        if old.addend is None or (before and before == fixed(self.data, old.offset, size)[0]):
            out[new.offset : new.offset + size] = (addend % (1 << 8 * size)).to_bytes(size, "little")
        return new if old.addend is None else new._replace(addend=addend)


def _row(relocation: Relocation) -> bytes:
    offset, kind, symbol, addend = relocation
    if addend is None:
        return elf.REL_ROW.pack(offset, kind, symbol.number)
    return elf.RELA_ROW.pack(offset, kind, symbol.number, addend)
