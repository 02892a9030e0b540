"""Reuse flags. A flagged operand stays in a cache until its slot is read again, and a write does not reach it."""

import re

from warpglass.hazards.code import Code
from warpglass.hazards.fields import REUSE
from warpglass.hazards.footprints import mask_of
from warpglass.isa.instruction import Instruction

_REGISTER = re.compile(r"[-~|]*R(\d+)")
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


def _goes_stale(code: Code, index: int, position: int, number: int) -> bool:
    """Any read in the same slot and bank ends the entry, and the bank is the low bit of the number."""
    mask = mask_of("R", number)
    lines = _until_read(code, index, {(position, number)}) or []
    overwritten = code.footprint(index)[2] & mask
    for line in lines[:-1]:
        _, reads, writes, _ = code.footprint(line)
        slots = _slots(code.instructions[line], flagged=False)
        if (reads & mask and not overwritten) or (position, number % 2) in {(p, n % 2) for p, n in slots}:
            return False
        overwritten |= writes & mask
    return bool(lines and overwritten)


def review(code: Code) -> None:
    """Clears flags whose second read an edit may have come before, and checks those written on bare lines."""
    flagged = [index for index, control in enumerate(code.controls) if control & REUSE]
    for index in flagged:
        nearby = range(index + 1, min(index + 1 + _LOOKAHEAD_LINES, code.outside + 1))
        if not code.bare[index] and not any(code.disturbed[nearby.start : nearby.stop]):
            continue
        # Some opcodes keep other fields in these bits, and then the text shows no flag.
        slots = _slots(code.instructions[index], flagged=True)
        if code.bare[index]:
            for position, number in slots:
                if _goes_stale(code, index, position, number):
                    code.warn(index, f"R{number}.reuse keeps a value that is overwritten before its next use")
        elif slots and any(code.disturbed[line] for line in _until_read(code, index, slots) or nearby):
            code.controls[index] &= ~REUSE
