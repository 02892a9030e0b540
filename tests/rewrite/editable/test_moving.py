"""Code that moves, judged by ptxas's own builds and by NVIDIA's tools."""

import random
import re
from pathlib import Path

import editable_texts
import nop_edits
import padded_builds
import pytest
from byte_edits import BUILDS

import warpglass
from warpglass.containers import elf
from warpglass.containers.cubin import Cubin, constant_bank
from warpglass.isa.decoding import decode
from warpglass.program.attribute_layouts import WITH_CODE_OFFSETS
from warpglass.rewrite.editable.writer import editable

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def without_padding(function, arch):
    lines = [str(each).replace(".reuse", "").rstrip(" ;") for each in decode(function.code, arch)]
    while lines[-1] == "NOP":
        lines.pop()
    return lines


def insertions(first, second, arch):
    """By address, the PMTRIGs that make one function the other; None if more than they and numbers differ."""
    old, new = without_padding(first, arch), without_padding(second, arch)
    added, at = {}, 0
    for line in new:
        if at < len(old) and re.sub(r"-?0x\w+", "", line) == re.sub(r"-?0x\w+", "", old[at]):
            at += 1
        elif line.startswith("PMTRIG") and at:
            added[16 * (at - 1)] = added.get(16 * (at - 1), "") + line + " ;\n"
        else:
            return None
    return added if at == len(old) else None


def addresses_of(cubin, function):
    """All that depends on where a function's instructions are. Its size depends on padding, too."""
    section = function.section
    symbols = cubin.symbols_in(section)
    return {
        "code": without_padding(function, cubin.arch),
        "attributes": [each.data for each in cubin.attributes(function) if each.id in WITH_CODE_OFFSETS],
        "symbols": [(s.name, s.value, s.size * (s.value + s.size < section.size)) for s in symbols],
        "relocations": sorted(
            (r.offset, r.type, r.symbol.name, r.addend) for r in cubin.relocations(section)
        ),
    }


def tables_of(cubin):
    return {
        section.name: bytes(section.data)
        for section in cubin.sections
        if section.type != elf.SHT_NOBITS and (constant_bank(section) or section.name == ".nv.global.init")
    }


def test_inserting_what_ptxas_inserted_gives_the_addresses_that_ptxas_gave():
    functions = whole = 0
    for name, (data, padded) in padded_builds.recorded().items():
        first, second = Cubin(data), Cubin(padded)
        theirs = {function.name: function for function in second.functions}
        plans = {f.name: insertions(f, theirs[f.name], first.arch) for f in first.functions}
        parts = re.split(r'(?m)^(?=\.section \d+ ")', editable_texts.text(name))
        for index, part in enumerate(parts):
            heading = re.match(r'\.section \d+ "\.text\.(.*?)"', part)
            if heading and (plan := plans[heading[1]]):
                parts[index] = re.sub(
                    r"(?m)^ +/\*(\w+)\*/.*\n", lambda m, plan=plan: m[0] + plan.get(int(m[1], 16), ""), part
                )
        ours = Cubin(warpglass.asm("".join(parts)))
        for function in ours.functions:
            if plans[function.name]:
                functions += 1
                assert addresses_of(ours, function) == addresses_of(second, theirs[function.name]), name
        if None not in plans.values():
            whole += 1
            assert tables_of(ours) == tables_of(second), name
    assert (functions, whole) == (210, 29)


@pytest.mark.usefixtures("nvdisasm")
@pytest.mark.parametrize(
    "name",
    [
        *(f"addresses-plain-{sm}" for sm in (75, 86, 90, 120)),
        *("calls-plain-90", "calls-old-80", "tables-plain-120", "tables-rdc-86", "tables-linked-120"),
        *("G.sm_90", "rdc.lineinfo.sm_120"),
    ],
)
def test_after_nops_nvdisasm_shows_every_label_and_table_at_its_instruction(name):
    text = nop_edits.with_nops(editable_texts.text(name), random.Random(name), 0.3)
    assert text.count(nop_edits.MARK) > 10
    assert "\n.fixed " not in text
    assert nop_edits.differences(editable_texts.cubins()[name], warpglass.asm(text)) == []


@pytest.mark.usefixtures("nvdisasm")
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"\.u32 \.L\d+", ".u32 0x10"),
        ("0x1c exits", "0x1c words 0x10"),
        (r"BRA `\(\.L\d+\)", "BRA `(.start)"),
    ],
)
def test_that_comparison_sees_a_planted_fault(old, new):
    planted = re.sub(old, new, editable_texts.text("example.sm_86"), count=1)
    assert nop_edits.differences(editable_texts.cubins()["example.sm_86"], warpglass.asm(planted))


def with_nops(cubin):
    text = nop_edits.with_nops(editable(Cubin(cubin)).text, random.Random(0), 0.3)
    return warpglass.asm(text), text.count(nop_edits.MARK)


@pytest.mark.parametrize("arch", ["sm_90", "sm_120"])
def test_nvlink_keeps_an_edit(tool, arch):
    tool(f"nvcc -cubin -rdc=true -arch={arch} -o old.cubin", BUILDS / "kernels.cu")
    edited, count = with_nops(Path("old.cubin").read_bytes())
    Path("new.cubin").write_bytes(edited)
    for name in ("old", "new"):
        tool(f"nvlink -arch {arch} {name}.cubin -o {name}.linked")
    assert tool("cuobjdump -sass new.linked").count(nop_edits.MARK) == count > 10
    assert nop_edits.differences(Path("old.linked").read_bytes(), Path("new.linked").read_bytes()) == []


@pytest.mark.parametrize("arch", ["sm_86", "sm_120"])
def test_cuobjdump_reads_a_patched_library(tool, arch):
    source = padded_builds.SOURCES / "addresses.cu"
    tool(f"nvcc -shared -Xcompiler -fPIC -cudart none -arch={arch} -o old.so", source)
    kernel = warpglass.load("old.so").kernels[0]
    edited, count = with_nops(bytes(kernel._image.read()))
    Path("new.so").write_bytes(warpglass.patch("old.so", edited, compress=True, drop_ptx=True))
    assert tool("cuobjdump -sass new.so").count(nop_edits.MARK) == count > 100
