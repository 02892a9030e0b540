import re
import subprocess

import pytest

import warpglass
from warpglass.example import cubin_path
from warpglass.isa.instruction import Instruction
from warpglass.program.flow import Transfer, build_blocks, reachable, transfer
from warpglass.views.dis.context import Context


def code(*texts, start=0):
    return [Instruction(start + 16 * n, 0, text and f"{text} ;") for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("BRA 0x40", Transfer("branch", False, 0x40)),
        ("@!P0 BRA 0x40", Transfer("branch", True, 0x40)),
        ("BRA.U !UP0, 0x40", Transfer("branch", True, 0x40)),
        ("BRA.DIV UR4, 0x40", Transfer("branch", True, 0x40)),
        ("JMP 0x40", Transfer("branch", False, None)),
        ("BRX R2 -0x170", Transfer("indirect", False, None)),
        ("CALL.REL.NOINC 0x40", Transfer("call", False, 0x40)),
        ("CALL.REL.NOINC R8 0x0", Transfer("call", False, None)),
        ("CALL.ABS.NOINC 0x0", Transfer("call", False, None)),
        ("RET.REL.NODEC R6 0x0", Transfer("return", False, None)),
        ("EXIT P1", Transfer("exit", True, None)),
        ("BSSY B0, 0x40", None),
    ],
)
def test_transfers(text, expected):
    assert transfer(*code(text)) == expected


def test_blocks_and_edges():
    texts = (
        "BSSY B0, 0x50",
        "@P0 BRA 0x40",
        "CALL.REL.NOINC 0x70",
        "BRX R2 -0x40",
        "BSYNC B0",
        "@P1 EXIT",
        "EXIT",
    )
    blocks = build_blocks(code(*texts, "RET.REL.NODEC R6 0x0", "NOP"), {0x30: [0x40, 0x60, 0x40]})
    assert {block.start: block.successors for block in blocks} == {
        0x00: (0x40, 0x20),
        0x20: (0x70, 0x30),
        0x30: (0x40, 0x60),
        0x40: (0x50,),
        0x50: (0x60,),
        0x60: (),
        0x70: (),
        0x80: (),
    }
    assert all(block.complete for block in blocks)
    assert reachable(blocks, [0]) == blocks[:-1]
    assert reachable(blocks, [0], into_calls=False) == blocks[:-2]


@pytest.mark.parametrize("text", ["BRX R2 -0x10", "BRA 0x900", "BRA 0x108", "CALL.ABS.NOINC R4", None])
def test_edges_that_cannot_be_known_are_flagged(text):
    first, second = build_blocks(code(text, "EXIT", start=0x100))
    assert (first.complete, first.targets, second.complete) == (False, (), True)


def test_no_code():
    assert build_blocks([]) == []


def test_jumps_equal_those_that_nvdisasm_draws(nvdisasm):
    path = cubin_path("sm_120")
    graph = subprocess.check_output([nvdisasm, "-bbcfg", "-poff", path], text=True)
    graph = graph[: graph.index('subgraph "cluster__Z3sum')]
    nodes = {
        name: [int(address, 16) for address in re.findall(r"(?:\\l|>)([0-9a-f]{4}):", label)]
        for name, label in re.findall(r'^"(.+)"\n\[label=(.*)', graph, re.MULTILINE)
    }
    drawn = {(nodes[a][-1], nodes[b][0]) for a, b in re.findall(r'"(.+)":\w+:e -> "(.+)":entry', graph)}
    blocks = reachable(Context(warpglass.load(path).kernel("interpret"), None, (), None).blocks(), [0])
    jumps = [block for block in blocks if block.transfer and block.transfer.kind != "call"]
    assert {(block.stop - 16, target) for block in jumps for target in block.targets} == drawn
    assert len(drawn) > 20
