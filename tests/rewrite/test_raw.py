"""`warpglass.assemble`: bare lines as NVIDIA prints them and as people write them."""

import random
import re

import pytest
from editable_texts import EXAMPLES

import warpglass
from warpglass.rewrite.respelling import same_values
from warpglass.rewrite.source import Code, Source, without_comments

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OPERATION = (1 << 105) - 1


def printed(text, arch="sm_90", address=None):
    code = warpglass.assemble(text, arch, address)
    return [str(each).rstrip(" ;") for each in warpglass.decode(code, arch, address or 0)]


def test_a_listing_gives_the_operations_of_its_hex_comments(program):
    listing = program("warpglass-cuobjdump", "-sass", EXAMPLES / "example.sm_90.cubin").out
    halves = re.findall(r"/\* 0x(\w{16}) \*/", listing)
    expected = [int(high + low, 16) & OPERATION for low, high in zip(halves[::2], halves[1::2], strict=True)]
    for text in (listing, re.sub(r"/\* 0x\w+ \*/", "", listing), listing.lower().replace("\n", "\r\n")):
        words = [
            each.word & OPERATION for each in warpglass.decode(warpglass.assemble(text, "sm_90"), "sm_90")
        ]
        assert words == expected != []


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_text_alone_gives_the_operations_that_ptxas_wrote(arch):
    for kernel in warpglass.load(EXAMPLES / f"example.{arch}.cubin").kernels:
        ours = warpglass.decode(warpglass.assemble("\n".join(map(str, kernel.instructions)), arch), arch)
        assert [each.word & OPERATION for each in ours] == [
            each.word & OPERATION for each in kernel.instructions
        ]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("mov\tr1 ,  10", "MOV R1, 0xa"),
        ("MOV R1, -1", "MOV R1, 0xffffffff"),
        ("MOV R1, R2, 0xf", "MOV R1, R2"),
        ("IMAD R0, R1, 0x1, R2", "IMAD.IADD R0, R1, 0x1, R2"),
        ("IMAD R0, R1.reuse, 0x1, R2", "IMAD.IADD R0, R1.reuse, 0x1, R2"),
        ("IMAD R0, RZ, RZ, R2", "IMAD.MOV R0, RZ, RZ, R2"),
        ("IMAD R0, R1, 0xffffffff, R2", "IMAD R0, R1, -0x1, R2"),
        ("LDS R1, [R2-4]", "LDS R1, [R2+-0x4]"),
        ("LDS R1, [ R2 + 0x0 ]", "LDS R1, [R2]"),
        ("FMUL R1, R2, 0.1", "FMUL R1, R2, 0.10000000149011611938"),
        ("FMUL R1, R2, 1e3", "FMUL R1, R2, 1000"),
        ("FMUL R1, R2, 3.14159265", "FMUL R1, R2, 3.1415927410125732422"),
        ("/* add */ BRA 0x0", "BRA 0x0"),
        ("@PT EXIT", "EXIT"),
    ],
)
def test_other_spellings(written, expected):
    assert printed(written) == [expected]


@pytest.mark.parametrize(
    ("line", "column", "cause", "nearest"),
    [
        ("IADD3 R300, R1, R2, RZ", 7, "out of range", "IADD3 R254, R1, R2, RZ"),
        ("MOV R1, 0x1ffffffff", 9, "out of range", "MOV R1, 0xffffffff"),
        ("LDS R1, [R2+0x1000000]", 13, "out of range", "LDS R1, [R2+0x7fffff]"),
        ("@P7 EXIT", 2, "out of range", "@P6 EXIT"),
        ("UMOV UR63, 0x1", 6, "out of range", "UMOV UR62, 0x1"),
        ("BRA 0x12", 5, "not a multiple of 4", "BRA 0x10"),
        ("LDG.E.128 R6, desc[UR4][R2.64]", 11, "a group of 4", "R4"),
        ("LDG.E R6, desc[UR4][R3.64]", 21, "a 64-bit pair", "R2"),
        ("DADD R254, R2, R4", 6, "R254 is the last", "R252"),
        ("DADD R2, R4, 0.1", 14, "does not fit", "DADD R2, R4, 0.10000002384185791016"),
        ("FADDD R1, R2, R3", 1, "is not an opcode", "FADD R1, R2, R3"),
        ("IMAD.WIED R4, R0, 0x4, R2", 5, "cannot have .WIED", "IMAD.WIDE R4, R0, 0x4, R2"),
        ("FADD.RZ.FTZ R1, R2, R3", 8, "cannot have .FTZ here", "FADD.FTZ.RZ R1, R2, R3"),
        ("FADD.RZ.RM R1, R2, R3", 8, "cannot have .RM", "FADD.RZ R1, R2, R3"),
        ("ISETP.GE P0, PT, R1, R2, PT", 10, "lacks a modifier", "ISETP.GE.AND P0, PT, R1, R2, PT"),
        ("IADD3 R1, |R2|, R3, RZ", 11, "cannot have '|'", "IADD3 R1, R2, R3, RZ"),
        ("FADD R1, R2, 0x3f800000", 14, "expected a decimal float", "FADD R1, R2, 1"),
        ("MOV R1, 1.5", 9, "expected an integer", "MOV R1, 0x3fc00000"),
        ("FMUL R1, R2, 16777217", 14, "does not fit an f32", "FMUL R1, R2, 16777216"),
        ("FMUL R1, R2, 2.0f", 14, "cannot have", "FMUL R1, R2, 2"),
        ("LDG.E R4, [R2.64]", 1, "do not go together", "LDG.E R4, desc[UR4][R2.64]"),
        ("LOP3.LUT R0, R1, R2, RZ, 0xc0", 30, "needs more", "0xc0, !PT"),
        ("NOP /* open", 5, "a comment must end on its own line", ""),
        ("#if 0", 1, "no preprocessor", ""),
        ("UTCHMMA R0", 1, "sm_90 has no UTCHMMA; it is in sm_100", ""),
        ("[...... 16] NOP", 1, "a stall of 16", "0 to 15"),
        ("[...... 13] NOP", 13, "needs y", "[...... 13y      ]"),
        ("[...... 1 w6] S2R R0, SR_TID.X", 1, "a scoreboard is out of range", "0 to 5"),
        ("[...... 2y] FADD R1, R2.reuse, R3", 13, ".reuse needs", "[......  2       ]"),
        ("{bits[16:24]=0x5} MOV R1, R2", 19, "would make it print as MOV R5, R2", ""),
        ("top: top: NOP", 6, "already defined", ""),
    ],
)
def test_an_error_has_the_place_the_cause_and_the_nearest_spelling(line, column, cause, nearest):
    with pytest.raises(warpglass.Error) as raised:
        warpglass.assemble(f"NOP ;\n{line} ;", "sm_90")
    message = str(raised.value)
    assert (message.partition(" ")[0], cause in message, message.endswith(nearest)) == (
        f"<text>:2:{column}:",
        True,
        True,
    )


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("Call this twice", []),
        ("Note: the inner loop", []),
        ("bra top", ["BRA 0x10"]),
        ("again: NOP", ["NOP"]),
    ],
)
def test_a_title_is_passed_over_and_an_instruction_never(first, expected):
    assert printed(f"{first}\ntop: EXIT") == [*expected, "EXIT"]


def test_a_numeric_branch_follows_the_line_that_has_that_address():
    text = "/*0100*/ NOP ;\nMOV R1, R2 ;\n/*0110*/ EXIT ;\n/*0120*/ BRA 0x110 ;"
    assert printed(text, address=0x100)[-1] == "BRA 0x120"
    with pytest.warns(UserWarning, match="no instruction starts at 0x18"):
        warpglass.assemble("BRA 0x18", "sm_90")


@pytest.mark.parametrize(
    ("written", "wrong"),
    [
        ("IADD3 R300, R1, R2, RZ", "IADD3 R44, R1, R2, RZ"),
        ("MOV R1, 0x1ffffffffff", "MOV R1, 0xffffffff"),
        ("LDS R1, [R2-4]", "LDS R1, [R2+0x4]"),
        ("FMUL R1, R2, 0.1", "FMUL R1, R2, 0.125"),
        ("LEA R1, R2, 0x3, 0x4", "LEA R1, R2, 0x4, 0x3"),
    ],
)
def test_the_second_opinion_sees_other_values(written, wrong):
    assert same_values(written, written)
    assert not same_values(written, wrong)


def test_the_compiled_reader_takes_lines_only_as_the_general_one_does():
    rng, taken = random.Random(0), 0
    pieces = [
        "/*",
        "*/",
        "//",
        "0a",
        "[",
        "]",
        "{",
        "}",
        " ",
        "\t",
        ";",
        ":",
        '"',
        "(*",
        "*)",
        "é",
        ".L1",
        "\xa0",
    ]
    for _ in range(20_000):
        line = rng.choice(["  /*01Af*/ [0..... 1] {desc=UR4} @P0 BRA `(.L1) ;", "NOP;", ".L12:"])
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(line) + 1)
            line = line[:at] + rng.choice(pieces) + line[at + rng.randrange(3) :]
        quick, general, source = Code(), Code(), Source("")
        if quick.add_plain([line], 0):
            bare = without_comments(line)
            general.add(source, 1, bare, general.add_labels(source, 1, bare))
            assert quick == general, line
            taken += 1
    assert 5_000 < taken < 15_000


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("BSYNK B0\nEXIT", "took this line for a title; did you mean BSYNC"),
        ("FSEL R5, R5, -QNAN , P0 ; EXIT", "does not say which NaN"),
        ("/*0000*/ MOV R4, 0x10 ;\nNOP ;\n/*0010*/ RET.REL.NODEC R4 0x0 ;", "has not followed"),
    ],
)
def test_a_guess_is_never_silent(text, warning):
    with pytest.warns(UserWarning, match=warning):
        warpglass.assemble(text, "sm_90")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["DSETP.NAN.AND P0, PT, R2, R10, PT ;", "NANOSLEEP R4 ;"])
def test_a_name_with_nan_in_it_is_no_nan(text):
    assert warpglass.assemble(f"{text}  /* 0x0000000000000000 */", "sm_90") == warpglass.assemble(
        text, "sm_90"
    )


def test_a_nan_takes_its_bits_from_the_hex_beside_it():
    """ptxas selects the upper half of a double's -inf so."""
    code = warpglass.assemble("/*0070*/ FSEL R5, R5, -QNAN , P0 ;  /* 0xfff0000005057808 */", "sm_90")
    assert code[:8][::-1].hex() == "fff0000005057808"
