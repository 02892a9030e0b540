"""`.nv_debug_info_reg_sass`: which SASS register holds each PTX register, and over which addresses.

Inferred from what `cuobjdump -elf` prints. A record is a function's name, a u32 count and that many entries:
a u32, the PTX register's name, and a u32 each for the SASS register, the start and the end. No relocation
marks the addresses. `.nv_debug_info_reg_type` has the same names and counts, and then a byte for each entry.
nvlink joins these tables in the order of its inputs, and keeps the records of functions that it drops.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from warpglass.containers import elf
from warpglass.containers.dwarf import fixed, string
from warpglass.errors import Error
from warpglass.rewrite.debug.spans import Spans
from warpglass.rewrite.debug.tables import Table

_COUNT_BYTES = 4
_RANGE = struct.Struct("<II")


class _Record(NamedTuple):
    """Each entry is its bytes before the range, then the start and the end of the range."""

    name: str
    count_at: int
    end: int
    entries: list[tuple[bytes, int, int]]


def move_registers(table: Table, types: Table | None) -> None:
    records = list(_records(table.data))
    moved = dict(_moved(table, records))
    types_at = 0
    for record in records:
        entries, repeats = [], []
        if spans := moved.get(record.count_at):
            for head, start, end in record.entries:
                runs = spans.runs(start, end) or [(spans.point(start),) * 2]
                entries += [head + _RANGE.pack(*run) for run in runs]
                repeats.append(len(runs))
            table.set_number(record.count_at, _COUNT_BYTES, len(entries))
            table.replace(record.count_at + _COUNT_BYTES, record.end, entries)
        if types:
            types_at = _repeat_types(types, types_at, record, repeats)


def _records(data: bytes) -> Iterator[_Record]:
    at = 0
    while at < len(data):
        name, count_at = string(data, at)
        count, at = fixed(data, count_at, _COUNT_BYTES)
        entries = []
        for _ in range(count):
            range_at = data.index(0, at + 4) + 5
            start, end = _RANGE.unpack_from(data, range_at)
            entries.append((data[at:range_at], start, end))
            at = range_at + _RANGE.size
        yield _Record(name, count_at, at, entries)


def _moved(table: Table, records: list[_Record]) -> Iterator[tuple[int, Spans]]:
    """The records of functions that moved, each by where its count lies."""
    functions, described = defaultdict(list), defaultdict(list)
    for symbol in table.cubin.symbols:
        if symbol.type == elf.STT_FUNC and symbol.section:
            functions[symbol.name].append(symbol)
    for record in records:
        described[record.name].append(record)
    for name, alike in described.items():
        symbols = functions[name]
        if not any(symbol.section in table.code for symbol in symbols):
            continue
        if len(symbols) == 1 and len(alike) > 1:
            # All but one describe copies that were dropped. Nothing says which, unless they are too long.
            size = table.code[symbols[0].section].move.old_size
            alike = [record for record in alike if all(end <= size for *_, end in record.entries)]
            symbols = symbols * len(alike)
        if len(symbols) != len(alike) or not alike:
            raise Error(f"it cannot be told which of its records describes which function called {name}")
        for symbol, record in zip(symbols, alike, strict=True):
            if spans := table.code.get(symbol.section):
                if symbol.value:
                    raise Error(f"it describes {name}, which does not start its section")
                yield record.count_at, spans


def _repeat_types(types: Table, at: int, record: _Record, repeats: list[int]) -> int:
    """An entry that was split has its type as many times. Returns where the next record starts."""
    name, count_at = string(types.data, at)
    count, first = fixed(types.data, count_at, _COUNT_BYTES)
    if (name, count) != (record.name, len(record.entries)):
        raise Error(f"it does not match {types.section.name} at byte {at:,}")
    if repeats:
        kinds = zip(types.data[first : first + count], repeats, strict=True)
        types.set_number(count_at, _COUNT_BYTES, sum(repeats))
        types.replace(first, first + count, [bytes([kind]) * times for kind, times in kinds])
    return first + count
