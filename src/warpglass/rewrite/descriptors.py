"""On sm_80 to sm_89 a global access names a descriptor register that NVIDIA's text leaves out.

A line that does not give it with `{desc=UR4}` takes the one that the code before it loaded or used.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from warpglass.gpus.archs import Arch
from warpglass.isa import roles
from warpglass.isa.instruction import Instruction
from warpglass.isa.model import gather
from warpglass.program.flow import TRANSFER_OPCODES
from warpglass.rewrite.registers import descriptor_load

USUAL_DESCRIPTOR = 4
"""Where ptxas usually keeps it, and so the choice for loose lines."""


class Descriptor(NamedTuple):
    """`certain` says that it holds the descriptor on every path."""

    register: int | None
    certain: bool


def find_descriptors(
    instructions: Sequence[Instruction], arch: Arch, lacking: Collection[int]
) -> dict[int, Descriptor]:
    load = descriptor_load(arch)
    current, branched = None, False
    early: set[int] = set()
    overwritten: set[int] = set()
    chosen: dict[int, int | None] = {}
    for index, instruction in enumerate(instructions):
        if index in lacking:
            chosen[index] = current
        elif load and (match := load.fullmatch(str(instruction))):
            current = int(match[1])
            early.update(() if branched else (current,))
        elif fields := roles.hidden_fields(instruction, arch):
            current = gather(instruction.word, fields[0])
        elif "UR" in str(instruction):
            for use in roles.uses(instruction, arch) or ():
                if use.writes and use.file == "UR":
                    written = range(use.number & ~1, use.number + use.width)
                    overwritten.update(written)
                    current = None if current in written else current
        branched = branched or (instruction.opcode in TRANSFER_OPCODES and instruction.opcode != "EXIT")
    return {index: Descriptor(n, n in early and n not in overwritten) for index, n in chosen.items()}
