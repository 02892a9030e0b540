"""Safe control fields for lines written without them, and for the lines that they disturb."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from warpglass.gpus.archs import Arch
from warpglass.isa.instruction import Instruction


class Safe(NamedTuple):
    words: list[int]
    warnings: list[tuple[int, str]]


def make_safe(
    instructions: Sequence[Instruction],
    arch: Arch,
    bare: Set[int],
    seams: Set[int],
    jumps: Mapping[int, Sequence[int]] | None = None,
) -> Safe:
    warnings = [(index, "control fields are not worked out yet") for index in sorted({*bare, *seams})]
    return Safe([instruction.word for instruction in instructions], warnings)
