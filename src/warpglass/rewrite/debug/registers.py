"""`.nv_debug_info_reg_sass`: which SASS register holds each PTX register, and over which addresses.

Inferred from what `cuobjdump -elf` prints. A function is its name, a u32 count and that many entries: a u32,
the PTX register's name, and a u32 each for the SASS register, the start and the end. No relocation marks the
addresses. `.nv_debug_info_reg_type` has the same names and counts, and then a byte for each entry.
"""

import struct
from collections import defaultdict

from warpglass.containers import elf
from warpglass.containers.dwarf import fixed, string
from warpglass.containers.elf import Symbol
from warpglass.errors import Error
from warpglass.rewrite.debug.spans import Spans
from warpglass.rewrite.debug.tables import Table

_COUNT_BYTES = 4
_RANGE = struct.Struct("<II")


def move_registers(table: Table, types: Table | None) -> None:
    functions = defaultdict(list)
    for symbol in table.cubin.symbols:
        if symbol.type == elf.STT_FUNC and symbol.section:
            functions[symbol.name].append(symbol)
    data, at, types_at = table.data, 0, 0
    while at < len(data):
        name, count_at = string(data, at)
        count, at = fixed(data, count_at, _COUNT_BYTES)
        spans = _spans(table, functions[name])
        first, entries, repeats = at, [], []
        for _ in range(count):
            range_at = string(data, at + 4)[1] + 4
            start, end = _RANGE.unpack_from(data, range_at)
            if spans:
                runs = spans.runs(start, end) or [(spans.point(start),) * 2]
                entries += [data[at:range_at] + _RANGE.pack(*run) for run in runs]
                repeats.append(len(runs))
            at = range_at + _RANGE.size
        if spans:
            table.set_number(count_at, _COUNT_BYTES, len(entries))
            table.replace(first, at, entries)
        if types:
            types_at = _repeat_types(types, types_at, (name, count), repeats)


def _spans(table: Table, symbols: list[Symbol]) -> Spans | None:
    if not any(symbol.section in table.code for symbol in symbols):
        return None
    symbol = symbols[0]
    if len(symbols) > 1:
        raise Error(f"it names functions, and {len(symbols)} of them are called {symbol.name}")
    if symbol.value:
        raise Error(f"it describes {symbol.name}, which does not start its section")
    return table.code[symbol.section]


def _repeat_types(types: Table, at: int, expected: tuple[str, int], repeats: list[int]) -> int:
    """An entry that was split has its type as many times. Returns where the next function starts."""
    name, count_at = string(types.data, at)
    count, first = fixed(types.data, count_at, _COUNT_BYTES)
    if (name, count) != expected:
        raise Error(f"it does not match {types.section.name} at byte {at:,}")
    if repeats:
        kinds = zip(types.data[first : first + count], repeats, strict=True)
        types.set_number(count_at, _COUNT_BYTES, sum(repeats))
        types.replace(first, first + count, [bytes([kind]) * times for kind, times in kinds])
    return first + count
