"""Reuse flags. A flagged operand stays in a cache until its slot is read again; no write reaches it there."""

import re

from warpglass.hazards.code import Code
from warpglass.hazards.fields import REUSE
from warpglass.hazards.footprints import mask_of
from warpglass.isa.instruction import Instruction

_REGISTER = re.compile(r"[-~|]*R(\d+)")
_FLAGGED = re.compile(r"R(\d+)\|?\.reuse")
_PREDICATE = re.compile(r"!?U?P[\dT]")
# ptxas reads a flagged operand again within a few lines.
_LOOKAHEAD_LINES = 16


def _slots(instruction: Instruction, *, flagged: bool) -> set[tuple[int, int]]:
    """The position and number of each general source register, or of those that are flagged."""
    operands = [operand for operand in instruction.operands if not _PREDICATE.fullmatch(operand)]
    operands = operands[not instruction.opcode.endswith(("SETP", "SETP2")) :]
    return {
        (position, int(match[1]))
        for position, operand in enumerate(operands)
        if (match := _REGISTER.match(operand)) and (not flagged or ".reuse" in operand)
    }


def _until_read(code: Code, index: int, slots: set[tuple[int, int]]) -> list[int] | None:
    """The lines up to the one that has read all the slots again; None if that is not in sight."""
    unit = code.footprint(index)[0].unit
    for later in range(index + 1, min(index + 1 + _LOOKAHEAD_LINES, code.outside)):
        shape, reads, _, _ = code.footprint(later)
        if shape.unit.late == unit.late:
            read = _slots(code.instructions[later], flagged=False)
            slots = {slot for slot in slots if slot not in read or not reads & mask_of("R", slot[1])}
        if not slots:
            return list(range(index + 1, later + 1))
        if later in code.targets or later in code.stops:
            break
    return None


def _goes_stale(code: Code, index: int, number: int) -> bool:
    """Any read in the same slot and bank ends the entry, and the bank is the low bit of the number."""
    mask, between = mask_of("R", number), index
    while not code.footprint(between)[2] & mask:
        between += 1
        if between == code.outside or between > index + _LOOKAHEAD_LINES:
            return False
        if code.footprint(between)[1] & mask:
            return False
    for position in [p for p, n in _slots(code.instructions[index], flagged=True) if n == number]:
        lines = _until_read(code, index, {(position, number)})
        others = (_slots(code.instructions[line], flagged=False) for line in (lines or ())[:-1])
        if lines and not any(p == position and n % 2 == number % 2 for slots in others for p, n in slots):
            return True
    return False


def review(code: Code) -> None:
    """Clears flags whose second read an edit may have come before, and checks those written on bare lines."""
    for index in [index for index, control in enumerate(code.controls) if control & REUSE]:
        instruction = code.instructions[index]
        nearby = range(index + 1, min(index + 1 + _LOOKAHEAD_LINES, code.outside + 1))
        if code.bare[index]:
            for number in _FLAGGED.findall(str(instruction)):
                if _goes_stale(code, index, int(number)):
                    code.warn(index, f"R{number}.reuse keeps a value that is overwritten before its next use")
        # Some opcodes keep other fields in these bits, and then the text shows no flag.
        elif any(code.disturbed[nearby.start : nearby.stop]) and ".reuse" in str(instruction):
            lines = _until_read(code, index, _slots(instruction, flagged=True))
            if any(code.disturbed[line] for line in lines or nearby):
                code.controls[index] &= ~REUSE
