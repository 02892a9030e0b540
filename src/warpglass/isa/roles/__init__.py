"""Operand roles: which registers an instruction reads and writes.

The facts are in operands.txt and widths.txt, keyed on NVIDIA's text so that learning the encodings again
cannot disturb them. docs/roles.md describes both files and how they are checked.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from warpglass.gpus.archs import Arch
from warpglass.isa.instruction import Instruction
from warpglass.isa.model import gather, width
from warpglass.isa.roles.rules import Context, Slot, operand_kind, tables

_NUMBERED = re.compile(r"(?<![\w.])(U?[RP]|B)(\d+)\b")
_REGISTER = re.compile(r"(\w*\[)?(?<![\w.])(U?[RP]|B)(\d+)\b\|?((?:\.\w+)*)")
_MISPRINTED = re.compile(r"INVALID|\?\?\?")
_PAIRS = ("desc[", "cx[")  # Wherever they stand, these hold a 64-bit handle.
_PREDICATES = 7
_FILE_SIZES = {"R": 255, "UR": 255, "P": _PREDICATES, "UP": _PREDICATES, "B": 16}


class Use(NamedTuple):
    """`width` registers of one file, from `number` up. The zero registers, RZ, URZ, PT and UPT, have no uses.

    `operand` indexes `Instruction.operands`. It is None for the guard and for what the text does not show.
    """

    operand: int | None
    file: str
    number: int
    width: int
    reads: bool
    writes: bool

    @property
    def names(self) -> list[str]:
        stop = min(self.number + self.width, _FILE_SIZES[self.file])
        return [f"{self.file}{number}" for number in range(self.number, stop)]


class _Plan(NamedTuple):
    """The uses of all instructions that differ only in their register numbers."""

    printed: list[Use]  # One for each numbered register of the text, in order; the numbers are still to come.
    fixed: list[Use]
    hidden: list[tuple[Slot, int]]


def _predicate_set(index: int, slot: Slot, operands: tuple[str, ...]) -> list[Use]:
    """PR stands for the predicates in a mask, which is the last of the rule's operands unless it is 0xff."""
    mask = operands[-1] if len(operands) > (3 if slot.reads else 2) else "0xff"
    known = operand_kind(mask) == "n"
    chosen = int(mask, 16) if known else 0xFF
    # Under a mask from a register any predicate may keep its value, which makes it an input too.
    reads = slot.reads or not known
    file = operands[index].removesuffix("R")
    return [Use(index, file, n, 1, reads, slot.writes) for n in range(_PREDICATES) if chosen >> n & 1]


@lru_cache(maxsize=1 << 15)
def _plan(shape: str, word: int, sm: int) -> _Plan | None:
    instruction = Instruction(0, word, shape)
    operands = instruction.operands
    kinds = [operand_kind(operand) for operand in operands]
    names = [operand for operand, kind in zip(operands, kinds, strict=True) if kind == "name"]
    context = Context((instruction.opcode, *instruction.modifiers, *names), operands, word, sm)
    matched = None if _MISPRINTED.search(shape) else tables().match(instruction.opcode, kinds, context)
    if matched is None:
        return None
    slots, hidden = matched
    plan = _Plan(
        [Use(None, file, 0, 1, True, False) for file, _ in _NUMBERED.findall(instruction.guard or "")], [], []
    )
    for index, (operand, slot) in enumerate(zip(operands, slots, strict=True)):
        if kinds[index] in ("PR", "UPR"):
            plan.fixed.extend(_predicate_set(index, slot, operands))
        for bracket, file, _, suffixes in _REGISTER.findall(operand):
            tags = [f":{tag}" for tag in (file, bracket.rstrip("["), *suffixes.split(".")[1:])]
            size = (
                2
                if bracket in _PAIRS
                else 1
                if kinds[index] == "c"
                else tables().width(slot.width, context, tags)
            )
            if size is None:
                return None
            in_brackets = "[" in operand
            plan.printed.append(
                Use(index, file, 0, size, slot.reads or in_brackets, slot.writes and not in_brackets)
            )
    for slot in hidden:
        size = tables().width(slot.width, context, [])
        if size is None:
            return None
        plan.hidden.append((slot, size))
    return plan


def uses(instruction: Instruction, arch: Arch) -> list[Use] | None:
    """Every register that the instruction reads or writes, or None where its roles are not known.

    A guarded instruction lists what it touches when it runs. What a callee touches is not a use of CALL.
    """
    if not instruction.known or arch.sm not in tables().sms:
        return None
    text = str(instruction)
    plan = _plan(_NUMBERED.sub(r"\g<1>0", text), instruction.word & tables().tested_bits, arch.sm)
    if plan is None:
        return None
    found = [
        Use(operand, file, int(number), size, reads, writes)
        for (operand, file, _, size, reads, writes), (_, number) in zip(
            plan.printed, _NUMBERED.findall(text), strict=True
        )
        if size
    ]
    for slot, size in plan.hidden:
        number = gather(instruction.word, slot.bits)
        if size and number + 1 < 1 << width(slot.bits):
            found.append(Use(None, slot.kinds, number, size, slot.reads, slot.writes))
    return found + plan.fixed
