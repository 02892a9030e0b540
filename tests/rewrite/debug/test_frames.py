"""`count` moves the stack pointer at 0x0, saves R21, R20 and R2 at 0x50 to 0x70, and has one epilogue."""

import debug_reference as reference
import pytest
from debug_edits import cubins, edited, moves_of, with_sections

from warpglass.containers.cubin import Cubin
from warpglass.errors import Error

CUBIN = Cubin(cubins()["G.sm_86"])
R20, R21 = str(0x5000014), str(0x5000015)


def rules(cubin, edit=None):
    """For each instruction of `count`, the rules in force."""
    if edit:
        cubin = edited(cubin, moves_of(cubin, lambda addresses, _: edit(addresses), only="_Z5counti"))
    section = cubin.section(".text._Z5counti")
    found = reference.frame_rules(cubin)
    return [found[reference.at(section.number, address)] for address in range(0, section.size, 16)]


BEFORE = rules(CUBIN)


def test_a_new_instruction_sees_what_the_one_before_it_did():
    after = rules(CUBIN, lambda old: [None, old[0], None, *old[1:]])
    assert after[:2] == [{}, {}]
    assert after[2] == after[3] == BEFORE[1] != {}


def test_rules_change_places_with_the_instructions_that_cause_them():
    assert R21 in BEFORE[6] and R20 not in BEFORE[6]
    after = rules(CUBIN, lambda old: [*old[:5], old[6], old[5], *old[7:]])
    assert R20 in after[6] and R21 not in after[6]
    assert after[7:] == BEFORE[7:]


def test_a_block_moved_behind_the_return_keeps_its_frame():
    block = slice(0xE, 0x11)  # It follows one branch and ends with another.
    assert not BEFORE[-1] and R21 in BEFORE[block.start]
    return_at = next(index for index in range(len(BEFORE) - 1, 0, -1) if BEFORE[index]) + 1
    after = rules(CUBIN, lambda old: [*old[: block.start], *old[block.stop : return_at + 1], *old[block]])
    assert after == [*BEFORE[: block.start], *BEFORE[block.stop : return_at + 1], *BEFORE[block]]


def test_a_row_that_steps_back_stays_at_its_instruction():
    cubin = Cubin(cubins()["plain.sm_86"])
    moves = moves_of(cubin, lambda old, _: [new for address in old for new in (address, None)], only="second")
    (number,) = moves
    before, after = (
        next(
            [at - start for at, _ in rows]
            for start, *_, rows in reference.frames(each)
            if start >> 32 == number
        )
        for each in (cubin, edited(cubin, moves))
    )
    assert before[-1] < before[-2]
    assert after == [0, 2 * before[1], 2 * before[2] - 16, 2 * before[3]]


def with_rules(code):
    """`count` with these instructions in place of its own."""
    table = CUBIN.section(".debug_frame")
    at = next(r.offset for r in CUBIN.relocations(table) if r.symbol.name == "_Z5counti")
    data, room = bytearray(table.data), int.from_bytes(table.data[at - 16 : at - 8], "little") - 24
    data[at + 16 : at + 16 + room] = code.ljust(room, b"\0")
    return with_sections(CUBIN, {".debug_frame": data})


def test_short_advances_are_read_too():
    cubin = with_rules(b"\x44\x07\x01" + b"\x02\x04\x07\x02" + b"\x03\x04\x00\x07\x03")
    after = rules(cubin, lambda old: [None, *old])
    assert [list(state) for state in after[:5]] == [[], [], ["1"], ["1", "2"], ["1", "2", "3"]]


def test_rules_that_build_on_others_allow_insertion_but_not_reordering():
    cubin = with_rules(b"\x44\x0e\x10")
    assert [bool(state) for state in rules(cubin, lambda old: [None, *old])[:3]] == [False, False, True]
    with pytest.raises(Error, match="must keep their order"):
        rules(cubin, lambda old: old[::-1])


def test_an_unknown_instruction_is_refused():
    with pytest.raises(Error, match=r"\.debug_frame .* frame instruction 0x1c"):
        rules(with_rules(b"\x1c"), lambda old: [None, *old])
