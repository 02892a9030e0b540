import hashlib
import json

import pytest
import wrappers
from wrappers import DATA, EXIT, NOP, recorded

CASES = dict(case.split("\n")[:2] for case in recorded("cuobjdump.txt").decode().split("$$ ")[1:])


def saved(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["mixed.fatbin", "lz4.fatbin", "concat.fatbin", "lib.a"])
def test_the_bytes_are_those_that_cuobjdump_saves(program, tmp_path, name):
    status, out, _ = program("warpglass", "extract", DATA / name, "-o", tmp_path / "new" / "folder")
    assert (status, sorted(out.splitlines())) == (0, sorted(str(tmp_path / path) for path in saved(tmp_path)))
    digests = sorted(hashlib.sha256(data).hexdigest() for data in saved(tmp_path).values())
    assert digests == sorted(json.loads(CASES[f"-xelf all -xptx all {name}"]).values())


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("--arch sm_90", ["mixed.2.sm_90.cubin", "mixed.3.sm_90a.cubin"]),
        ("--kind ptx --kernel sax*", ["mixed.1.sm_80.ptx"]),
        ("--arch sm_100 --kernel saxpy", ["mixed.4.sm_100f.cubin"]),
    ],
)
def test_a_choice_does_not_change_the_names(program, tmp_path, options, names):
    out = program(
        "warpglass", "extract", DATA / "mixed.fatbin", "--json", "-o", tmp_path, *options.split()
    ).out
    assert [file["path"] for file in json.loads(out)["files"]] == [str(tmp_path / name) for name in names]
    assert sorted(saved(tmp_path)) == names


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--arch sm_86 --kind ptx", "holds no PTX for sm_86; it holds cubins"),
        ("--kernel no", "it holds saxpy"),
    ],
)
def test_nothing_is_made_when_nothing_matches(program, tmp_path, options, cause):
    status, _, err = program(
        "warpglass", "extract", DATA / "mixed.fatbin", "-o", tmp_path / "a", *options.split()
    )
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert cause in err


def test_names_cannot_leave_the_folder_or_collide(program, tmp_path):
    names = ("../../k.cubin", "/k.cubin", "..\\K.cubin", "C:k\x1b.cubin", "..", "é" * 300, "k-2.sm_86.cubin")
    members = {name: wrappers.cubin({f"k{number}": EXIT}) for number, name in enumerate(names)}
    (tmp_path / "a.zip").write_bytes(wrappers.wheel(members))
    folder = tmp_path / "deep" / "down"
    assert program("warpglass", "extract", tmp_path / "a.zip", "-o", folder).status == 0
    assert len(saved(tmp_path)) == len(names) + 1
    assert sorted(saved(folder).values()) == sorted(members.values())
    assert all(name.isprintable() and name[0] != "." and "/" not in name for name in saved(folder))


def test_a_link_in_the_folder_is_replaced_not_followed(program, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "precious").write_bytes(b"keep")
    (tmp_path / "out" / "old50.sm_50.cubin").symlink_to(tmp_path / "precious")
    program("warpglass", "extract", DATA / "old50.cubin", "-o", tmp_path / "out")
    assert saved(tmp_path) == {"precious": b"keep", "out/old50.sm_50.cubin": recorded("old50.cubin")}


def test_an_input_is_not_overwritten(program, tmp_path):
    (tmp_path / "a.fatbin").write_bytes(wrappers.fatbin(wrappers.entry(wrappers.cubin({"k": EXIT}), 86)))
    (tmp_path / "a.1.sm_86.cubin").write_bytes(edited := wrappers.cubin({"k": NOP}))
    status, _, err = program("warpglass", "extract", tmp_path, "-o", tmp_path)
    assert (status, (tmp_path / "a.1.sm_86.cubin").read_bytes()) == (2, edited)
    assert "is an input" in err
