"""What the search for code addresses returns."""

from typing import Literal, NamedTuple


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
