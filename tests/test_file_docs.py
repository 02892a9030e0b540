"""Runs the examples in docs/api.md and docs/files.md."""

import doctest
import re
from pathlib import Path

import pytest

from warpglass.example import FOLDER

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(autouse=True)
def beside_the_example(monkeypatch):
    monkeypatch.chdir(FOLDER)


def test_api():
    failed, attempted = doctest.testfile(str(DOCS / "api.md"), module_relative=False)
    assert (failed, attempted > 5) == (0, True)


def test_files(program):
    command, output = re.search(r"```console\n\$ (.*)\n([^`]*)```", (DOCS / "files.md").read_text()).groups()
    assert program(*command.split()) == (0, output, "")
