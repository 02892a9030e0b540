import json
import os
import subprocess
import sys

from byte_edits import BUILDS, build, code, renamed, with_words, words
from wrappers import EXIT, NOP, cubin

OLD, NEW = BUILDS / "old.sm_86.cubin", BUILDS / "new.sm_86.cubin"


def test_status(program, tmp_path):
    assert program("warpglass", "diff", OLD, OLD) == (0, "# No differences\n", "")
    assert program("warpglass", "diff", OLD, NEW).status == 1
    missing = tmp_path / "missing"
    assert program("warpglass", "diff", OLD, missing, "--json") == (
        2,
        "",
        f"warpglass: {missing}: No such file or directory\n",
    )


def test_a_renaming_is_one_line_and_a_difference(program, tmp_path):
    old, path = build("old.sm_86"), tmp_path / "new.cubin"
    path.write_bytes(with_words(old, "scale", [renamed(word, {0: 6}) for word in words(old, "scale")]))
    lines = ["changed  sm_86   scale", "  renamed     registers in 2 instructions, with the same data flow"]
    assert program("warpglass", "diff", OLD, path) == (1, "\n".join([*lines, "# 1 changed\n"]), "")


def test_json(program, tmp_path):
    path = tmp_path / "diff.json"
    assert program("warpglass", "diff", OLD, NEW, "--kernel", "scale", "--json", "-o", path) == (1, "", "")
    report = json.loads(path.read_text())
    (kernel,) = report["kernels"]
    assert (kernel["status"], kernel["name"]) == ("changed", "scale")
    assert kernel["opcodes"] == {"FMUL": [1, 2], "LDG": [1, 2]}
    added = [row["new"] for row in kernel["instructions"] if row["changes"] == ["added"]]
    assert added[0] == {
        "address": 0x80,
        "word": f"{words(build('new.sm_86'), 'scale')[8]:032x}",
        "text": "LDG.E R5, [R2.64]",
    }
    assert report["data"] == [
        {"old_source": str(OLD), "new_source": str(NEW), "other": [".nv.constant3 (offsets)"]}
    ]
    assert json.loads(program("warpglass", "diff", OLD, OLD, "--json").out) == {
        "version": 1,
        "kernels": [],
        "data": [],
    }


def test_brief(program):
    status, out, _ = program("warpglass", "diff", OLD, NEW, "--brief")
    assert (status, out.count("  code        differs\n"), "FMUL" in out) == (1, 2, False)


def test_raw_words(program, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_bytes(EXIT)
    new.write_bytes(code([(1 << 128) - 1]) + EXIT)
    status, out, _ = program("warpglass", "diff", old, new, "--raw", "--arch", "sm_86")
    assert (status, f"  +       0000   .unknown 0x{'f' * 32}\n" in out) == (1, True)


def test_names_are_escaped(program, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_bytes(cubin({"a\x1b[2J": EXIT, "b\x1b": EXIT}))
    new.write_bytes(cubin({"a\x1b[2J": NOP + EXIT}))
    out = program("warpglass", "diff", old, new).out
    assert ("\x1b" in out, out.count("\\x1b")) == (False, 2)


def test_an_input_is_not_overwritten(program, tmp_path):
    path = tmp_path / "new.cubin"
    path.write_bytes(NEW.read_bytes())
    assert program("warpglass", "diff", OLD, path, "-o", path).status == 2
    assert path.read_bytes() == NEW.read_bytes()


def test_a_closed_pipe_keeps_the_status():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", "from warpglass.cli.main import main; main()", "diff", OLD, NEW]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
