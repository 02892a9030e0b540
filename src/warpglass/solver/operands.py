"""Turns printed operands into templates, by finding the slot and the field that each number belongs to."""

import itertools

from warpglass.isa.model import Field, split_template
from warpglass.solver.lexer import UNNAMED, Line, number_kind, split_operand
from warpglass.solver.numbers import spell, spellings
from warpglass.solver.survey import Survey


class Slots:
    """The guard (slot 0) and the operands of a form's base word, which any other word may omit."""

    def __init__(self, found: Survey) -> None:
        self.pieces = (found.line.guard, *found.line.operands)
        self.fields = [[spellings(field) for field in row if field] for row in found.fields]
        self.constants = [row.count(None) for row in found.fields]
        self.names: dict[Field, str] = {}
        for field in (field for row in self.fields for choices in row for field in choices):
            name = f"{field.kind}{'_' * field.kind[-1].isdigit()}{field.bits[0][0]}"
            while field not in self.names and name in self.names.values():
                name += "b"
            self.names.setdefault(field, name)

    def template(self, slot: int, piece: str, word: int, address: int) -> tuple[str, int]:
        """The piece with field names in place of numbers, and how many numbers no field explains."""
        operand = split_operand(piece)
        unused = list(self.fields[slot])
        template, unexplained = operand.literals[0], 0
        for number, literal in zip(operand.numbers, operand.literals[1:], strict=True):
            matches = (
                (row, field) for row in unused for field in row if spell(field, word, address) == number
            )
            if match := next(matches, None):
                unused.remove(match[0])
                template += f"{UNNAMED * number.startswith(UNNAMED)}<{self.names[match[1]]}>{literal}"
            else:
                template += number + literal
                unexplained += not number.startswith(UNNAMED)
        return template, unexplained

    def fill(self, template: str, word: int, address: int) -> str:
        fields = {name: field for field, name in self.names.items()}
        pieces = enumerate(split_template(template))
        return "".join(fields[piece].text(word, address) if index & 1 else piece for index, piece in pieces)

    def _likeness(self, slot: int, piece: str, word: int, address: int) -> int:
        mine, theirs = split_operand(self.pieces[slot]), split_operand(piece)
        explained = len(theirs.numbers) - self.template(slot, piece, word, address)[1]
        same_kinds = [*map(number_kind, mine.numbers)] == [*map(number_kind, theirs.numbers)]
        return (
            4 * explained
            + 2 * (piece == self.pieces[slot])
            + 2 * same_kinds
            + (mine.literals == theirs.literals)
        )

    def align(self, line: Line, word: int, address: int) -> tuple[str | None, ...] | None:
        """The line's piece for each slot (None where omitted), or None if it has operands that we lack."""
        count = len(self.pieces) - 1
        spare = count - len(line.operands)
        if spare <= 0:
            return None if spare else (line.guard, *line.operands)
        likeness = [
            {slot: self._likeness(slot, piece, word, address) for slot in range(place, place + spare + 1)}
            for place, piece in enumerate(line.operands, 1)
        ]
        slots = max(
            itertools.combinations(range(1, count + 1), len(line.operands)),
            key=lambda slots: sum(row[slot] for row, slot in zip(likeness, slots, strict=True)),
        )
        placed = dict(zip(slots, line.operands, strict=True))
        return line.guard, *(placed.get(slot) for slot in range(1, count + 1))
