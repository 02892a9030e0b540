"""Every table of every kind of build, under seeded edits, as pyelftools reads it before and after."""

import debug_reference as reference
import pytest
from debug_edits import cubins, delete, edited, insert, moves_of, owners, shuffle, with_code_moved
from debug_reference import at

from warpglass.containers.cubin import Cubin
from warpglass.program.lines import Lines
from warpglass.rewrite.debug import move_debug

NAMES = [name for name in cubins() if "outside" not in name]
FULL = [name for name in NAMES if "G." in name or "lists" in name]
WITH_LINES = [name for name in NAMES if "plain" not in name]
edits = pytest.mark.parametrize("edit", [insert, delete, shuffle])


def before_and_after(name, edit):
    cubin = Cubin(cubins()[name])
    moves = moves_of(cubin, edit)
    return cubin, edited(cubin, moves), moves


def carried(facts, moves):
    """What was true of each old address, at the new addresses that stand for it."""
    pairs = [(at(n, new), at(n, old)) for n, move in moves.items() for new, old in owners(move).items()]
    return {new: facts[old] for new, old in pairs if old in facts}


def inlining(cubin):
    found, table = {}, Lines(cubin)
    for function in cubin.functions:
        location, rows = None, table.of(function)
        for address in range(0, len(function.code), 16):
            found[at(function.section.number, address)] = location = rows.get(address, location)
    return found


@edits
@pytest.mark.parametrize("name", WITH_LINES)
def test_each_instruction_keeps_its_line(name, edit):
    old, new, moves = before_and_after(name, edit)
    for table in (".debug_line", ".nv_debug_line_sass"):
        assert reference.lines(new, table) == carried(reference.lines(old, table), moves) != {}
    assert inlining(new) == carried(inlining(old), moves)
    assert reference.line_units(new) == reference.line_units(old)


@edits
@pytest.mark.parametrize("name", FULL)
@pytest.mark.parametrize("read", [reference.listed, reference.registers])
def test_each_instruction_keeps_its_variables_and_registers(name, edit, read):
    old, new, moves = before_and_after(name, edit)
    assert read(new) == carried(read(old), moves) != {}


@edits
@pytest.mark.parametrize("name", FULL)
def test_a_scope_reaches_from_the_first_of_its_instructions_to_the_last(name, edit):
    old, new, moves = before_and_after(name, edit)
    before, after = reference.scopes(old), reference.scopes(new)
    assert before.keys() == after.keys() and before
    for key, (tag, start, end) in before.items():
        number, offset = divmod(start, at(1, 0))
        held = list(carried(dict.fromkeys(range(start, end or start, 16)), moves))
        label = at(number, moves[number].boundary(offset))
        assert after[key] == ((tag, held[0], held[-1] + 16) if held else (tag, label, end and label))


@edits
@pytest.mark.parametrize("name", NAMES)
def test_frames_cover_their_functions_and_name_the_same_common_entries(name, edit):
    old, new, moves = before_and_after(name, edit)
    pairs = list(zip(reference.frames(old), reference.frames(new), strict=True))
    assert pairs
    for (start, end, common, _), after in pairs:
        number = start // at(1, 0)
        assert after[:2] == tuple(at(number, moves[number].boundary(a - at(number, 0))) for a in (start, end))
        assert common in (after[2], None)


@pytest.mark.parametrize("edit", [insert, delete])
@pytest.mark.parametrize("name", [name for name in NAMES if "lists" not in name])
def test_each_instruction_keeps_its_frame_rules(name, edit):
    old, new, moves = before_and_after(name, edit)
    before, after = reference.frame_rules(old), reference.frame_rules(new)
    assert any(before.values())
    assert new.section(".debug_frame").size == old.section(".debug_frame").size
    for number, move in moves.items():
        for origin, (address,) in move.copies.items():
            assert after[at(number, address)] == before[at(number, origin)]


@pytest.mark.parametrize("name", NAMES)
def test_code_that_stays_in_place_changes_no_table_but_the_spelling_of_its_lines(name):
    cubin = Cubin(cubins()[name])
    changed = move_debug(cubin, moves_of(cubin, lambda addresses, _: addresses), {})
    names = {cubin.sections[number].name for number in changed}
    # A second unit names where its line table starts.
    assert {each for each in names if "line" not in each} <= ({".debug_info"} if "linked" in name else set())
    assert move_debug(cubin, {}, {}) == {}


@pytest.mark.parametrize("name", ["G.sm_86", "lineinfo.sm_90", "linked.G.sm_90"])
def test_functions_that_did_not_move_keep_their_bytes(name):
    cubin = Cubin(cubins()[name])
    moves = moves_of(cubin, shuffle, only="second")
    new = edited(cubin, moves)
    for table in (".debug_frame", ".debug_line", ".nv_debug_line_sass"):
        old_bytes, new_bytes = (bytes(each.section(table).data) for each in (cubin, new))
        fields = [
            [r.offset for r in each.relocations(each.section(table)) if r.symbol.name == "first"]
            for each in (cubin, new)
        ]
        assert old_bytes != new_bytes and fields[0]
        for before, after in zip(*fields, strict=True):
            assert old_bytes[before : before + 24] == new_bytes[after : after + 24]
    changed = move_debug(with_code_moved(cubin, moves)[0], moves, {})
    assert not any("ptx_txt" in cubin.sections[number].name for number in changed)


@edits
@pytest.mark.parametrize("name", ["lists.sm_86", "rdc.lists.sm_90"])
def test_address_ranges_follow(name, edit):
    old, new, moves = before_and_after(name, edit)
    before, after = (reference.address_ranges(cubin) for cubin in (old, new))
    held = list(carried(dict.fromkeys(before), moves))
    assert after == range(held[0], held[-1] + 16, 16)
