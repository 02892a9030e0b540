"""Brings a cubin's debug sections up to date after its code moved, or refuses by the section's name."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from warpglass.containers import elf
from warpglass.containers.cubin import Cubin
from warpglass.containers.dwarf import DAMAGE
from warpglass.containers.elf import Section
from warpglass.errors import Error
from warpglass.rewrite.debug.entries import move_entries
from warpglass.rewrite.debug.frames import move_frames
from warpglass.rewrite.debug.lines import move_lines
from warpglass.rewrite.debug.ranges import move_address_ranges, move_locations, move_ranges
from warpglass.rewrite.debug.registers import move_registers
from warpglass.rewrite.debug.spans import Spans
from warpglass.rewrite.debug.tables import Table
from warpglass.rewrite.moves import Move

_REGISTER_TYPES = ".nv_debug_info_reg_type"
_WITHOUT_ADDRESSES = frozenset(
    {".debug_abbrev", ".debug_macinfo", ".debug_pubnames", ".debug_pubtypes", ".debug_str", _REGISTER_TYPES}
)
_PTX_TEXT = ".nv_debug_ptx_txt"  # In relocatable code a number follows.


def move_debug(cubin: Cubin, moves: Mapping[int, Move], old_values: Mapping[int, int]) -> dict[int, bytes]:
    """By section number, the new bytes of each debug section, relocation table and symbol table that changes.

    All else in `cubin` is already edited. `moves` is by the number of each code section that moved, and
    `old_values` has, by number, what each function symbol that moved was before.
    """
    if not moves:
        return {}
    code = {number: Spans(move) for number, move in moves.items()}
    tables = {
        section.number: Table(cubin, section, code, old_values)
        for section in cubin.sections
        if section.name.startswith((".debug_", ".nv_debug")) and section.data
    }
    named = {table.section.name: table for table in tables.values()}
    movers: dict[str, Callable[[Table], None]] = {
        ".debug_frame": move_frames,
        ".debug_line": move_lines,
        ".nv_debug_line_sass": move_lines,
        ".debug_info": lambda table: move_entries(table, named),
        ".debug_loc": move_locations,
        ".debug_ranges": move_ranges,
        ".debug_aranges": move_address_ranges,
        ".nv_debug_info_reg_sass": lambda table: move_registers(table, named.get(_REGISTER_TYPES)),
    }
    loaded = any(cubin.sections[number].address for number in moves)
    for table in tables.values():
        name = table.section.name
        with _blaming(table.section):
            if name in _WITHOUT_ADDRESSES or name.startswith(_PTX_TEXT):
                continue
            if name not in movers:
                raise Error("it is of a kind that is not known, and may hold code addresses")
            if named[name] is not table:
                raise Error("the file has more than one")
            if loaded:
                raise Error("the code has a load address, so no relocation need mark what refers to it")
            movers[name](table)
    written = _symbols(cubin, tables)
    for table in tables.values():
        with _blaming(table.section):
            written |= table.finish(tables)
    return {number: data for number, data in written.items() if data != bytes(cubin.sections[number].data)}


@contextmanager
def _blaming(section: Section) -> Iterator[None]:
    try:
        yield
    except (Error, *DAMAGE) as error:
        cause = error if isinstance(error, Error) else "it is damaged"
        raise Error(f"{section.name} cannot follow the code that moved: {cause}") from error


def _symbols(cubin: Cubin, tables: Mapping[int, Table]) -> dict[int, bytes]:
    """The symbol table, with the symbols that lie inside debug sections moved."""
    section = next((section for section in cubin.sections if section.type == elf.SHT_SYMTAB), None)
    if section is None:
        return {}
    out = bytearray(section.data)
    for table in tables.values():
        for symbol in cubin.symbols_in(table.section):
            at = symbol.number * elf.SYMBOL_ROW.size
            start, end = table.new_offset(symbol.value), table.new_offset(symbol.value + symbol.size)
            with _blaming(table.section):
                elf.SYMBOL_ROW.pack_into(
                    out, at, *elf.SYMBOL_ROW.unpack_from(out, at)[:4], start, end - start
                )
    return {section.number: bytes(out)}
