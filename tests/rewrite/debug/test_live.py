"""NVIDIA's own readers, and its linker, on edited cubins."""

import re
import subprocess
from collections import defaultdict

import debug_reference as reference
import pytest
from debug_edits import cubins, edited, insert, moves_of, owners, shuffle

from warpglass.containers.cubin import Cubin
from warpglass.errors import Error
from warpglass.solver.vendor import find_tool


@pytest.fixture
def tool(tmp_path):
    """`tool("cuobjdump", cubin, "-elf")` gives what it prints."""

    def run(name, cubin, *arguments):
        try:
            program = find_tool(name)
        except Error as error:
            pytest.skip(str(error))
        path = tmp_path / "input.cubin"
        path.write_bytes(cubin.data)
        return subprocess.run([program, path, *arguments], check=True, capture_output=True, text=True).stdout

    return run


def carried(facts, cubin, moves):
    names = {function.section.number: function.name for function in cubin.functions}
    pairs = [(names[n], new, old) for n, move in moves.items() for new, old in owners(move).items()]
    return {(name, new): facts[name, old] for name, new, old in pairs if (name, old) in facts}


def sources(listing):
    """By function and address, the calls and the line that nvdisasm printed last."""
    found = {}
    for name, code in re.findall(r"\.section\t\.text\.(\w+),(.*?)(?=\n//-----|\Z)", listing, re.DOTALL):
        shown = None
        for comments, address in re.findall(r"((?:\t//##.*\n)*) +/\*(\w+)\*/", code):
            shown = comments or shown
            if shown:
                found[name, int(address, 16)] = shown
    return found


@pytest.mark.parametrize("flag", ["-g", "-gi", "-gp"])
@pytest.mark.parametrize("name", ["lineinfo.sm_86", "old.lineinfo.sm_90", "rdc.G.sm_90"])
def test_nvdisasm_shows_each_instruction_at_its_line(tool, name, flag):
    old = Cubin(cubins()[name])
    moves = moves_of(old, shuffle)
    before, after = (
        sources(tool("nvdisasm", each, "-c", "-ndf", flag)) for each in (old, edited(old, moves))
    )
    assert after == carried(before, old, moves) != {}


def live_registers(dump):
    found = defaultdict(set)
    for name, entries in re.findall(r"Function Name: (\S+)\n.*\n((?: +\(reg: .*\n)+)", dump):
        for register, start, end in re.findall(r"(\(reg: .*), (\w+), (\w+)", entries):
            for address in range(int(start, 16), int(end, 16), 16):
                found[name, address].add(register)
    return dict(found)


@pytest.mark.parametrize("name", ["G.sm_86", "old.G.sm_90"])
def test_cuobjdump_shows_the_same_registers_and_the_new_frames(tool, name):
    old = Cubin(cubins()[name])
    moves = moves_of(old, shuffle)
    new = edited(old, moves)
    before, after = (tool("cuobjdump", each, "-elf") for each in (old, new))
    assert live_registers(after) == carried(live_registers(before), old, moves) != {}
    frames = re.findall(r"address_range: +(\w+)\n +function: +(\S+)", after)
    assert {name: int(size, 16) for size, name in frames} == {f.name: len(f.code) for f in new.functions}


@pytest.mark.parametrize("edit", [insert, shuffle])
@pytest.mark.parametrize("name", ["rdc.G.sm_86", "rdc.G.sm_90", "rdc.lineinfo.sm_90"])
def test_editing_and_linking_give_the_same_tables_in_either_order(tool, tmp_path, name, edit):
    other, output = tmp_path / "other.cubin", tmp_path / "linked.cubin"
    other.write_bytes(cubins()[name.replace("rdc", "outside")])

    def link(cubin):
        tool("nvlink", cubin, other, f"-arch={cubin.arch}", "-o", output)
        return Cubin(output.read_bytes())

    def change(cubin):
        return edited(cubin, moves_of(cubin, edit, only="first"))

    old = Cubin(cubins()[name])
    one, two = link(change(old)), change(link(old))
    for table in (".debug_line", ".nv_debug_line_sass"):
        assert reference.lines(one, table) == reference.lines(two, table) != reference.lines(link(old), table)
    for read in (
        reference.scopes,
        reference.listed,
        reference.registers,
        reference.frames,
        reference.line_units,
    ):
        assert read(one) == read(two)
