"""Compiled kernels, edited at random and made safe, in an independent timing simulation."""

import random

import pytest
from edited_code import CONTROL, decoded, random_edit, rebuilt, snippet
from timing_simulation import Hazard, simulate

from warpglass.gpus.archs import Arch
from warpglass.hazards.safe import make_safe

EDITS = {
    "strip some": {"strip": 0.15},
    "strip most": {"strip": 0.7},
    "delete": {"delete": 0.08},
    "insert": {"insert": 0.06},
    "swap": {"swap": 0.08},
    "all": {"strip": 0.1, "delete": 0.05, "insert": 0.05, "swap": 0.05},
}


def hazard(instructions, arch, paths=4):
    try:
        for seed in range(paths):
            simulate(instructions, arch, random.Random(seed))
    except Hazard as found:
        return str(found)
    return None


def plain_text(instruction):
    return str(instruction).replace(".reuse", "").rstrip(" ;")


def made_safe(edit, arch):
    """Also checks that nothing but control fields changed, and that no given field was weakened."""
    safe = make_safe(edit.instructions, arch, edit.bare, edit.seams)
    result = decoded(safe.words, arch)
    for index, (before, after) in enumerate(zip(edit.instructions, result, strict=True)):
        assert (before.word ^ after.word) & ~CONTROL == 0
        assert plain_text(before) == plain_text(after)
        if index not in edit.bare and before.word != after.word:
            old, new = before.control, after.control
            assert new.stall_cycles >= old.stall_cycles and (old.stall_cycles or not new.stall_cycles)
            assert set(new.waits) >= set(old.waits) and set(new.reuse) <= set(old.reuse)
            assert old.write_scoreboard in (None, new.write_scoreboard)
            assert old.read_scoreboard in (None, new.read_scoreboard)
    return result, safe.warnings


def test_the_simulation_accepts_what_ptxas_scheduled(compiled):
    assert len(compiled) >= 7
    for name, arch, instructions in compiled:
        assert hazard(instructions, arch, paths=12) is None, name


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[3] FADD R0, R1, R2\n[1] FADD R3, R0, R0", "reads R0 3 cycles after"),
        ("[4] IMAD R0, R1, R2, R3\n[1] IADD3 R3, R0, R0, RZ", "reads R0 4 cycles after"),
        ("[12] ISETP.EQ.AND P0, PT, R1, R2, PT\n[1] @P0 MOV R3, R0", "reads P0 12 cycles after"),
        ("[8] UIADD3 UR4, UR5, UR6, URZ\n[1] LDS R0, [UR4]", "reads UR4 8 cycles after"),
        ("[2 w0] LDS R0, [R1]\n[1 s1] MOV R3, R0", "does not wait"),
        ("[1 w0] LDS R0, [R1]\n[1 s0] MOV R3, R0", "does not wait"),
        ("[2 w0] LDS R0, [R1]\n[1] MOV R0, R3", "does not wait"),
        ("[2] LDG.E R0, [R2.64]\n[2 w0] LDG.E R1, [R2.64]\n[1 s0] MOV R3, R0", "does not wait"),
        ("[2 r0] STS [R1], R0\n[1] MOV R0, R3", "overwrites a source"),
        ("[2 w0] LDS R0, [R1]\n[4] DEPBAR.LE SB0, 0x1\n[1] MOV R3, R0", "does not wait"),
        ("[1] FADD R0, R1.reuse, R2\n[5] MOV R1, 0x1\n[1] FADD R3, R1, R2", "from the reuse cache"),
    ],
)
def test_the_simulation_catches_planted_faults(text, complaint):
    assert complaint in hazard(snippet(text, Arch(86)).instructions, Arch(86))


def test_wholly_bare_kernels_are_safe_and_stall_about_as_long_as_ptxas(compiled):
    ours = theirs = 0
    for name, arch, instructions in compiled:
        lines = range(len(instructions))
        edit = rebuilt(instructions, list(lines), set(lines), arch)
        assert hazard(edit.instructions, arch), name
        result, warnings = made_safe(edit, arch)
        assert (hazard(result, arch, paths=8), warnings) == (None, []), name
        for old, new in zip(instructions, result, strict=True):
            if old.control.stall_cycles:
                ours, theirs = ours + new.control.stall_cycles, theirs + old.control.stall_cycles
    assert ours < 1.1 * theirs


@pytest.mark.parametrize("kind", EDITS)
def test_random_edits_are_made_safe(compiled, kind):
    rng, broken, judged = random.Random(kind), 0, 0
    for name, arch, instructions in compiled:
        uses_tensors = any("MMA." in str(line).replace(".MMA.", "") for line in instructions)
        for _ in range(1 if uses_tensors else 4):
            edit = random_edit(instructions, arch, rng, **EDITS[kind])
            result, warnings = made_safe(edit, arch)
            if warnings:
                # Only a tensor result can outlast the longest stall, or have no scoreboard to wait for.
                assert uses_tensors and all("MMA" in message.upper() for _, message in warnings), warnings
                continue
            assert hazard(result, arch) is None, name
            judged += 1
            broken += hazard(edit.instructions, arch, paths=2) is not None
    assert broken > judged / 3


def test_a_bare_nop_costs_little_and_leaves_its_neighbours_alone(compiled):
    rng, cycles, changed, tried = random.Random(1), 0, 0, 0
    for _, arch, instructions in compiled:
        nop = next(index for index, line in enumerate(instructions) if line.opcode == "NOP")
        for place in rng.sample(range(1, nop), min(nop - 1, 8)):
            order = [*range(place), nop, *range(place, len(instructions))]
            edit = rebuilt(instructions, order, {place}, arch)
            result, warnings = made_safe(edit, arch)
            assert warnings == []
            pairs = zip(edit.instructions, result, strict=True)
            changed += sum(a.control[:5] != b.control[:5] for a, b in pairs if a.address != 16 * place)
            cycles, tried = cycles + result[place].control.stall_cycles, tried + 1
    assert changed == 0
    assert cycles < 2 * tried
