"""What all commands share: exit status, standard input, pipes and output files."""

import os
import pty
import subprocess
import sys

import pytest
import wrappers
from wrappers import DATA, NOP, recorded

from warpglass.views import progress

CUBIN = DATA / "sm_86.cubin"


def process(module, *arguments, **options):
    script = f"from warpglass.cli.{module} import main; main()"
    return subprocess.Popen([sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize(
    "command",
    ["lsit", "list", "list --nope x", "list missing.so", "list . --arch volta", "extract x --kind y"],
)
def test_a_mistake_gets_one_line_and_status_2(program, command):
    status, out, err = program("warpglass", *command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_an_option_given_twice_is_refused_and_not_overridden(program):
    status, out, err = program("warpglass", "list", str(CUBIN), "--arch", "sm_90", "--arch", "sm_86")
    assert (status, out, "got sm_90, sm_86" in err) == (2, "", True)


def test_help_names_every_command(program):
    status, out, _ = program("warpglass")
    assert status == 0
    assert all(f"\n  {name} " in out for name in ("demo", "list", "extract", "dis", "solve"))


def test_standard_input():
    child = process("main", "list", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    out, err = child.communicate(recorded("lib.a"))
    assert (child.returncode, err) == (0, b"")
    assert b"# <stdin>:relocatable_device_code.o (cubin 1, sm_90)" in out


@pytest.mark.parametrize("command", ["main list", "main dis", "cuobjdump -sass"])
def test_a_closed_pipe_ends_quietly(tmp_path, command):
    cubin = wrappers.cubin({f"k{number}": NOP * 20 for number in range(300)})
    (tmp_path / "a.fatbin").write_bytes(wrappers.fatbin(*[wrappers.entry(cubin, 86)] * 20))
    with process(*command.split(), tmp_path / "a.fatbin", stdout=subprocess.PIPE) as child:
        assert child.stdout.read(10)
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk():
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        child = process("main", "list", CUBIN, stdout=full)
    assert child.communicate()[1] == b"warpglass: cannot write the output: No space left on device\n"
    assert child.returncode == 2


def test_an_output_file_is_replaced_whole_and_keeps_its_mode_and_links(program, tmp_path):
    (tmp_path / "out").write_text("earlier")
    (tmp_path / "out").chmod(0o600)
    (tmp_path / "link").symlink_to("out")
    assert program("warpglass", "list", CUBIN, "--kernel", "none", "-o", tmp_path / "link").status == 2
    assert (tmp_path / "out").read_text() == "earlier"
    assert program("warpglass", "list", CUBIN, "-o", tmp_path / "link") == (0, "", "")
    assert (tmp_path / "out").read_text() == program("warpglass", "list", CUBIN).out
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "out"]


@pytest.mark.parametrize("output", ["a.cubin", "soft", "hard", "missing/out", "."])
def test_outputs_that_are_refused(program, tmp_path, output):
    (tmp_path / "a.cubin").write_bytes(CUBIN.read_bytes())
    (tmp_path / "soft").symlink_to("a.cubin")
    (tmp_path / "hard").hardlink_to(tmp_path / "a.cubin")
    status, _, err = program("warpglass", "list", tmp_path / "a.cubin", "-o", tmp_path / output)
    assert (status, err.count("\n"), (tmp_path / "a.cubin").read_bytes()) == (2, 1, CUBIN.read_bytes())
    assert err.startswith(f"warpglass: {tmp_path / output}: ")


def test_long_work_shows_progress_in_a_log(program, monkeypatch):
    monkeypatch.setattr(progress, "_LINE_EVERY_SECONDS", 0)
    assert program("warpglass", "list", DATA / "mixed.fatbin").err.endswith("5 of 5 done (100%)\n")


def test_long_work_shows_a_bar_on_a_terminal(monkeypatch):
    monkeypatch.setattr(progress, "_BAR_AFTER_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    master, slave = pty.openpty()
    with os.fdopen(slave, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        bar = progress.Progress("warpglass")
        bar.show("[red]\x07", 0.5)
        bar.clear()
        terminal.flush()
        shown = b""
        while b"50%" not in shown:
            shown += os.read(master, 1 << 16)
    os.close(master)
    assert b"[red]\\x07" in shown
