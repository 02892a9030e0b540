import re
import struct

import pytest
from recorded_listings import code_section, recorded, with_section

from warpglass.containers.cubin import Cubin
from warpglass.program.labels import Labels


def function(cubin, name):
    return next(function for function in cubin.functions if function.name == name)


@pytest.mark.parametrize(
    "case", [("tour.plain.sm_86", ""), ("tour.rdc.sm_100", ""), ("tour.debug.sm_120", "-gi")], ids=str
)
def test_every_label_has_nvdisasms_number_and_address(case):
    data, listing = recorded(*case)
    cubin = Cubin(data)
    labels = Labels(cubin)
    for each in cubin.functions:
        found = re.findall(
            r"^(\.L_x_\d+):\n(?:\t//##.*\n)*(?: +/\*(\w+)\*/)?", code_section(listing, each.name), re.M
        )
        expected = {int(address, 16) if address else len(each.code): name for name, address in found}
        assert {at: name for at, name in labels.names(each).items() if name.startswith(".L")} == expected


def test_attributes_are_numbered_in_their_own_order_whatever_else_a_function_owns():
    data = recorded("tour.plain.sm_86")[0]
    cubin, changed = Cubin(data), bytearray(data)
    last, early = cubin.functions[-1], cubin.section(".note.nv.cuinfo")
    struct.pack_into(
        "<I", changed, cubin.header.sections_offset + 64 * early.number + 44, last.section.number
    )
    assert Labels(Cubin(bytes(changed))).names(last) == Labels(cubin).names(last)


def test_a_jump_table_keeps_its_order():
    data, listing = recorded("tour.plain.sm_86")
    cubin = Cubin(data)
    labels, choose = Labels(cubin), function(cubin, "choose")
    address, targets = re.search(r'/\*(\w+)\*/ +BRX.*BRANCH_TARGETS (.*)"', listing).groups()
    named = {
        at: [labels.names(choose)[to] for to in table] for at, table in labels.jump_tables(choose).items()
    }
    assert named == {int(address, 16): targets.split(",")}


def test_an_offset_that_is_no_instruction_gets_no_label():
    exits = struct.pack("<BBH3I", 4, 0x1C, 12, 0x18, 0x9000, 0x20)
    cubin = Cubin(with_section(recorded("tour.plain.sm_86")[0], ".nv.info.spill", exits))
    names = Labels(cubin).names(function(cubin, "spill"))
    assert names.keys() & {0x18, 0x9000, 0x20} == {0x20}
