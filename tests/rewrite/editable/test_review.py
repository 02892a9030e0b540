"""Edits that assemble and yet break something are repaired, refused or warned of."""

import re
import warnings

import pytest
from editable_texts import changed, cubins, line_with, text

import warpglass
from warpglass.containers.attributes import sized
from warpglass.containers.cubin import Cubin
from warpglass.program.attribute_layouts import code_offsets, is_understood
from warpglass.rewrite.editable.writer import editable

pytestmark = pytest.mark.filterwarnings("error")

NAME = "example.sm_86"
ADD = "FADD R4, R3, R4 ;"


def moved(text):
    return text.replace("    /*0010*/", "NOP ;\n    /*0010*/")


def without_addresses(text):
    return re.sub(r"/\*\w+\*/", "", text)


def waits(text, index):
    return warpglass.load(warpglass.asm(text)).kernel("sum").instructions[index].control.waits


@pytest.mark.parametrize(
    ("part", "number", "cause"),
    [("MOV R10, `(", "0x330", "follows no call"), ("BRX R6", "-0x170", "does not count from the start")],
)
def test_a_code_address_that_became_a_number_cannot_move(part, number, cause):
    line = line_with(NAME, part)
    retyped = changed(NAME, line, re.sub(r"`\(.*\)", number, line))
    assert warpglass.asm(retyped) == cubins()[NAME]
    with pytest.raises(warpglass.Error, match=f"did not follow the code .*{cause}"):
        warpglass.asm(moved(retyped))


def test_lines_without_their_addresses_are_recognised():
    edited = moved(changed(NAME, line_with(NAME, "ISETP.NE.AND P0, PT, R6, RZ, PT"), ""))
    assert warpglass.asm(without_addresses(edited)) == warpglass.asm(edited)


def test_a_nop_after_every_line_is_harmless():
    assert len(warpglass.asm(text(NAME).replace(" ;\n", " ;\nNOP ;\n"))) > len(cubins()[NAME])


def test_a_label_that_moves_past_a_wait_brings_the_wait_along():
    """The branch to the label comes while the load of R8 runs, and the label's old line waited for it."""
    branch = line_with(NAME, "/*00b0*/ [......  5       ] @P1 BRA")
    label = re.search(r"\.L\d+", branch)[0] + ":\n"
    loading = changed(NAME, branch, "[...... 2 w4] {desc=UR4} LDG.E R8, [R2.64] ;\n" + branch)
    loading = loading.replace(label, label + "[....4. 2] NOP ;\n[...... 5] MOV R9, R8 ;\n")
    with warnings.catch_warnings(action="ignore"):
        stored = editable(Cubin(warpglass.asm(loading))).text
    hoisted = re.sub(r"(\.L\d+:\n)(.*\[\.\.\.\.4\. .*NOP ;\n)", r"\2\1", stored)
    assert (waits(stored, 0x17), waits(hoisted, 0x17)) == ((), (4,))


def test_a_changed_line_that_keeps_its_control_fields_is_checked_and_left_alone():
    harmless = changed(NAME, ADD, "FMUL R4, R3, R4 ;")
    assert waits(harmless, 0x13) == (2,)
    early = changed(NAME, "MOV R5, c[0x0][0x0] ;", "MOV R5, R3 ;")
    with pytest.warns(UserWarning, match="seems to need") as caught:
        assert waits(early, 0x10) == ()
    load, use = (str(each.message).partition("[")[2].split() for each in caught)
    assert (load[:3], use[0]) == (["......", "2", "w2"], "..2...")


def test_a_record_of_operands_that_changed_is_pointed_out():
    listed = changed(NAME, ".at 01a0 SHFL 0xffffffff", ".at 01a0 SHFL 0x5000006")
    with pytest.warns(UserWarning, match="describes this line's old operands"):
        warpglass.asm(listed.replace("R0, R3, 0x8, 0x1f", "R0, R3, 0x7, 0x1f"))


def test_a_lost_relocation_is_pointed_out():
    name = "tables-rdc-86"
    with pytest.warns(UserWarning, match="that relocation is gone"):
        warpglass.asm(re.sub(r"32@lo\(.*\)", "0x0", text(name), count=1))


@pytest.mark.parametrize("last", ["/*02f0*/ [......  5       ] EXIT", "RET.REL"])
def test_code_that_runs_on_is_pointed_out(last):
    with pytest.warns(UserWarning, match="is an EXIT or a RET missing"):
        warpglass.asm(changed(NAME, line_with(NAME, last), ""))


def test_an_old_line_that_comes_between_a_call_and_its_return_is_pointed_out():
    above, call = line_with(NAME, "MOV R10, `("), line_with(NAME, "CALL.REL")
    with pytest.warns(UserWarning, match="this line never runs"):
        warpglass.asm(changed(NAME, above + call, call + above))


def test_a_map_of_several_instructions_is_understood():
    """ptxas writes this for two mbarrier.test_wait on sm_86, and nvdisasm labels only the first."""
    attribute = sized(0x40, bytes.fromhex("40000000 02020500 ffffffff 60000000 02020500 ffffffff"))
    assert (is_understood(attribute), code_offsets(attribute)) == (True, [0x40])
