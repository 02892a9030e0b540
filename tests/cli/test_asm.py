"""`warpglass dis --editable` and `warpglass asm`."""

from pathlib import Path

import pytest
from editable_texts import EXAMPLES, changed, cubins, line_with, text
from wrappers import DATA

import warpglass

NAME = "example.sm_86"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_there_and_back(program, encoding):
    status, out, err = program("warpglass", "dis", "--editable", EXAMPLES / f"{NAME}.cubin")
    Path("a.sass").write_text(out, encoding=encoding)
    assert (status, err) == (0, "")
    assert program("warpglass", "asm", "a.sass", "-o", "a.cubin") == (0, "", "")
    assert Path("a.cubin").read_bytes() == cubins()[NAME]


def test_an_error_names_the_file_and_leaves_the_output_alone(program):
    Path("a.sass").write_text(changed(NAME, "FADD R4, R3, R4", "FADD R4, R300, R4"))
    Path("a.cubin").write_text("kept")
    number = text(NAME).splitlines(True).index(line_with(NAME, "FADD R4, R3, R4")) + 1
    status, out, err = program("warpglass", "asm", "a.sass", "-o", "a.cubin")
    assert (status, out, err.partition(" R300")[0]) == (2, "", f"warpglass: a.sass:{number}:42:")
    assert (Path("a.cubin").read_text(), len(list(Path().iterdir()))) == ("kept", 2)


def test_keep_control_leaves_the_neighbours_of_a_deletion_alone(program):
    Path("a.sass").write_text(changed(NAME, line_with(NAME, "ISETP.NE.AND P0, PT, R6, RZ, PT"), ""))
    program("warpglass", "asm", "a.sass", "--keep-control", "-o", "a.cubin")
    assert warpglass.load("a.cubin").kernel("sum").instructions[6].control.waits == (1,)


def test_raw(program):
    Path("a.sass").write_text("[...... 5] EXIT ;")
    assert program("warpglass", "asm", "--raw", "--arch", "sm_80", "a.sass", "-o", "a.bin").status == 0
    assert Path("a.bin").read_bytes()[::-1].hex() == "000fea0003800000000000000000794d"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["asm", "bare.sass", "-o", "out"], "need `asm --raw --arch`"),
        (["asm", "bare.sass", "--raw", "-o", "out"], "add --arch"),
        (["asm", "whole.sass", "--raw", "--arch", "sm_86", "-o", "out"], "the text of a whole cubin"),
        (["asm", "whole.sass", "--arch", "sm_90", "-o", "out"], "code for sm_86, not for sm_90"),
        (["asm", "whole.sass", "-o", "whole.sass"], "input"),
        (["asm", EXAMPLES / f"{NAME}.cubin", "-o", "out"], "is not text"),
        (["dis", "--editable", EXAMPLES, "-o", "out"], "choose with --arch and --kernel"),
        (["dis", "--editable", DATA / "cuobjdump.txt", "-o", "out"], "is a listing, not a cubin"),
    ],
)
def test_the_wrong_kind_of_input_is_named(program, arguments, cause):
    Path("bare.sass").write_text("EXIT ;")
    Path("whole.sass").write_text(text(NAME))
    status, _, err = program("warpglass", *arguments)
    assert (status, cause in err, Path("out").exists()) == (2, True, False)
