import json

import pytest
import wrappers
from wrappers import DATA, EXIT, recorded


def listed(program, *arguments):
    return json.loads(program("warpglass", "list", "--json", *arguments).out)


def test_the_table_has_the_figures_of_cuobjdump(program):
    status, out, err = program("warpglass", "list", DATA / "sm_86.cubin", "--kernel", "reverse<int>")
    titles, source, row, total = out.splitlines()
    assert (status, err, source) == (0, "", f"# {DATA / 'sm_86.cubin'}")
    assert titles.split() == ["arch", "regs", "shared", "local", "constant", "params", "size", "kernel"]
    assert row.split()[:6] == ["sm_86", "12", "256", "16", "364", "2"]
    assert row.endswith("  void demo::reverse<int>(int*, int)")
    assert total.startswith("# 1 function")


def test_json(program):
    document = listed(program, DATA / "mixed.fatbin")
    assert document["kernels"][0] == {
        "name": "saxpy",
        "demangled_name": "saxpy",
        "arch": "sm_86",
        "source": f"{DATA / 'mixed.fatbin'} (cubin 1, sm_86)",
        "is_device_function": False,
        "registers": 10,
        "shared_bytes": 0,
        "local_bytes": 0,
        "constant_bytes": 376,
        "parameters": [
            {"ordinal": ordinal, "offset_bytes": offset, "size_bytes": size}
            for ordinal, (offset, size) in enumerate([(0, 4), (4, 4), (8, 8), (16, 8)])
        ],
        "code_bytes": 384,
    }
    assert [(other["kind"], other["arch"]) for other in document["other_code"]] == [("ptx", "sm_80")]


@pytest.mark.parametrize("arch", ["sm_90", "sm_90a", "90"])
def test_an_arch_takes_its_suffixes_as_in_cuobjdump(program, arch):
    kernels = listed(program, DATA / "mixed.fatbin", "--arch", arch)["kernels"]
    assert [kernel["arch"] for kernel in kernels] == ["sm_90", "sm_90a"]


def test_ptx_alone_and_cubins_without_code(program, tmp_path):
    status, out, _ = program("warpglass", "list", DATA / "mixed.fatbin", "--arch", "sm_80")
    assert (status, out) == (0, "# No kernels; it holds PTX for sm_80\n")
    (tmp_path / "empty.cubin").write_bytes(wrappers.cubin({}))
    assert listed(program, tmp_path / "empty.cubin") == {"version": 1, "kernels": [], "other_code": []}


def test_json_stays_whole_around_damage(program, tmp_path):
    payloads = (
        b"junk",
        wrappers.cubin({"a": EXIT}),
        wrappers.cubin({}),
        b"junk",
        recorded("old50.cubin"),
        b"junk",
    )
    (tmp_path / "a.fatbin").write_bytes(
        wrappers.fatbin(*(wrappers.entry(payload, 86) for payload in payloads))
    )
    status, out, err = program("warpglass", "list", "--json", tmp_path / "a.fatbin")
    assert (status, len(err.splitlines())) == (2, 3)
    assert [(k["name"], k["arch"]) for k in json.loads(out)["kernels"]] == [
        ("a", "sm_86"),
        ("saxpy", "sm_50"),
    ]


def test_a_flood_of_problems_is_cut_short(program, tmp_path):
    (tmp_path / "a.fatbin").write_bytes(wrappers.fatbin(*[wrappers.entry(b"junk", 86)] * 50))
    status, out, err = program("warpglass", "list", tmp_path / "a.fatbin")
    assert (status, out, len(err.splitlines())) == (2, "", 21)
    assert err.endswith("30 more problems are not shown\n")


def test_names_stay_text(program, tmp_path):
    path = tmp_path / "\x1b[2J.cubin"
    path.write_bytes(wrappers.cubin({"a\x1b]0;title\x07\n\u202e": EXIT}))
    out = program("warpglass", "list", path).out
    assert "a\\x1b]0;title\\x07\\n\\u202e" in out
    assert "\x1b" not in out + program("warpglass", "list", path, "--kernel", "b").err


def test_raw_words(program, tmp_path):
    (tmp_path / "words").write_bytes(EXIT * 3)
    (kernel,) = listed(program, tmp_path / "words", "--raw", "--arch", "sm_86")["kernels"]
    assert (kernel["code_bytes"], kernel["registers"]) == (48, None)
    assert "add --arch" in program("warpglass", "list", tmp_path / "words", "--raw").err
    (tmp_path / "words").write_bytes(EXIT + b"x")
    assert "17 bytes are not" in program("warpglass", "list", tmp_path / "words", "--raw", "--arch", "86").err
