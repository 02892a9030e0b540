"""Short cases, one for each rule. Distances are those of Mesa's tables for sm_86."""

import pytest
from edited_code import decoded, snippet

from warpglass.gpus.archs import Arch
from warpglass.hazards.safe import make_safe

START, END = "[15] MOV R100, RZ\n", "\n[5] EXIT"


class Made:
    """Unless it is open, the text becomes a function: its lines count from 1, after one that does nothing."""

    def __init__(self, text, sm=86, *, open_ends=False, jumps=None):
        arch = Arch(sm, "a" if sm == 90 else "")
        self.edit = snippet(text if open_ends else START + text + END, arch)
        safe = make_safe(self.edit.instructions, arch, self.edit.bare, self.edit.seams, jumps)
        self.lines, self.warnings = decoded(safe.words, arch), safe.warnings
        assert all(line.known for line in self.lines)

    def __getitem__(self, index):
        return self.lines[index].control

    def cycles(self, start, stop):
        return sum(line.control.stall_cycles for line in self.lines[start:stop])

    def changed(self):
        pairs = enumerate(zip(self.edit.instructions, self.lines, strict=True))
        return [index for index, (old, new) in pairs if old != new and index not in self.edit.bare]


def test_without_edits_even_unsafe_code_is_left_alone():
    assert Made("[1] LDS R0, [R1]\n[1] FADD R2, R0, R0").changed() == []
    assert make_safe([], Arch(86), set(), {0}) == ([], [])


def test_two_imads_in_a_loop_get_the_true_latency_and_no_waits():
    made = Made("""
        [1 w2] LDG.E R8, [R2.64]
        IMAD R0, R4, 0x1, R0
        IMAD R0, R5, 0x1, R0
        [13] ISETP.LT.AND P0, PT, R0, R6, PT
        [5 s2] @P0 BRA @1
    """)
    assert [(made[n].stall_cycles, made[n].waits) for n in (2, 3)] == [(4, ()), (5, ())]
    assert (made.changed(), made.warnings) == ([], [])


@pytest.mark.parametrize(
    ("first", "second", "cycles"),
    [
        ("IADD3 R0, R1, R2, RZ", "IADD3 R3, R0, R0, RZ", 4),
        ("IADD3 R0, R1, R2, RZ", "IADD3 R3, R1, R2, RZ", 1),
        ("IADD3 R0, R1, R2, RZ", "LDS R3, [R0]", 5),
        ("IMAD.WIDE R0, R2, R3, R4", "IADD3 R3, R1, RZ, RZ", 5),
        ("IADD3 R0, R1, R2, RZ", "HMMA.16816.F32 R8, R0, R4, R8", 7),
        ("ISETP.EQ.AND P0, PT, R1, R2, PT", "SEL R3, R1, R2, P0", 4),
        ("ISETP.EQ.AND P0, PT, R1, R2, PT", "@!P0 SEL R3, R1, R2, P1", 13),
        ("R2P PR, R1, 0x6", "@P2 MOV R3, R1", 13),
        ("R2P PR, R1, 0x6", "@P3 MOV R3, R1", 1),
        ("UIADD3 UR4, UR5, UR6, URZ", "IADD3 R0, R1, UR4, RZ", 6),
        ("UIADD3 UR4, UR5, UR6, URZ", "LDG.E R0, desc[UR4][R2.64]", 9),
        ("UIADD3 UR4, UR5, UR6, URZ", "ULDC UR8, c[0x0][UR4]", 12),
        ("UIADD3 UR4, UR5, UR6, URZ", "UMOV UR4, 0x1", 7),
        ("UIADD3 UR4, UR5, UR6, URZ", "UMOV UR5, 0x1", 3),
        ("UISETP.EQ.AND UP0, UPT, UR5, UR6, UPT", "@UP0 UMOV UR4, 0x1", 11),
        ("MOV R0, R1", "MUFU.RCP R0, R2", 6),
    ],
)
def test_distances_whichever_line_is_bare_and_across_a_seam(first, second, cycles):
    for text in (f"{first}\n{second}", f"{first}\n[1] {second}", f"[1] {first}\n---\n[1] {second}"):
        assert Made(text)[1].stall_cycles == cycles, text


def test_a_missing_distance_goes_to_the_bare_line():
    made = Made("[1] ISETP.EQ.AND P0, PT, R1, R2, PT\nNOP\n[1] MOV R5, R6\n[1] @P0 MOV R3, R1")
    assert (made[2].stall_cycles, made.changed()) == (11, [])


def test_distances_follow_a_branch_back():
    made = Made("[1] @P0 MOV R3, R1\nISETP.EQ.AND P0, PT, R1, R2, PT\n[5] @P1 BRA @1")
    assert made.cycles(2, 4) == 13


def test_a_table_gives_the_paths_of_an_indirect_jump():
    text = "LDS R0, [R1]\n[5] BRX R4 -0x30\n[5] EXIT\n[1] MOV R2, R0"
    made = Made(text, jumps={0x20: [0x30, 0x40]})
    assert (made[2].waits, made.warnings) == ((), [])
    assert made[1].write_scoreboard in made[4].waits
    blind = Made(text)
    assert blind[1].write_scoreboard in blind[2].waits
    assert "targets of this jump are not known" in dict(blind.warnings)[2]


def test_results_are_followed_into_a_call_and_out_of_it():
    made = Made("""
        LDS R0, [R1]
        [5] CALL.REL.NOINC @5
        [1] MOV R3, R2
        [5] EXIT
        [4] MOV R4, R0
        LDS R2, [R4]
        [5] RET.REL.NODEC R20 0x0
    """)
    assert made[1].write_scoreboard in made[5].waits and made[6].write_scoreboard in made[3].waits
    assert made.changed() == [3, 5]


@pytest.mark.parametrize("leaving", ["CALL.ABS.NOINC R8", "RET.ABS.NODEC R20 0x0"])
def test_everything_edited_ends_before_unknown_code_runs(leaving):
    made = Made(f"LDS R0, [R1]\nISETP.EQ.AND P0, PT, R1, R2, PT\n[5] {leaving}")
    assert made[1].write_scoreboard in made[3].waits and made.cycles(2, 4) >= 13


def test_a_snippet_assumes_the_worst_at_both_ends():
    made = Made("[1] NOP\nLDS R0, [R1]\nFADD R2, R3, R4", open_ends=True)
    assert made[1].waits == (0, 1, 2, 3, 4, 5)
    assert made[1].write_scoreboard in made[2].waits and made[2].stall_cycles >= 7
    assert made.warnings == []
    assert "may still be running" in dict(Made("LDS R0, [R1]", open_ends=True).warnings)[0]


def test_a_seam_after_the_last_line_of_a_snippet_counts():
    made = Made("[1 w1] LDS R0, [R1]\n[1] FADD R2, R3, R4\n---", open_ends=True)
    assert (made[0].stall_cycles, made[1].waits) == (2, (0, 1, 2, 3, 4, 5)) and made[1].stall_cycles >= 7


def test_the_wait_of_a_deleted_line_is_put_back_after_the_late_increment():
    made = Made("[1 w3] LDS R0, [R1]\n---\n[1] FADD R2, R0, R0")
    assert (made[1].stall_cycles, made[2].waits) == (2, (3,))


def test_a_load_that_counted_on_a_later_one_keeps_its_cover_or_gets_a_scoreboard():
    kept = Made("[1] LDS R0, [R1]\nNOP\n[2 w3] LDS R2, [R1]\n[1 s3] FADD R4, R0, R0")
    assert kept.changed() == []
    for between in ("---", "FADD R4, R0, R0\n[2 w3] LDS R2, [R1]", "---\n[2 w3] LDG.E R2, [R6.64]"):
        made = Made(f"[1] LDS R0, [R1]\n{between}\n[1 s3] FADD R4, R0, R0")
        user = next(line for line in made.lines if line.opcode == "FADD")
        assert made[1].write_scoreboard in user.control.waits


def test_a_store_gets_a_read_scoreboard_when_a_later_round_overwrites_its_data():
    made = Made("MOV R1, 0x1\n[5] NOP\n[1] STS.64 [R4], R0\n[5] @P0 BRA @1")
    assert made[3].read_scoreboard in made[1].waits and made[3].write_scoreboard is None


def test_a_count_holds_until_one_of_the_counted_loads_is_deleted():
    text = "[1 w5] LDS R0, [R1]\n{}\n[4] DEPBAR.LE SB5, 0x1\n[1] FADD R4, R0, R0"
    assert Made(text.format("NOP\n[2 w5] LDS R2, [R1]")).changed() == []
    assert Made(text.format("---"))[3].waits == (5,)
    guarded = text.replace("DEPBAR", "@P0 DEPBAR")
    assert Made(guarded.format("NOP\n[2 w5] LDS R2, [R1]"))[5].waits == (5,)


def test_bare_lines_keep_off_counted_scoreboards():
    loads = "\n".join(f"LDS R{number}, [R30]" for number in range(12))
    made = Made(f"LDGSTS.E [R20], desc[UR4][R22.64]\nLDGDEPBAR\n{loads}\nDEPBAR.LE SB0, 0x1\nBAR.SYNC 0x0")
    controls = [line.control for line in made.lines]
    assert [n for n, c in enumerate(controls) if 0 in (c.write_scoreboard, c.read_scoreboard)] == [2]
    assert not any(0 in control.waits for control in controls)
    assert made[15].stall_cycles >= 4 and made.warnings == []


def test_a_commit_takes_the_scoreboard_that_depbar_names_and_says_when_that_is_a_guess():
    made = Made("UTMACMDFLUSH\nDEPBAR.LE SB2, 0x0", 90)
    assert (made[1].read_scoreboard, made[1].stall_cycles, made.warnings) == (2, 2, [])
    assert "several" in dict(Made("UTMACMDFLUSH\nDEPBAR.LE SB2, 0x0\nDEPBAR.LE SB3, 0x1", 90).warnings)[1]


def test_memory_waits_for_a_bare_fence():
    made = Made("FENCE.VIEW.ASYNC.S\n[1] MOV R0, R1\n[1] STS [R4], R5", 90)
    assert made[1].write_scoreboard in made[3].waits and made[2].waits == ()


def test_an_accumulator_of_wgmma_needs_its_own_wait():
    text = "WARPGROUP.ARRIVE\nHGMMA.64x8x16.F32 R24, gdesc[UR4], R24, gsb0\n{}\nFADD R0, R25, R25"
    assert Made(text.format("WARPGROUP.DEPBAR.LE gsb0, 0x0"), 90).warnings == []
    for between in ("NOP", "WARPGROUP.DEPBAR.LE gsb0, 0x1"):
        assert "R25 may be in use by a wgmma" in dict(Made(text.format(between), 90).warnings)[4]


def test_a_tensor_result_is_spread_over_lines_or_reported():
    text = "HMMA.16816.F32 R8, R0, R4, R8\n{}FADD R0, R9, R9"
    made = Made(text.format("[1] NOP\n"), 90)
    assert (made.cycles(1, 3), made.warnings) == (24, [])
    assert "R9 9 cycles too early after HMMA" in dict(Made(text.format(""), 90).warnings)[2]


def test_doubles_get_a_scoreboard_where_some_chips_need_one():
    text = "DFMA R0, R2, R4, R6\nDFMA R0, R0, R4, R6"
    made = Made(text)
    assert made[1].stall_cycles == 6 and made[1].write_scoreboard in made[2].waits
    assert Made(text, 90)[1][:4] == (8, False, None, None)
    assert Made(text, 107)[1][:4] == (10, False, None, None)  # As ptxas does for kernels.cu.


def test_a_given_scoreboard_is_believed_on_any_opcode():
    assert Made("[8 w2] DFMA R0, R2, R4, R6\nMOV R8, R1", 90)[2].waits == (2,)


def test_memory_operands_take_longer_on_turing():
    assert Made("IADD3 R0, R1, R2, RZ\nSTS [R3], R0", 75)[1].stall_cycles == 8


def test_reuse_is_cleared_only_where_an_edit_comes_before_the_second_read():
    text = "[1] FADD R0, R1.reuse, R2\n[1] MOV R8, 0x1\n{}\n[1] FADD R3, R1, R2\n{}"
    assert Made(text.format("NOP", ""))[1].reuse == Made(text.format("---", ""))[1].reuse == ()
    assert Made(text.format("", "NOP"))[1].reuse == (0,)


def test_reuse_on_a_bare_line_stays_and_a_stale_one_is_reported():
    made = Made("ISETP.EQ.AND P0, PT, R1.reuse, R2, PT\nNOP\n@P0 FADD R3, R1, R2")
    assert "R1.reuse" in str(made.lines[1]) and (made.cycles(1, 3), made.warnings) == (13, [])
    assert "2 cycles too early" in dict(Made("ISETP.EQ.AND P0, PT, R1.reuse, R2, PT\n@P0 NOP").warnings)[2]
    stale = Made("FADD R0, R1.reuse, R2\nMOV R1, 0x1\nFADD R3, R1, R2")
    assert "R1.reuse keeps a value that is overwritten" in dict(stale.warnings)[1]


def test_a_stall_of_zero_is_a_long_wait_and_stays():
    assert Made("[0] ERRBAR\nNOP\nERRBAR")[1].stall_cycles == Made("ERRBAR")[1].stall_cycles == 0


def test_an_opcode_without_timing_gets_the_most_and_a_warning():
    made = Made("[1 w4] LDS R8, [R9]\nCLMAD.LO R0, R2, R4, R6\n[1] MOV R10, R1")
    assert (made[2].stall_cycles, made[2].waits) == (15, (4,)) and made[2].write_scoreboard in made[3].waits
    assert "latency of CLMAD is not known" in dict(made.warnings)[2]


def test_a_word_that_cannot_be_decoded_is_taken_to_use_everything():
    arch = Arch(86)
    words = [line.word for line in snippet(START + "LDS R0, [R1]\n[1] NOP" + END, arch).instructions]
    words[2] &= ~0xFFF
    safe = make_safe(decoded(words, arch), arch, {1}, set())
    _, load, unknown, _ = decoded(safe.words, arch)
    assert not unknown.known and load.control.write_scoreboard in unknown.control.waits
    assert "cannot be decoded" in dict(safe.warnings)[2]
