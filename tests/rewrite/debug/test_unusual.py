"""Tables that the compiler does not write, and what is refused."""

import random
import struct

import debug_reference as reference
import pytest
from debug_edits import cubins, edited, insert, moves_of, shuffle, with_code_moved, with_sections

from warpglass.containers import elf
from warpglass.containers.cubin import Cubin
from warpglass.containers.drafts import put_together, take_apart
from warpglass.errors import Error
from warpglass.program.line_programs import SET_PROLOGUE_END, read_unit, sequences
from warpglass.rewrite.debug import move_debug, spans

FULL, LISTS = Cubin(cubins()["G.sm_86"]), Cubin(cubins()["lists.sm_86"])


def changed(cubin, name, old, new):
    data = bytes(cubin.section(name).data)
    assert old in data
    return with_sections(cubin, {name: data.replace(old, new, 1)})


def with_header(cubin, name, **fields):
    draft = take_apart(cubin)
    vars(draft.sections[cubin.section(name).number]).update(fields)
    return Cubin(put_together(draft))


def with_relocation(cubin, name, offset, addend):
    """The first entry of the section's RELA table once more, elsewhere."""
    data = bytes(cubin.section(f".rela{name}").data)
    _, kind, symbol, _ = elf.RELA_ROW.unpack_from(data)
    return with_sections(cubin, {f".rela{name}": data + elf.RELA_ROW.pack(offset, kind, symbol, addend)})


def without_relocation(cubin, name):
    return with_sections(cubin, {name: cubin.section(name).data[:-16]})


REFUSED = {
    r"\.debug_strange .* not known": lambda: changed(FULL, ".shstrtab", b".debug_macinfo", b".debug_strange"),
    r"\.debug_line .* extended opcode 0x77": lambda: changed(
        FULL, ".debug_line", b"\1\1\0\x09", b"\1\x77\0\x09"
    ),
    r"\.debug_line .* version 5": lambda: changed(FULL, ".debug_line", b"\0\0\3\0", b"\0\0\5\0"),
    r"\.debug_info .* not DWARF 2 to 4": lambda: changed(FULL, ".debug_info", b"\0\0\2\0", b"\0\0\5\0"),
    r"\.debug_info .* form 0x7f": lambda: changed(FULL, ".debug_abbrev", b"\x25\x08", b"\x25\x7f"),
    r"\.debug_info .* without \.debug_abbrev": lambda: with_sections(FULL, {".debug_abbrev": b""}),
    r"\.debug_info .* byte 12 is in a construct": lambda: with_relocation(FULL, ".debug_info", 12, 0x20),
    r"\.debug_info .* attribute 0x2c": lambda: changed(LISTS, ".debug_abbrev", b"\x12\x06", b"\x2c\x06"),
    r"\.debug_info .* not made of whole": lambda: changed(
        LISTS, ".debug_info", b"\x30\0\0\0\4", b"\x31\0\0\0\4"
    ),
    r"\.debug_loc .* not a range of one function": lambda: without_relocation(FULL, ".rel.debug_loc"),
    r"\.debug_frame .* load address": lambda: with_header(FULL, ".text.first", address=0x1000),
    r"reg_sass .* does not match": lambda: changed(FULL, ".nv_debug_info_reg_type", b"first", b"fixed"),
    r"reg_sass .* called fabsf": lambda: changed(
        Cubin(cubins()["linked.G.sm_86"]), ".nv_debug_info_reg_sass", b"fabsf\0", b"other\0"
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_not_understood_is_refused_by_name(message):
    cubin = REFUSED[message]()
    with pytest.raises(Error, match=message):
        edited(cubin, moves_of(cubin, insert))


def test_lists_that_count_from_their_unit_are_refused():
    cubin = with_sections(with_relocation(LISTS, ".debug_info", 16, 0), {".rel.debug_ranges": b""})
    with pytest.raises(Error, match="counts from its unit"):
        edited(cubin, moves_of(cubin, insert))


def test_too_thorough_a_reordering_is_refused_only_where_ranges_must_follow(monkeypatch):
    monkeypatch.setattr(spans, "_FARTHEST_REORDERING", 10)
    with pytest.raises(Error, match="ranges can follow 10"):
        edited(FULL, moves_of(FULL, shuffle))
    cubin = Cubin(cubins()["lineinfo.sm_86"])
    assert reference.lines(edited(cubin, moves_of(cubin, shuffle)), ".debug_line")


def test_dwarf_4_offsets_follow():
    cubin = changed(LISTS, ".debug_info", b"\0\0\3\0", b"\0\0\4\0")
    cubin = changed(cubin, ".debug_abbrev", b"\x55\x06", b"\x55\x17")
    moves = moves_of(cubin, lambda old, _: old + old)
    after = edited(cubin, moves)
    assert after.section(".debug_ranges").size > cubin.section(".debug_ranges").size
    assert reference.listed(after) == reference.listed(edited(LISTS, moves))


def test_a_symbol_inside_a_table_moves_with_its_bytes():
    table = LISTS.section(".debug_ranges")
    (symbol,) = LISTS.symbols_in(table)
    symbols = bytearray(LISTS.section(".symtab").data)
    struct.pack_into("<QQ", symbols, elf.SYMBOL_ROW.size * symbol.number + 8, 48, 32)  # The second list.
    cubin = with_sections(LISTS, {".symtab": symbols})
    moved = edited(cubin, moves_of(cubin, lambda old, _: old + old)).symbols[symbol.number]
    assert (moved.value, moved.size) == (48 + 32, 32 + 16)


def test_the_end_of_the_prologue_outlives_its_instructions():
    def rows(cubin):
        data = bytes(cubin.section(".debug_line").data)
        return next(sequences(data, read_unit(data, 0))).rows

    first, marked, third, *_ = rows(LISTS)
    assert SET_PROLOGUE_END in marked.marks
    moves = moves_of(LISTS, lambda old, _: [at for at in old if not marked.address <= at < third.address])
    assert rows(edited(LISTS, moves))[:2] == [
        first,
        third._replace(address=marked.address, marks=marked.marks),
    ]


def test_a_callee_may_be_emptied_or_replaced():
    cubin = Cubin(cubins()["lineinfo.sm_90"])
    for body in ([], [None, None]):
        starts = sorted(
            s.value for s in cubin.symbols_in(cubin.section(".text.first")) if s.type == elf.STT_FUNC
        )
        moves = moves_of(cubin, lambda old, _, b=body, s=starts: b if old[0] == s[1] else old, only="first")
        ((number, move),) = moves.items()
        after = edited(cubin, moves)
        bounds = [reference.at(number, address) for address in (*move.starts.values(), move.new_size)]
        frames = sorted(entry[:2] for entry in reference.frames(after) if entry[0] >> 32 == number)
        assert frames == [(bounds[index], bounds[index + 1]) for index in range(3)]
        old_lines, new_lines = (reference.lines(each, ".debug_line") for each in (cubin, after))
        assert new_lines[bounds[1]] == old_lines[reference.at(number, starts[1 if body else 2])]


@pytest.mark.parametrize("name", ["rdc.G.sm_86", "lineinfo.sm_90", "rdc.lists.sm_90"])
def test_damage_gives_tables_or_an_error(name):
    cubin, rng, refused = Cubin(cubins()[name]), random.Random(1), 0
    moves = moves_of(cubin, shuffle)
    moved, old_values = with_code_moved(cubin, moves)
    tables = [s for s in moved.sections if "debug" in s.name and "ptx" not in s.name and s.size]
    for _ in range(100):
        data, table = bytearray(moved.data), rng.choice(tables)
        for _ in range(rng.randint(1, 4)):
            data[table.offset + rng.randrange(table.size)] = rng.choice((0, 0xFF, rng.randrange(256)))
        try:
            move_debug(Cubin(bytes(data)), moves, old_values)
        except Error:
            refused += 1
    assert 0 < refused < 100
