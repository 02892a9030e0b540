"""The text alone gives the compiler's bytes back, however it was saved, and damage gives an error."""

import hashlib
import random
import re
import tarfile
import warnings
from pathlib import Path

import editable_texts
import pytest
from editable_texts import changed, cubins, line_with, text

import warpglass
from warpglass.containers.cubin import Cubin
from warpglass.rewrite.editable.writer import editable

STORED = Path(__file__).parents[2] / "data" / "rewrite" / "stored"
NAME = "example.sm_86"

SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "lower": str.lower,
    "upper": str.upper,
    "tabs": lambda text: re.sub(" +", "\t", text),
    "spaces": lambda text: text.replace(" ", "   ").replace(",", " , ").replace("\n", " \n"),
    "tight": lambda text: re.sub(r"(?m)^ +|(?<=,) | (?=;)", "", text),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "title": lambda text: f"\ufeffMy kernel; second try\n\n```sass\n{text}```\n",
    "comments": lambda text: text.replace(" ;\n", " ; // a note; /* more\n"),
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("name", cubins())
def test_unedited_text_gives_the_same_bytes_and_no_warning(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert warpglass.asm(text(name)) == cubins()[name]
    assert ".unknown" not in text(name)


@pytest.mark.parametrize("name", [NAME, "tables-rdc-120"])
@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.filterwarnings("ignore:.*latency of PMTRIG")
def test_case_spacing_and_line_ends_make_no_difference(name, saving):
    assert warpglass.asm(SAVINGS[saving](text(name))) == cubins()[name]
    edited = text(name).replace("    /*0010*/", "    IMAD R30, R1, 0x1f, RZ ;\n    /*0010*/")
    assert warpglass.asm(SAVINGS[saving](edited)) == warpglass.asm(edited) != cubins()[name]


def test_texts_stored_by_version_1_give_the_cubins_that_they_were_made_from():
    with tarfile.open(STORED / "version1.tar.xz") as archive:
        stored = {member.name: archive.extractfile(member).read().decode() for member in archive}
    assert len(stored) == 8
    for name, old in stored.items():
        assert hashlib.sha256(warpglass.asm(old)).hexdigest() == re.search(r"\.original (\w+)", old)[1], name


def test_words_with_any_bits_flipped_come_back():
    """Hidden bits, illegal control fields and unknown words, which no compiler writes."""
    rng, kinds = random.Random(0), set()
    for name in ("example.sm_75", NAME, "example.sm_120") * 4:
        data = bytearray(cubins()[name])
        for function in Cubin(cubins()[name]).functions:
            start = cubins()[name].index(bytes(function.code))
            for at in range(start, start + len(function.code), 16):
                data[at + rng.randrange(16)] ^= 1 << rng.randrange(8)
        written = editable(Cubin(bytes(data))).text
        assert warpglass.asm(written) == data
        kinds |= set(re.findall(r"\.unknown|bits\[|\.fixed", written))
    assert len(kinds) == 3


def place(text, part):
    before = text[: text.index(part)]
    return f"<text>:{before.count(chr(10)) + 1}:{len(before.rpartition(chr(10))[2]) + 1}: "


@pytest.mark.parametrize(
    ("old", "new", "blamed", "cause"),
    [
        (
            "FADD R4, R3, R4",
            "FADD R4, R300, R4",
            "R300",
            "out of range: R0 to R254, or RZ; nearest: FADD R4, R254",
        ),
        ("IMAD.WIDE R2, R0, R3,", "IMAD.WIDE R33, R0, R3,", "R33", "cannot start a 64-bit pair"),
        ("FADD R4, R3, R4", "BRA `(.Loop)", "`(.Loop", ".Loop is not a label here"),
        ("FADD R4, R3, R4", "BRA 0x18", "BRA 0x18", "no instruction starts at 0x18"),
        ("FADD R4, R3, R4", "BRA 0x7000", "BRA 0x7000", "no instruction starts at 0x7000"),
        ("FADD R4, R3, R4 ;", "NOP ;\n.regsters 4", ".regsters", "not a directive; nearest: .registers"),
        ("FADD R4, R3, R4 ;", "NOP ;\n.registers 256", "256\n", "256 registers are out of range"),
        (".warpglass 1", ".warpglass 22", "22", "reads version 1 only; upgrade"),
        (".arch sm_86", ".arch sm_89", "sm_89", "the arch cannot be changed"),
        ('".nv.callgraph"', '".nv.mine"', '".nv.mine"', "sections cannot be renamed"),
    ],
)
def test_an_error_gives_the_place_and_the_cause(old, new, blamed, cause):
    edited = changed(NAME, old, new)
    with pytest.raises(warpglass.Error) as raised:
        warpglass.asm(edited)
    assert str(raised.value).startswith(place(edited, blamed))
    assert cause in str(raised.value)


def test_a_text_that_was_cut_short_or_lost_data_is_refused():
    for share in (0.2, 0.5, 0.99):
        lines = text(NAME).splitlines(True)
        with pytest.raises(warpglass.Error, match="cut short"):
            warpglass.asm("".join(lines[: int(share * len(lines))]))
    with pytest.raises(warpglass.Error, match="bytes in place of"):
        warpglass.asm(text(NAME).replace(line_with(NAME, ".bytes"), "", 1))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [NAME, "tables-rdc-120"])
def test_a_damaged_text_gives_an_error_or_a_cubin_that_reads(name):
    rng, lines, errors = random.Random(name), editable_texts.text(name).split("\n"), 0
    for _ in range(120):
        damaged, at = lines.copy(), rng.randrange(len(lines))
        words = re.split(r"(\w+)", lines[at])
        words[rng.randrange(len(words))] = rng.choice(
            ["", "0", "0xffffffff", "9" * 30, ".L1", "é", "R1", "\0"]
        )
        damaged[at : at + 1] = rng.choice([[], [lines[at]] * 2, [rng.choice(lines)], *[["".join(words)]] * 3])
        try:
            assert Cubin(warpglass.asm("\n".join(damaged))).sections
        except warpglass.Error as error:
            assert str(error).startswith("<text>")
            errors += 1
    assert 20 < errors < 110
