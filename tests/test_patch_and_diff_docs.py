"""Runs the examples in docs/patching.md and docs/diff.md."""

import doctest
import re
from pathlib import Path

import pytest
from byte_edits import BUILDS, flipped, grown
from wrappers import elf, recorded

from warpglass.containers import fatbin
from warpglass.containers.cubin import Cubin

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    archive = recorded("lib.a")
    start = archive.index(fatbin.MAGIC)
    first = archive[start : fatbin.declared_end(memoryview(archive), start)]
    cubin = first[first.index(b"\x7fELF") :]
    cubin = cubin[: Cubin(cubin).size_bytes]
    files = {
        "lib.a": archive,
        "libsaxpy.so": elf([(".nv_fatbin", first)]),
        "edited.cubin": flipped(cubin),
        "grown.cubin": grown(cubin, 1200),
        **{path.name: path.read_bytes() for path in BUILDS.glob("*.cubin")},
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["patching.md", "diff.md"])
def test_examples(program, folder, page):
    commands = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", (DOCS / page).read_text(), re.MULTILINE)
    for command, output in commands:
        _, out, err = program(*command.split())
        assert out + err == output
    failed, attempted = doctest.testfile(str(DOCS / page), module_relative=False)
    assert (failed, attempted > 2, len(commands) > 0) == (0, True, True)
