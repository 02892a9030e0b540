import struct

from warpglass.containers.attributes import Attribute
from warpglass.program.attribute_layouts import annotations, code_offsets, jump_tables


def attribute(number, *words):
    return Attribute(4, number, 4 * len(words), struct.pack(f"<{len(words)}I", *words))


def test_code_offsets_are_the_fields_that_nvdisasm_prints_as_labels():
    words = range(0x10, 0x90, 0x10)
    assert code_offsets(attribute(0x39, *words)) == [0x10, 0x50]
    assert code_offsets(attribute(0x3A, *words)) == [0x20, 0x40, 0x60, 0x80]
    assert code_offsets(attribute(0x6C, *words)) == list(words[1:])
    assert code_offsets(attribute(0x29, *words)) == []


def test_an_annotation_may_carry_its_own_text():
    remarks = attribute(0x55, 2, 0x10, 3, int.from_bytes(b"abc", "little"), 1, 0x30)
    assert annotations([remarks]) == {0x10: "abc", 0x30: "SpillRefill"}


def test_a_jump_table_ends_with_its_attribute_whatever_its_count_says():
    tables = attribute(0x34, 0x10, 0, 2, 0x20, 0x30, 0x40, 0, 0xFFFFFFFF, 0x50)
    assert jump_tables([tables]) == {0x10: [0x20, 0x30], 0x40: [0x50]}
