"""Runs the examples in docs/writing.md."""

import doctest
import re
from pathlib import Path

import warpglass
from warpglass.rewrite.fresh.needs import REFUSED

PAGE = Path(__file__).parents[3] / "docs" / "writing.md"


def test_examples(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = re.search(r"```sass\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    Path("fill.sass").write_text(text)
    Path("narrow.sass").write_text(text.replace("to[2]", "to"))
    commands = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", PAGE.read_text(), re.MULTILINE)
    outcomes = [program(*command.split()) for command, _ in commands]
    assert [outcome.out + outcome.err for outcome in outcomes] == [output for _, output in commands]
    assert [outcome.status for outcome in outcomes] == [0, 2]
    assert Path("fill.cubin").read_bytes() == warpglass.asm(text)
    assert not Path("narrow.cubin").exists()
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False)
    assert (failed, attempted) == (0, 4)


def test_the_table_lists_the_refused_opcodes():
    assert set(re.findall(r"`(\w+)`", PAGE.read_text().partition("| Needs |")[2])) == set(REFUSED)
