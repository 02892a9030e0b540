"""`warpglass.edit`."""

import pytest
from editable_texts import changed, cubins, line_with

import warpglass

NAME = "example.sm_86"


@pytest.fixture(scope="module")
def kernel():
    return warpglass.load(cubins()[NAME]).kernel("sum")


def lines(cubin, name="sum"):
    return [str(each).rstrip(" ;") for each in warpglass.load(cubin).kernel(name).instructions]


def test_no_edit_gives_the_same_bytes(kernel):
    assert warpglass.edit(kernel) == cubins()[NAME]


def test_it_gives_what_the_same_edit_of_the_text_does(kernel):
    new = "FMUL R30, R3, 2 ;\nFADD R4, R30, R4 ;\n"
    by_text = warpglass.asm(changed(NAME, line_with(NAME, "FADD R4, R3, R4"), new))
    assert warpglass.edit(kernel, replace={0x130: new}) == by_text
    assert warpglass.edit(kernel, replace={kernel.instructions[0x13]: new.splitlines()}) == by_text


def test_a_branch_reaches_what_is_before_its_target_and_not_what_is_after_the_line_in_front(kernel):
    edited = lines(warpglass.edit(kernel, after={0xC0: "MOV R8, 0x1"}, before={0xD0: "MOV R9, 0x2"}))
    assert edited[0xC:0x10] == ["MOV R4, RZ", "MOV R8, 0x1", "MOV R9, 0x2", "MOV R3, 0x4"]
    assert edited[0x16] == "@!P1 BRA 0xe0"


def test_deleting_swapping_and_new_labels(kernel):
    one, other = kernel.instructions[0x12:0x14]
    edits = {
        0xC0: [],
        one: other,
        other: one,
        0x100: ["@P0 BRA over ; NOP", "over:", kernel.instructions[0x10]],
    }
    edited = lines(warpglass.edit(kernel, replace=edits))
    assert edited[0xF:0x12] == ["@P0 BRA 0x110", "NOP", "MOV R5, c[0x0][0x0]"]
    assert edited[0x13:0x16] == [
        "FADD R4, R3, R4",
        "ISETP.GE.AND P1, PT, R0, c[0x0][0x160], PT",
        "@!P1 BRA 0xc0",
    ]


def test_a_call_returns_to_what_is_put_after_it():
    kernel = warpglass.load(cubins()[NAME]).kernel("interpret")
    edited = lines(warpglass.edit(kernel, before={0x10: "NOP"}, after={0x320: "MOV R3, 0x7"}), "interpret")
    assert (edited[0x32], edited[0x34]) == ("MOV R10, 0x340", "MOV R3, 0x7")


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({0x130: "NOP\nMOV R300, RZ"}, r"^sum, replace\[0x130\]:2:5: R300 is out of range"),
        ({0x138: "NOP"}, "0x138 is not the address of one of its instructions"),
        ({0x4000: "NOP"}, "0x4000 is not the address"),
        ({0x130: warpglass.decode(bytes(16), "sm_86")}, "is not one of its instructions; give its text"),
    ],
)
def test_an_error_names_the_argument(kernel, edits, message):
    with pytest.raises(warpglass.Error, match=message):
        warpglass.edit(kernel, replace=edits)


@pytest.mark.filterwarnings("error", "ignore:.*latency of PMTRIG")
@pytest.mark.parametrize("name", [NAME, "calls-plain-90", "tables-old-rdc-75"])
def test_retyping_each_instruction_keeps_its_addresses_symbols_and_nans(name):
    def operations(cubin):
        kernels = warpglass.load(cubin).kernels
        words = [[each.word & (1 << 105) - 1 for each in kernel.instructions] for kernel in kernels]
        return words, [k._cubin.relocations(k._function.section) for k in kernels]

    for kernel in warpglass.load(cubins()[name]).kernels[:3]:
        retyped = {each: str(each) for each in kernel.instructions}
        moved = warpglass.edit(kernel, before={0x10: "NOP"})
        assert operations(warpglass.edit(kernel, before={0x10: "NOP"}, replace=retyped)) == operations(moved)
