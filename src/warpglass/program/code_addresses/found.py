"""What the search for code addresses returns."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from warpglass.isa.instruction import Instruction
from warpglass.program.code_addresses.origins import Origin


class Operand(NamedTuple):
    """A number in an instruction that depends on where code lies. It is the last number of its operand.

    A "place" is where control goes, such as a return address. An "instruction" is the address of one
    particular instruction. For a "base", the number is `address` minus the next instruction's address.
    """

    kind: Literal["place", "instruction", "base"]
    index: int  # type: ignore[assignment]  # Into `Instruction.operands`; it hides `tuple.index`.
    address: int


class Slot(NamedTuple):
    """An entry of a jump table or a function table, in a data section. It holds `address`."""

    section: int
    offset: int
    size_bytes: int
    address: int


class CodeAddresses(NamedTuple):
    operands: dict[int, Operand]
    """By the address of the instruction."""
    slots: list[Slot]
    doubts: list[str]
    """Why this function's code must not move. Empty where every address is accounted for."""
    spans: list[range]
    """From an instruction to a place: stretches whose length must not change. See `find_code_addresses`."""


def described(instruction: Instruction | None) -> str:
    return (
        f"{instruction.address:#06x} {str(instruction).rstrip(' ;')}" if instruction else "outside this code"
    )


class Findings:
    """Collects the answer. A number that would have to mean two things is a doubt."""

    def __init__(self) -> None:
        self.operands: dict[int, Operand] = {}
        self.slots: set[Slot] = set()
        self.doubts: dict[str, None] = {}
        self.spans: dict[range, Instruction] = {}  # With the RET that relies on each.

    def doubt(self, instruction: Instruction, reason: str) -> None:
        self.doubts[f"{described(instruction)}: {reason}"] = None

    def add(self, instruction: Instruction, operand: Operand) -> None:
        if self.operands.setdefault(instruction.address, operand) != operand:
            self.doubt(instruction, "holds a code address that is used in two ways")

    def add_origin(self, origin: Origin, kind: Literal["place", "instruction"]) -> None:
        """The origin must be a number. A zero register stands for none that could be changed."""
        instruction, index, number = origin.instruction, origin.operand, origin.number
        assert instruction is not None and index is not None and number is not None
        if instruction.operands[index].startswith("0x"):
            self.add(instruction, Operand(kind, index, number))
        else:
            self.doubt(instruction, "gives a code address without a number")

    def include(self, other: "Findings", code: Callable[[int], Instruction]) -> None:
        for address, operand in other.operands.items():
            self.add(code(address), operand)
        self.doubts |= other.doubts
        self.spans |= other.spans

    def result(self) -> CodeAddresses:
        spans = sorted(self.spans, key=lambda span: (span.start, span.stop))
        return CodeAddresses(
            dict(sorted(self.operands.items())), sorted(self.slots), list(self.doubts), spans
        )
