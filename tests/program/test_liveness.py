import pytest

import warpglass
from warpglass.example import cubin_path
from warpglass.gpus.archs import Arch
from warpglass.isa.instruction import Instruction
from warpglass.program.flow import build_blocks
from warpglass.program.liveness import count, liveness, names, register_set, runs
from warpglass.solver.life_ranges import life_ranges


def analysed(*texts, launched=False):
    code = [Instruction(16 * n, 0, f"{text} ;") for n, text in enumerate(texts)]
    return liveness(build_blocks(code), Arch(90), launched=launched)


def occupied(*texts, launched=False):
    return [" ".join(names(registers)) for registers in analysed(*texts, launched=launched).occupied.values()]


@pytest.mark.parametrize("arch", ["sm_86", "sm_120"])
def test_equals_nvdisasm_under_its_assumptions(arch, nvdisasm):
    charts = life_ranges(cubin_path(arch).read_bytes())
    for name in ("saxpy", "sum"):
        kernel = warpglass.load(cubin_path(arch)).kernel(name)
        ours = liveness(build_blocks(kernel.instructions), kernel._arch, launched=False, follow_guards=False)
        theirs = {row.address: row.occupied - {"R1"} for row in charts[kernel.name]}
        assert {address: {*names(ours.occupied[address])} - {"R1"} for address in theirs} == theirs
        assert len(theirs) > 10


def test_a_loop_keeps_its_inputs():
    assert occupied("MOV R0, R5", "IADD3 R0, R0, UR4, RZ", "@P0 BRA 0x10", "STS [RZ], R0") == [
        "R0 R5 P0 UR4",
        "R0 P0 UR4",
        "R0 P0 UR4",
        "R0",
    ]


def test_a_guarded_write_keeps_the_old_value():
    code = ("NOP", "@P0 MOV R0, 0x1", "STS [RZ], R0")
    assert occupied(*code)[0] == "R0 P0"
    assert occupied(*code, launched=True)[0] == ""


@pytest.mark.parametrize(
    ("code", "before"),
    [
        (("@P0 MOV R0, 0x1", "@!P0 MOV R0, 0x2", "STS [RZ], R0"), "P0"),
        (("@P0 MOV R0, 0x1", "@P0 STS [RZ], R0"), "P0"),
        (("@P0 MOV R0, 0x1", "@!P0 STS [RZ], R0"), "R0 P0"),
        (("@P0 MOV R0, 0x1", "VOTE.ANY P0, PT", "@P0 STS [RZ], R0"), "R0 P0"),
        (("@P0 MOV R0, 0x1", "STS [RZ], R0", "@!P0 MOV R0, 0x2"), "R0 P0"),
        (("@!PT MOV R0, R4", "STS [RZ], R0"), "R0"),
    ],
)
def test_guards_are_followed_until_their_predicate_changes(code, before):
    assert occupied("NOP", *code)[0] == before


def test_each_call_site_keeps_only_its_own_registers():
    callee = ("MOV R4, R5", "RET.REL.NODEC R20 0x0")
    sets = occupied(
        *("CALL.REL.NOINC 0x60", "STS [R8], R4", "MOV R9, RZ", "CALL.REL.NOINC 0x60", "STS [R9], R4", "EXIT"),
        *callee,
    )
    assert sets[0] == "R5 R8 R20 R21"
    assert sets[3] == "R5 R9 R20 R21"
    assert sets[6] == "R4 R5 R8 R9 R20 R21"


def test_what_cannot_be_known_is_reported():
    live = analysed("NEWOP R0", "CALL.ABS.NOINC R8", "RET.ABS.NODEC R20 0x0")
    assert [i.address for i in live.unknown] == [0]
    assert [i.address for i in live.leaving] == [16, 32]


def test_sets_of_registers():
    registers = register_set("R", 252, 8) | register_set("P", 0) | register_set("UP", 5, 2) | 1
    assert list(runs(registers)) == [("R", 0, 0), ("R", 252, 254), ("P", 0, 0), ("UP", 5, 6)]
    assert count(registers, "R") == 4
