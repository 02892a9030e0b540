"""What an edit changes beside the code, as cuobjdump and nvdisasm report it, and what it refuses."""

import re
import subprocess

import pytest
from editable_texts import changed, cubins, line_with, text

import warpglass
from warpglass.containers.cubin import Cubin
from warpglass.rewrite.editable.writer import editable

NAME = "example.sm_86"
ADD = "FADD R4, R3, R4 ;"


@pytest.fixture
def reported(nvdisasm, tmp_path):
    """A function's registers and barriers according to nvdisasm."""

    def report(cubin, function):
        (tmp_path / "a.cubin").write_bytes(cubin)
        done = subprocess.run([nvdisasm, tmp_path / "a.cubin"], capture_output=True, text=True, check=True)
        sections = dict(re.findall(r"(?ms)^//-+ (\S+) +-+$(.*?)(?=^//-+ \S+ +-+$|\Z)", done.stdout))
        own = sections[f".text.{function}"] + sections[f".nv.info.{function}"]
        count = rf"EIATTR_REGCOUNT(?:.*\n){{1,7}}?.*index@\({function}\)\s+/\*\w+\*/\s+\.word\s+(\w+)"
        registers = {int(re.search(count, sections[".nv.info"])[1], 16)}
        registers |= {int(number) for number in re.findall(r"SHI_REGISTERS=(\d+)", own)}
        barriers = {int(number) for number in re.findall(r"SHF_BARRIERS=(\d+)", own)}
        barriers |= {
            int(n, 16) for n in re.findall(r"EIATTR_NUM_BARRIERS(?s:.*?)\.byte\s+(0x\w+)\s+\.zero", own)
        }
        assert len(registers) == 1 >= len(barriers)
        return *registers, max(barriers, default=0)

    return report


def inserted(name, function, lines):
    """After the function's first instruction."""
    pattern = rf'(?s)("\.text\.{function}".*?/\*0000\*/.*?\n)'
    return re.sub(pattern, lambda match: f"{match[0]}{lines}\n", text(name), count=1)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        *(
            (f"example.sm_{sm}", kernel)
            for sm in (75, 86, 90, 120)
            for kernel in ("_Z3sumiPKfPf", "_Z5saxpyifPKfPf")
        ),
        ("calls-old-80", "frames"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*latency of PMTRIG")
def test_registers_and_barriers_follow_the_code(reported, name, function):
    edited = inserted(name, function, "CS2R R200, SRZ ;\nBAR.SYNC 0x5 ;")
    assert reported(warpglass.asm(edited), function) == (204, 6)


@pytest.mark.filterwarnings("ignore:.*seems to need")
def test_a_count_may_fall_and_may_be_given(reported):
    large = editable(Cubin(warpglass.asm(inserted(NAME, "_Z3sumiPKfPf", "MOV R99, RZ ;")))).text
    assert reported(warpglass.asm(large.replace("R99", "R3")), "_Z3sumiPKfPf") == (10, 1)
    given = changed(NAME, ".barriers auto  // was 1", ".barriers 3\n.registers 40")
    assert reported(warpglass.asm(given), "_Z3sumiPKfPf") == (40, 3)


def test_the_last_registers_are_refused():
    with pytest.raises(warpglass.Error, match="it uses R253"):
        warpglass.asm(changed(NAME, ADD, "FADD R253, R3, R4 ;"))


def test_a_linked_kernel_needs_the_registers_of_what_it_calls():
    name = "addresses-linked-86"
    before = {kernel.name: kernel.registers for kernel in warpglass.load(cubins()[name]).kernels}
    callee = next(each for each in before if "div" in each and "slowpath" in each and "f32" in each)
    after = warpglass.load(warpglass.asm(inserted(name, callee, "MOV R220, RZ ;")))
    assert after.kernel("divide").registers == 223
    assert min(kernel.registers for kernel in after.kernels) == min(before.values())


def test_new_and_deleted_exits_are_listed():
    edited = changed(NAME, line_with(NAME, "/*02a0*/ [......  5       ] @P0 EXIT"), "")
    cubin = Cubin(warpglass.asm(edited.replace(ADD, ADD + "\n@P1 EXIT ;\n@P0 EXIT ;")))
    function = next(each for each in cubin.functions if "sum" in each.name)
    assert [each.words() for each in cubin.attributes(function) if each.id == 0x1C] == [(0x140, 0x150, 0x300)]


def test_a_listed_instruction_that_is_deleted_leaves_its_list_with_a_warning():
    with pytest.warns(UserWarning, match=r"no SHFL has the address /\*01a0\*/"):
        cubin = Cubin(warpglass.asm(changed(NAME, line_with(NAME, "SHFL.DOWN PT, R0, R3, 0x8"), "")))
    function = next(each for each in cubin.functions if "sum" in each.name)
    lists = {each.id: each.words() for each in cubin.attributes(function) if each.id in (0x28, 0x29)}
    assert lists == {0x28: (0x160, 0x1B0, 0x1D0, 0x1F0), 0x29: (0xFFFFFFFF,) * 4}


def test_deleting_the_line_that_waited_moves_its_wait_on():
    edited = changed(NAME, line_with(NAME, "ISETP.NE.AND P0, PT, R6, RZ, PT"), "")
    reader = warpglass.load(warpglass.asm(edited)).kernel("sum").instructions[6]
    assert (str(reader), reader.control.waits) == ("IMAD R0, R3, c[0x0][0x0], R6 ;", (0, 1))


def test_a_new_global_access_takes_the_descriptor_in_use():
    renamed = text(NAME).replace("UR4", "UR20")
    kernel = warpglass.load(warpglass.asm(renamed.replace(ADD, ADD + "\nLDG.E R5, [R2.64] ;"))).kernel("sum")
    assert [each.word >> 32 & 63 for each in kernel.instructions if each.opcode == "LDG"] == [20, 20]


def test_an_unknown_attribute_forbids_moving_but_not_replacing():
    with_unknown = changed(
        NAME, "    .attribute 0x4c byte 0x1", "    .attribute 0xee words 0x130\n.attribute 0x4c byte 1"
    )
    stored = editable(Cubin(warpglass.asm(with_unknown))).text
    for version in (with_unknown, stored, re.sub(r"\.fixed.*", "", stored)):
        with pytest.raises(warpglass.Error, match=r"code cannot move .* attribute 0xee"):
            warpglass.asm(version.replace(ADD, ADD + "\nNOP ;"))
    replaced = warpglass.load(warpglass.asm(stored.replace(ADD, "FMUL R4, R3, R4 ;")))
    assert str(replaced.kernel("sum").instructions[0x13]) == "FMUL R4, R3, R4 ;"


def test_only_an_edit_drops_the_second_copy():
    def second_copy(data):
        return [section.name for section in Cubin(data).sections if "merc" in section.name]

    name = "example.sm_120"
    assert len(second_copy(warpglass.asm(text(name)))) > 3
    for old, new in (
        ("FFMA R", "FFMA.RZ R"),
        ("    /*0010*/", "NOP ;\n    /*0010*/"),
        (".zero 32", ".bytes 01\n.zero 31"),
    ):
        assert old in text(name)
        assert second_copy(warpglass.asm(text(name).replace(old, new, 1))) == []


def test_code_between_a_call_and_its_return_gets_a_warning():
    call = line_with(NAME, "CALL.REL")
    with pytest.warns(UserWarning, match="this line never runs"):
        warpglass.asm(changed(NAME, call, call + "MOV R3, RZ ;\n"))
